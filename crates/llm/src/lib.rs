//! Language models: streamed chat, structured output that is validated locally, and embeddings.
//!
//! Internal to Countersign: these items may change in any release.

mod attachments;
mod chat;
mod embedding;
mod endpoint;
mod error;
mod listing;
mod model;
mod ollama;
mod openai;
mod quirks;
mod server;
mod structured;

pub use attachments::Attachments;
pub use chat::{Chat, Message, Reply, ToolCall};
pub use embedding::Embedder;
pub use error::ModelError;
pub use model::{Model, Prompt};
pub use server::ModelServer;
pub use structured::Structured;
