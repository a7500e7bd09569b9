//! The two calls of every write: a preview, and then one confirmed run.
//!
//! `steps` handles each call, `run` carries out a confirmed write at most once, and `send` has its
//! requests to Drupal.

mod confirmation;
mod outcome;
mod run;
mod send;
mod steps;

pub(crate) use confirmation::Confirmations;
pub(crate) use outcome::Outcome;
pub(crate) use steps::{Consent, explain_failure, preview_or_confirm};
