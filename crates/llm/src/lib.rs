//! Chat with a language model, with structured output that is validated locally.
//!
//! Internal to Countersign: these items may change in any release.

mod endpoint;
mod error;
mod model;
mod ollama;
mod openai;
mod structured;

pub use error::ModelError;
pub use model::{Model, Prompt};
pub use structured::Structured;
