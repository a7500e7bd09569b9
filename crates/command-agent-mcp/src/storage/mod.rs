//! Conversations, messages and commands in the database.

mod changes;
mod commands;
mod conversations;
mod messages;

pub(crate) use changes::Changes;
pub(crate) use commands::Commands;
pub(crate) use conversations::Conversations;
pub(crate) use messages::{Destination, LEASE, Messages, ReplyId, TurnRequest};
