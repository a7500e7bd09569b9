//! The words by which texts are compared.

use std::collections::BTreeSet;

use rust_stemmers::{Algorithm, Stemmer};
use unicode_segmentation::UnicodeSegmentation;

/// English filler, and the words with which any intent begins. Sorted, for binary search.
const STOP_WORDS: &[&str] = &[
    "a",
    "about",
    "also",
    "am",
    "an",
    "and",
    "any",
    "anyone",
    "are",
    "as",
    "at",
    "be",
    "but",
    "by",
    "can",
    "could",
    "do",
    "find",
    "for",
    "from",
    "happy",
    "has",
    "have",
    "help",
    "i",
    "i'd",
    "i'm",
    "if",
    "in",
    "interested",
    "into",
    "is",
    "it",
    "like",
    "looking",
    "me",
    "my",
    "need",
    "needs",
    "of",
    "offer",
    "offering",
    "on",
    "or",
    "our",
    "people",
    "seeking",
    "so",
    "some",
    "someone",
    "that",
    "the",
    "their",
    "them",
    "they",
    "this",
    "to",
    "us",
    "want",
    "wanted",
    "wants",
    "was",
    "we",
    "we're",
    "who",
    "will",
    "with",
    "would",
    "you",
    "your",
];

/// Splits `text` into words in lower case. `C++` and `C#` stay distinct from `C`.
fn words(text: &str) -> Vec<String> {
    let lower = text.to_lowercase().replace('’', "'").replace("++", "_pp").replace("c#", "c_sharp");
    lower.unicode_words().map(str::to_owned).collect()
}

/// Returns the stem and the word, for each word that is not a stop word.
fn keywords(text: &str) -> impl Iterator<Item = (String, String)> + use<> {
    let stemmer = Stemmer::create(Algorithm::English);
    let kept = words(text).into_iter().filter(|word| {
        // Hiragana comes a letter at a time, and is mostly grammar.
        STOP_WORDS.binary_search(&&**word).is_err()
            && !word.starts_with(|c| matches!(c, 'ぁ'..='ゖ'))
    });
    kept.map(move |word| (stemmer.stem(&word).into_owned(), word))
}

pub(super) fn stems(text: &str) -> BTreeSet<String> {
    keywords(text).map(|(stem, _)| stem).collect()
}

/// Returns a fingerprint that is the same for texts that differ only in case, spacing and a
/// sentence's punctuation. Symbols count.
pub(super) fn digest(text: &str) -> String {
    let lower = text.to_lowercase().replace('’', "'");
    let words = lower
        .split_whitespace()
        .map(|word| word.trim_end_matches(['.', ',', ';', ':', '!', '?', '。']));
    wire::fingerprint(&words.filter(|word| !word.is_empty()).collect::<Vec<_>>())
}

/// Returns the keywords of `text` that `other` has too.
pub(super) fn shared(text: &str, other: &str) -> Vec<String> {
    let mut theirs = stems(other);
    let shared = keywords(text).filter(|(stem, _)| theirs.remove(stem));
    shared.map(|(_, word)| word.replace("_pp", "++").replace("_sharp", "#")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn forms_of_a_word_are_one_word() {
        assert!(STOP_WORDS.is_sorted());
        assert_eq!(
            shared("I’m looking for C++ mentors in Berlin", "Mentoring in c++, for anyone"),
            ["c++", "mentors"]
        );
        assert_eq!(digest(" Need a C# tutor!"), digest("need a c#  tutor"));
        assert_ne!(digest("Need a C# tutor"), digest("Need a C++ tutor"));
        assert_ne!(digest("Need O+ 🎸"), digest("Need O- 🎸"));
        assert_ne!(digest("Need O+ 🎸"), digest("Need O+ 🎹"));
        assert_eq!(
            shared("Happy to offer help with tax の", "Happy to offer help with roses の"),
            [""; 0]
        );
    }
}
