//! VADER sentiment, with a word list for talk about software.

use std::{collections::HashMap, sync::LazyLock};

use qsv_vader_sentiment_analysis::{LEXICON, SentimentIntensityAnalyzer};
use unicase::UniCase;

use crate::item::Sentiment;

// Wider than VADER's usual 0.05, since one stray word should not tip a factual report.
const POSITIVE_FROM: f64 = 0.12;
const NEGATIVE_FROM: f64 = -0.12;

/// The weight of a clause that is not the main point: a question, a wish, the past, or what comes
/// before "but".
const ASIDE_WEIGHT: f64 = 0.15;
/// The score of a negated clause with no word of feeling. "The cache never clears" is a complaint.
const BARE_NEGATION: f64 = -0.25;
const LONGEST_PHRASE: usize = 4;

// Cues, written as in the word list. A phrase must also be listed there, or it is never joined.

/// Cues that make the rest of a sentence an aside. "It would be great" praises nothing, and "the
/// user asked for failed jobs" blames nothing.
const ASIDES: &str = "would could might may maybe perhaps consider suggest suggestion idea wish \
    wondering whether please i'd it'd we'd fyi for_context for_reference for_the_record heads_up \
    in_case just_noting user_asked user_wanted user_wants task_was";
/// Cues that a clause is not about what happened, as in "I feared a crash" and "if it helps".
const SUPPOSITIONS: &str = "if used_to previously expect expected expecting feared although unlike";
/// Cues that turn a clause positive. "The crash is fixed" is good news, and the more so the worse
/// the crash was.
const REMEDIES: &str = "fixed solved cured is_gone caught catches avoided prevented recovered \
    saved_me saved_us spares spared eliminated far_less much_less fewer no_more not_once \
    no_longer_need no_longer_have not_a_single";
const CLAUSE_STARTS: &str = "and but because if";
const CONTRASTS: &str = "but yet however";
const NEGATIONS: &str = "not never nothing none neither nowhere";

/// VADER's lexicon, with the changes in `software_words.txt`.
static SOFTWARE_LEXICON: LazyLock<HashMap<UniCase<&str>, f64>> = LazyLock::new(|| {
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

/// Scores `text`: below zero for a complaint, and above it for praise. Each clause adds between -1
/// and 1.
pub(super) fn score(text: &str) -> f64 {
    let analyser = SentimentIntensityAnalyzer::from_lexicon(&SOFTWARE_LEXICON);
    let text = text.to_lowercase().replace('’', "'");
    let words: Vec<_> = text.split_whitespace().collect();
    let sentences = words.split_inclusive(|word| word.ends_with(['.', '!', '?']));
    sentences.map(|sentence| score_sentence(&analyser, sentence)).sum()
}

fn score_sentence(analyser: &SentimentIntensityAnalyzer, words: &[&str]) -> f64 {
    let words = join_phrases(words);
    // Clause by clause, or a "not" would reach into the next one.
    let clauses = words
        .chunk_by(|word, next| !word.ends_with([',', ';', ':']) && !is_one_of(next, CLAUSE_STARTS));
    // "Why is it so slow?" is a complaint more than a question.
    let is_question = words.last().is_some_and(|word| word.ends_with('?')) && !has(&words, "why");

    let (mut score, mut is_aside) = (0.0, false);
    for clause in clauses {
        if has(clause, CONTRASTS) {
            score *= ASIDE_WEIGHT;
            is_aside = false;
        }
        is_aside |= is_question || has(clause, ASIDES);
        let weight = if is_aside || has(clause, SUPPOSITIONS) { ASIDE_WEIGHT } else { 1.0 };
        score += weight * score_clause(analyser, clause);
    }
    score
}

fn score_clause(analyser: &SentimentIntensityAnalyzer, words: &[String]) -> f64 {
    // VADER always gives a `compound` score.
    let score = analyser.polarity_scores(&words.join(" ")).remove("compound").unwrap_or_default();
    let is_negated = has(words, NEGATIONS) || words.iter().any(|word| word.contains("n't"));
    if is_negated && score.abs() < POSITIVE_FROM {
        BARE_NEGATION
    } else if !is_negated && has(words, REMEDIES) {
        score.abs().max(POSITIVE_FROM)
    } else {
        score
    }
}

fn has(words: &[String], cues: &str) -> bool {
    words.iter().any(|word| is_one_of(word, cues))
}

fn is_one_of(word: &str, cues: &str) -> bool {
    let word = strip_punctuation(word);
    cues.split(' ').any(|cue| cue == word)
}

fn strip_punctuation(word: &str) -> &str {
    word.trim_matches(|c: char| !c.is_alphanumeric())
}

pub(super) fn classify(score: f64) -> Sentiment {
    match score {
        POSITIVE_FROM.. => Sentiment::Positive,
        ..=NEGATIVE_FROM => Sentiment::Negative,
        _ => Sentiment::Neutral,
    }
}

/// Joins each listed phrase into one word, because VADER scores single words: "timed out" becomes
/// `timed_out`.
fn join_phrases(mut words: &[&str]) -> Vec<String> {
    let mut joined = Vec::new();
    while let Some((&first, after_first)) = words.split_first() {
        let phrase = (2..=LONGEST_PHRASE).rev().find_map(|length| {
            let (phrase, rest) = words.split_at_checked(length)?;
            let phrase = phrase.join("_").replace('\'', "");
            SOFTWARE_LEXICON
                .contains_key(&UniCase::new(strip_punctuation(&phrase)))
                .then_some((phrase, rest))
        });
        // VADER does not know these as negations, and "no errors" is good news.
        let word = if matches!(first, "no" | "zero" | "nobody") { "not" } else { first };
        let (word, rest) = phrase.unwrap_or((word.to_owned(), after_first));
        joined.push(word);
        words = rest;
    }
    joined
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the share of a file's model-labelled messages that get their label.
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
        assert!(agreement("tuning", include_str!("../../tests/data/tuning.jsonl")) >= 0.82);
    }

    #[test]
    fn every_cue_phrase_is_in_the_word_list() {
        let cues = [ASIDES, SUPPOSITIONS, REMEDIES].into_iter().flat_map(str::split_whitespace);
        for phrase in cues.filter(|cue| cue.contains('_')) {
            assert!(SOFTWARE_LEXICON.contains_key(&UniCase::new(phrase)), "{phrase}");
        }
    }

    /// Measures the figure in the docs. Never tune against these messages, or it stops meaning
    /// anything.
    #[test]
    fn accuracy_on_messages_that_it_was_not_tuned_on() {
        assert!(agreement("held out", include_str!("../../tests/data/held-out.jsonl")) >= 0.75);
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
            ("It finished without any errors.", Sentiment::Positive),
            ("The crash is fixed.", Sentiment::Positive),
            ("The crash is not fixed.", Sentiment::Negative),
            ("It used to be slow, now it is fast.", Sentiment::Positive),
            ("Lovely docs, but the search is slow.", Sentiment::Negative),
            ("Why is it so slow?", Sentiment::Negative),
            ("A dark theme would be great.", Sentiment::Neutral),
            ("The user asked for the failed jobs.", Sentiment::Neutral),
        ] {
            assert_eq!(classify(score(text)), expected, "{text}");
        }
    }
}
