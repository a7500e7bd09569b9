//! JSON that stays as the text it arrived in, so large numbers, escapes and unknown fields pass
//! through exactly.

mod canonical;
mod count;
mod reader;
mod text;
mod value;
mod writer;

pub(crate) use canonical::write_canonical;
pub use count::{count_values, has_more_values};
pub use reader::BadJson;
pub use text::{message_text, on_one_line};
pub use value::{RawJson, RawObject, raw};
pub use writer::ObjectWriter;

#[cfg(test)]
mod tests;
