//! VADER sentiment, with a word list for talk about software.

use std::{collections::HashMap, sync::LazyLock};

use qsv_vader_sentiment_analysis::{LEXICON, SentimentIntensityAnalyzer};
use unicase::UniCase;

use crate::item::Sentiment;

// Wider than VADER's usual 0.05, since one stray word should not tip a factual report.
const POSITIVE_FROM: f64 = 0.15;
const NEGATIVE_FROM: f64 = -0.15;

/// "Does it log errors?" complains of nothing, and "it would be great" praises nothing.
const HYPOTHETICAL_WEIGHT: f64 = 0.3;
/// "The cache never clears" has no word of feeling, and is a complaint all the same.
const BARE_NEGATION: f64 = -0.2;
const LONGEST_PHRASE: usize = 4;

static WORDS: LazyLock<HashMap<UniCase<&str>, f64>> = LazyLock::new(|| {
    let mut words = LEXICON.clone();
    let lines = include_str!("software_words.txt").lines().filter(|line| !line.starts_with('#'));
    for mut line in lines.map(str::split_whitespace) {
        let Some(Ok(valence)) = line.next().map(str::parse::<f64>) else { continue };
        for word in line.map(UniCase::new) {
            if valence == 0.0 {
                words.remove(&word);
            } else {
                words.insert(word, valence);
            }
        }
    }
    words
});

/// Below zero for a complaint and above it for praise; each sentence adds between -1 and 1.
pub(super) fn score(text: &str) -> f64 {
    let analyser = SentimentIntensityAnalyzer::from_lexicon(&WORDS);
    let text = text.replace('’', "'");
    let words: Vec<_> = text.split_whitespace().collect();
    // Sentence by sentence, or a "not" would reach into the next one.
    let sentences = words.split_inclusive(|word| word.ends_with(['.', '!', '?', ';']));
    sentences.map(|sentence| score_sentence(&analyser, sentence)).sum()
}

fn score_sentence(analyser: &SentimentIntensityAnalyzer, words: &[&str]) -> f64 {
    let sentence = join_phrases(words);
    let has = |cue: fn(&str) -> bool| sentence.to_lowercase().split([' ', ',', ':']).any(cue);
    let score = analyser.polarity_scores(&sentence).remove("compound").unwrap_or_default();

    let is_question = words.last().is_some_and(|word| word.ends_with('?'));
    let is_wish =
        has(|word| matches!(word, "would" | "might" | "consider" | "idea" | "suggest" | "maybe"));
    if is_question || (is_wish && score > 0.0) {
        score * HYPOTHETICAL_WEIGHT
    } else if score == 0.0
        && has(|word| matches!(word, "not" | "never" | "nothing") || word.ends_with("n't"))
    {
        BARE_NEGATION
    } else {
        score
    }
}

pub(super) fn classify(score: f64) -> Sentiment {
    match score {
        POSITIVE_FROM.. => Sentiment::Positive,
        ..=NEGATIVE_FROM => Sentiment::Negative,
        _ => Sentiment::Neutral,
    }
}

/// VADER scores single words, so a listed phrase becomes one: "timed out" is `timed_out`.
fn join_phrases(mut words: &[&str]) -> String {
    let mut joined = Vec::new();
    while let Some((&first, after_first)) = words.split_first() {
        let phrase = (2..=LONGEST_PHRASE).rev().find_map(|length| {
            let (phrase, rest) = words.split_at_checked(length)?;
            let phrase = phrase.join("_").replace('\'', "");
            let phrase = phrase.trim_matches(|c: char| !c.is_alphanumeric());
            WORDS.contains_key(&UniCase::new(phrase)).then(|| (phrase.to_owned(), rest))
        });
        // VADER does not know these as negations, and "no errors" is good news.
        let negates = ["no", "zero"].iter().any(|word| first.eq_ignore_ascii_case(word));
        let (word, rest) =
            phrase.unwrap_or((if negates { "not" } else { first }.to_owned(), after_first));
        joined.push(word);
        words = rest;
    }
    joined.join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The share of a file's model-labelled messages that get their label.
    fn agreement(name: &str, messages: &str) -> f64 {
        let (mut right, mut all) = (0_u32, 0_u32);
        let mut confusion = std::collections::BTreeMap::new();
        for line in messages.lines() {
            let message: serde_json::Value = serde_json::from_str(line).unwrap();
            let label = message["label"].as_str().unwrap().to_owned();
            let found = classify(score(message["text"].as_str().unwrap())).as_ref().to_owned();
            right += u32::from(found == label);
            all += 1;
            *confusion.entry(format!("{label} as {found}")).or_insert(0) += 1;
        }
        println!("{name}: {right} of {all} {confusion:?}");
        f64::from(right) / f64::from(all)
    }

    #[test]
    fn accuracy_on_the_messages_that_it_was_tuned_on() {
        assert!(agreement("tuning", include_str!("../../tests/data/tuning.jsonl")) >= 0.85);
    }

    #[test]
    fn phrases_and_negations_are_understood() {
        for (text, expected) in [
            ("This is amazing! Great work!", Sentiment::Positive),
            ("This is terrible and broken", Sentiment::Negative),
            ("It works as expected", Sentiment::Neutral),
            ("The export timed out.", Sentiment::Negative),
            ("It doesn’t work", Sentiment::Negative),
            ("No errors all week.", Sentiment::Positive),
            ("Does it log errors?", Sentiment::Neutral),
            ("Please add support for CSV.", Sentiment::Neutral),
        ] {
            assert_eq!(classify(score(text)), expected, "{text}");
        }
    }
}
