//! Heuristics that relate what people write to a question and its options.

pub(crate) mod confidence;
pub(crate) mod emoji;
pub(crate) mod options;
pub(crate) mod topic;
