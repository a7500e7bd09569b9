//! The backend that extracts, stores and matches intents itself.

mod author;
mod backend;
mod content;
mod enrichment;
mod enrichment_queue;
mod examples;
mod extraction;
mod index;
mod index_cache;
mod judge;
mod matching;
mod models;
mod prompts;
mod table;
mod vector;
mod words;

pub(crate) use backend::Embedded;
