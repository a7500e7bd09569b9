//! Few-shot examples. Without them, a small model writes labels for intents and finds every match unfit.

use serde_json::{Value, json};

use super::content::{INPUT_LABEL, section};
use crate::submission::HISTORY_LABEL;

pub(super) fn extractions() -> [(String, Value); 5] {
    let example = |said: &str, history: Option<&str>, intents: &[Value]| {
        let history = history.map(|history| section(HISTORY_LABEL, history));
        (
            section(INPUT_LABEL, said) + &history.unwrap_or_default(),
            json!({ "wants_other_people": !intents.is_empty(), "intents": intents }),
        )
    };
    let stated = |intent, stance, counterpart| json!({ "intent": intent, "type": "explicit", "confidence": 0.9, "stance": stance, "counterpart": counterpart });
    let implied = |intent, counterpart| json!({ "intent": intent, "type": "implicit", "confidence": 0.7, "stance": "both", "counterpart": counterpart });
    [
        example(
            "Our choir finished its tour last month. We need a pianist for rehearsals in Porto, \
             and I can lend our hall to other music groups.",
            None,
            &[
                stated(
                    "I am looking for a pianist for our choir's rehearsals in Porto.",
                    "seeks",
                    "I play the piano and can accompany singers.",
                ),
                stated(
                    "I can lend our choir's hall in Porto to other music groups.",
                    "offers",
                    "Our band needs a room to practise in Porto.",
                ),
            ],
        ),
        example(
            "Lately I keep wondering how other towns run their community gardens.",
            None,
            &[implied(
                "I am exploring how towns run community gardens.",
                "I help to run a community garden.",
            )],
        ),
        example(
            "Great, the formula works now, thank you.",
            Some("User: My sum is wrong.\nAssistant: Check that the cells hold numbers."),
            &[],
        ),
        example(
            "I nursed for ten years. I would like to mentor student nurses online.",
            Some("User: Can you proofread my letter?\nAssistant: Yes, paste it here."),
            &[stated(
                "I offer to mentor student nurses online, after ten years of nursing.",
                "offers",
                "I study nursing and want a mentor.",
            )],
        ),
        example("Please shorten this email and fix the spelling.", None, &[]),
    ]
}

pub(super) fn descriptions() -> [(String, Value); 3] {
    let example = |text: &str, stance, counterpart| {
        (text.to_owned(), json!({ "stance": stance, "counterpart": counterpart }))
    };
    [
        example(
            "Our choir needs a pianist.",
            "seeks",
            "I play the piano and can accompany singers.",
        ),
        example(
            "Verleihe meinen Anhänger.",
            "offers",
            "I need to borrow a trailer to move things.",
        ),
        example("Anyone for Spanish over lunch?", "both", "I want to practise speaking Spanish."),
    ]
}

/// Formats two intents to judge, in the form that the examples and the real prompt share.
pub(super) fn pair(first: &str, second: &str) -> String {
    json!({ "first": first, "second": second }).to_string()
}

pub(super) fn judgements() -> [(String, Value); 4] {
    let example =
        |first, second, reason, fit| (pair(first, second), json!({ "reason": reason, "fit": fit }));
    [
        example(
            "I am looking for a pianist for our choir.",
            "I play the piano and would like to accompany singers.",
            "One seeks a pianist, and the other offers to play.",
            "strong",
        ),
        example(
            "I am looking for a pianist for our choir.",
            "I need help moving a piano upstairs.",
            "Both mention a piano, but neither offers what the other seeks.",
            "none",
        ),
        example(
            "I want someone to practise Spanish with.",
            "I am looking for a partner for Spanish conversation.",
            "Both seek a partner for Spanish, so they can practise together.",
            "strong",
        ),
        example(
            "I want to start a community garden.",
            "I teach courses on composting.",
            "A teacher of composting could help with a new garden.",
            "possible",
        ),
    ]
}
