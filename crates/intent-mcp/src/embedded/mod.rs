//! The backend that extracts, stores and matches intents itself.

mod backend;
mod content;
mod enrichment;
mod examples;
mod extraction;
mod index;
mod matching;
mod prompts;
mod table;
mod vector;
mod words;

pub(crate) use backend::Embedded;
