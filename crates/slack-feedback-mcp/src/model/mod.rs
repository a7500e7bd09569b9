//! Questions and responses, as they are stored.

pub(crate) mod question;
pub(crate) mod response;
