//! The model's turns. Each turn writes one reply.

mod draft;
mod generator;
mod turns;

pub(crate) use generator::Generator;
pub(crate) use turns::{ChatRequest, MAX_MESSAGE_CHARS, Turns};
