//! Analysis without a model: sentiment and themes from word lists.

use super::{input::AnalysisInput, sentiment, text::one_line};
use crate::item::{Analysis, Category, Kind, Sentiment};

const MAX_THEMES: usize = 3;

/// Each theme, its category, and the prefixes of the words or phrases that indicate it.
const THEMES: &[(&str, Category, &[&str])] = &[
    (
        "timeouts",
        Category::Reliability,
        &["timeout", "timed out", "times out", "time out", "timing out", "hang", "hung "],
    ),
    (
        "errors",
        Category::Reliability,
        &["error", "crash", "fail", "exception", "bug", "broke", "outage", "flaky"],
    ),
    (
        "connectivity",
        Category::Reliability,
        &["connection", "disconnect", "reconnect", "network", "unreachable"],
    ),
    (
        "speed",
        Category::Performance,
        &["slow", "fast", "quick", "latency", "lag", "speed", "performance", "sluggish"],
    ),
    ("rate limits", Category::Performance, &["rate limit", "429 ", "throttl", "quota"]),
    (
        "data loss",
        Category::Correctness,
        &["data loss", "overwr", "wipe", "corrupt", "truncat", "cut off"],
    ),
    (
        "wrong results",
        Category::Correctness,
        &["wrong", "incorrect", "inaccura", "stale", "outdated", "duplicate", "ignored"],
    ),
    (
        "authentication",
        Category::Access,
        &[
            "authenticat",
            "auth ",
            "oauth",
            "login",
            "log in",
            "logged out",
            "sign in",
            "password",
            "401 ",
        ],
    ),
    (
        "permissions",
        Category::Access,
        &["permission", "denied", "forbidden", "scope", "unauthori", "403 "],
    ),
    (
        "documentation",
        Category::Documentation,
        &[
            "documentation",
            "documented",
            "undocumented",
            "docs ",
            "readme",
            "guide",
            "description",
            "example",
        ],
    ),
    (
        "missing features",
        Category::FeatureRequest,
        &["no way to", "feature", "please add", "consider ", "would be", "wish", "lack"],
    ),
    (
        "ease of use",
        Category::Usability,
        &["confus", "unclear", "intuitive", "unintuitive", "easy", "tedious", "clunky", "awkward"],
    ),
    ("arguments", Category::Usability, &["parameter", "argument", "schema"]),
    (
        "response size",
        Category::Usability,
        &["context window", "too large", "too long", "verbose", "paginat", "paging"],
    ),
    (
        "dates and times",
        Category::Other,
        &["timezone", "time zone", "timestamp", "date ", "dates ", "calendar"],
    ),
    ("search", Category::Other, &["search", "filter", "query", "queries"]),
    ("files", Category::Other, &["file", "upload", "download", "attach", "folder", "director"]),
    ("setup", Category::Usability, &["setup", "set up", "install", "config", "onboarding"]),
];

pub(super) fn analyse(input: &AnalysisInput) -> Analysis {
    // A sender who says "bug" or "praise" knows better than a word list.
    let declared = match input.kind {
        Some(Kind::Bug) => -0.4,
        Some(Kind::Praise) => 0.4,
        _ => 0.0,
    };
    let score = sentiment::score(&input.feedback) + declared;
    let sentiment = sentiment::classify(score);

    let lower = input.feedback.to_lowercase();
    let words: Vec<_> =
        lower.split(|c: char| !c.is_alphanumeric()).filter(|w| !w.is_empty()).collect();
    let text = format!(" {} ", words.join(" "));
    let themes: Vec<_> = (THEMES.iter())
        .filter(|(_, _, cues)| cues.iter().any(|cue| text.contains(&format!(" {cue}"))))
        .take(MAX_THEMES)
        .collect();

    let categories = themes.iter().map(|&&(_, category, _)| category);
    let category = match input.kind {
        Some(Kind::MissingCapability) => Some(Category::FeatureRequest),
        _ => categories.into_iter().find(|&category| category != Category::Other),
    };
    // A word list is never sure, so this stays between 0.3 and 0.7.
    let strength = if sentiment == Sentiment::Neutral { 0.25 } else { score.abs().min(1.0) };
    Analysis {
        summary: one_line(&input.feedback, 160),
        sentiment,
        key_themes: themes.iter().map(|(theme, ..)| (*theme).to_owned()).collect(),
        suggested_improvements: Vec::new(),
        confidence: (30.0 + 40.0 * strength).round() / 100.0,
        category: category.unwrap_or(Category::Other),
        partial: false,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn analysed(feedback: &str, kind: Option<Kind>) -> Analysis {
        analyse(&AnalysisInput { feedback: feedback.into(), kind, ..AnalysisInput::default() })
    }

    #[test]
    fn themes_and_the_category_come_from_whole_words() {
        let analysis = analysed("read_file TIMED OUT; the changelog flags nothing.", None);
        assert_eq!(analysis.key_themes, ["timeouts", "files"]);
        assert_eq!(analysis.category, Category::Reliability);
        assert_eq!(analysed("Hello there", None).category, Category::Other);
    }

    #[test]
    fn the_senders_kind_settles_what_the_words_leave_open() {
        let text = "The list has two rows.";
        assert_eq!(analysed(text, None).sentiment, Sentiment::Neutral);
        assert_eq!(analysed(text, Some(Kind::Bug)).sentiment, Sentiment::Negative);
        assert_eq!(
            analysed(text, Some(Kind::MissingCapability)).category,
            Category::FeatureRequest
        );
    }

    proptest! {
        #![proptest_config(testkit::seeded())]

        #[test]
        fn any_text_gets_a_bounded_analysis(text in "(\\PC|\\s|not |bad |but |😀|İ){0,200}") {
            let analysis = analysed(&text, None);
            prop_assert!((0.3..=0.7).contains(&analysis.confidence));
            prop_assert!(analysis.summary.chars().count() <= 160);
        }
    }
}
