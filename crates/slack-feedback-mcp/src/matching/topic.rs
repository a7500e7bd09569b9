//! Whether a channel message may be about a question. The word lists are English.

use super::options::{self, words};
use crate::model::{Question, Stage};

/// Words of objection, as [`words`] splits them, so `don` stands for "don't".
const OBJECTIONS: &str = "abort actually cancel decline deny disagree don dont halt hold instead \
    mistake never no nope not reject revert stop undo veto wait wrong";
/// Words that could be in any question or answer.
const COMMON: &str = "a about after ahead all also and any are been before but can could did does \
    don else for from get has have her here his how into its just know let may maybe more must \
    need new no not now ok okay one other our out please said says shall she should some \
    something than thanks that the their them then there these they this those too use using \
    want was were what when where which who why will with would yes you your";

/// Whether `text` has a word of objection.
pub(crate) fn has_objection(text: &str) -> bool {
    words(text).split_whitespace().any(|word| is_listed(word, OBJECTIONS))
}

/// Whether `text` names an option, or has an uncommon word of the question or its outcome.
/// An option such as "Yes" or "2" does not count, because it could answer anything.
pub(crate) fn names_topic(question: &Question, text: &str) -> bool {
    let is_uncommon = |word: &str| word.contains(char::is_alphabetic) && !is_listed(word, COMMON);
    let names_option = options::mentioned(text, &question.content.options)
        .into_iter()
        .any(|option| words(option).split_whitespace().any(is_uncommon));
    let outcome = match &question.progress.stage {
        Stage::Answered(confirmation) => {
            format!("{} {}", confirmation.answer.text, confirmation.interpretation)
        }
        Stage::Closed { assumption: Some(assumption), .. } => assumption.clone(),
        _ => String::new(),
    };
    let topic = words(&format!("{} {outcome}", question.content.question));
    let is_shared = |word: &str| {
        word.chars().count() > 2 && is_uncommon(word) && topic.contains(&format!(" {word} "))
    };
    names_option || words(text).split_whitespace().any(is_shared)
}

/// Whether anything in `text` suggests that it is about the question.
pub(crate) fn may_be_related(question: &Question, text: &str) -> bool {
    has_objection(text)
        || names_topic(question, text)
        || !options::mentioned(text, &question.content.options).is_empty()
}

fn is_listed(word: &str, list: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}
