//! The use cases behind the tools, one for each step of a question's lifecycle.

mod ask;
mod check;
mod confirm;
mod correction_window;
mod follow_up;
mod later_replies;
mod list;
pub(crate) mod members;
mod no_response;

pub(crate) use ask::{Asked, Asker};
pub(crate) use check::Checker;
pub(crate) use confirm::{Confirmer, Interpretation};
pub(crate) use correction_window::CorrectionWindow;
pub(crate) use follow_up::FollowUps;
pub(crate) use later_replies::LaterReplyTracker;
pub(crate) use list::Lister;
pub(crate) use no_response::NoResponseHandler;
