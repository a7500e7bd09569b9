//! The fake site against exchanges that were recorded from a real one.
