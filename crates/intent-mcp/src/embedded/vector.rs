//! Embeddings, at one byte a dimension.

use base64::{Engine, prelude::BASE64_STANDARD};

pub(super) struct Vector {
    parts: Box<[i8]>,
    length: f32,
}

impl Vector {
    /// The stored form.
    #[expect(clippy::cast_possible_truncation, reason = "it is scaled to fit")]
    pub(super) fn encode(exact: &[f32]) -> String {
        let largest = exact.iter().fold(f32::MIN_POSITIVE, |largest, part| largest.max(part.abs()));
        let bytes: Vec<_> = exact
            .iter()
            .map(|part| ((part / largest * 127.0).round() as i8).cast_unsigned())
            .collect();
        BASE64_STANDARD.encode(bytes)
    }

    pub(super) fn decode(stored: &str) -> Option<Self> {
        let parts: Box<[_]> =
            BASE64_STANDARD.decode(stored).ok()?.into_iter().map(u8::cast_signed).collect();
        Some(Self { length: dot(&parts, &parts).sqrt(), parts })
            .filter(|vector| vector.length > 0.0)
    }

    /// `None` if they cannot be from one model.
    pub(super) fn cosine(&self, other: &Self) -> Option<f32> {
        (self.parts.len() == other.parts.len())
            .then(|| dot(&self.parts, &other.parts) / (self.length * other.length))
    }
}

#[expect(clippy::cast_precision_loss, reason = "a score needs two digits")]
fn dot(a: &[i8], b: &[i8]) -> f32 {
    a.iter().zip(b).fold(0_i32, |sum, (&a, &b)| sum.wrapping_add(i32::from(a) * i32::from(b)))
        as f32
}
