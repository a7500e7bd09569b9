//! How likely a message is to be an answer. It is advice: the calling model decides.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::response::{Response, Source};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Level {
    High,
    Medium,
    Low,
}

pub(crate) struct Assessment<'a> {
    pub(crate) level: Level,
    pub(crate) reasons: Vec<String>,
    /// The option that the text is, or the only one that it names.
    pub(crate) option: Option<&'a str>,
}

/// Of the asker's answered questions, how many this person answered.
#[derive(Clone, Copy, Default)]
pub(crate) struct Record {
    pub(crate) answered: i64,
    pub(crate) out_of: i64,
}

/// `has_rival` is for a channel message that came after someone's later question.
pub(crate) fn assess<'a>(
    response: &Response,
    options: &'a [String],
    record: Record,
    has_rival: bool,
) -> Assessment<'a> {
    let (text, exact) = (words(&response.text), exact_option(&response.text, options));
    let named: Vec<_> = options
        .iter()
        .filter(|option| !words(option).is_empty() && text.contains(&words(option)))
        .collect();
    let option = exact.or(named.first().copied().filter(|_| named.len() == 1));
    let delay = response.delay_seconds();

    let signs = [
        (response.source == Source::Button, 6, "pressed a button".to_owned()),
        (
            response.source == Source::Thread && response.under.is_none(),
            6,
            "is in the question's thread".to_owned(),
        ),
        (response.under.is_some(), 3, "is under a message that you took up".to_owned()),
        (exact.is_some(), 4, "matches an option".to_owned()),
        (exact.is_none() && option.is_some(), 2, "names one option".to_owned()),
        (exact.is_none() && named.len() > 1, 0, "names several options".to_owned()),
        (delay <= 30, 2, "came within 30 s".to_owned()),
        (delay > 120, -1, "came more than 2 min later".to_owned()),
        (
            record.answered > 0,
            i32::from(record.answered * 2 >= record.out_of),
            format!(
                "this person gave {} of your {} confirmed answers",
                record.answered, record.out_of
            ),
        ),
        (has_rival, -2, "a later question is between ours and this".to_owned()),
    ];
    let signs = signs.into_iter().filter(|(holds, ..)| *holds);
    let (points, mut reasons): (Vec<i32>, Vec<_>) =
        signs.map(|(_, points, reason)| (points, reason)).unzip();
    if reasons.is_empty() {
        reasons.push("nothing ties it to the question".into());
    }
    let level = match points.iter().sum() {
        4.. if !has_rival => Level::High,
        2.. => Level::Medium,
        _ => Level::Low,
    };
    Assessment { level, reasons, option: option.map(String::as_str) }
}

/// The option that `text` is, or is the number of.
pub(crate) fn exact_option<'a>(text: &str, options: &'a [String]) -> Option<&'a String> {
    let plain = words(text);
    let is_it = |(place, option): &(usize, &String)| {
        option.trim() == text.trim()
            || (!plain.is_empty() && words(option) == plain)
            || plain == format!(" {} ", place + 1)
    };
    // By its words before its number, where options are numbers themselves.
    let closeness = |option: &&String| (option.trim() == text.trim(), words(option) == plain);
    options.iter().enumerate().filter(is_it).map(|(_, option)| option).max_by_key(closeness)
}

/// Lower-case words with a space on each side of each, or nothing. `C++` and `C#` stay apart.
fn words(text: &str) -> String {
    let lower = text.to_lowercase();
    let words: Vec<_> = lower
        .split(|c: char| !c.is_alphanumeric() && !matches!(c, '+' | '#'))
        .filter(|word| !word.is_empty())
        .collect();
    if words.is_empty() { String::new() } else { format!(" {} ", words.join(" ")) }
}

#[cfg(test)]
mod tests {
    use super::{Level::*, *};
    use crate::slack::Ts;

    #[test]
    fn the_signs_add_up() {
        let options = ["REST", "GraphQL", "C++", "1"].map(String::from);
        let regular = Record { answered: 3, out_of: 4 };
        for (source, text, delay, record, rivals, level, option) in [
            (Source::Thread, "hm", 500, Record::default(), 0, High, None),
            (Source::Channel, "rest!", 60, Record::default(), 0, High, Some("REST")),
            (Source::Channel, "2.", 60, Record::default(), 0, High, Some("GraphQL")),
            (Source::Channel, "1", 60, Record::default(), 0, High, Some("1")),
            (
                Source::Channel,
                "definitely REST for this",
                25,
                Record::default(),
                0,
                High,
                Some("REST"),
            ),
            (Source::Channel, "REST", 60, Record::default(), 1, Medium, Some("REST")),
            (Source::Channel, "REST", 5, regular, 1, Medium, Some("REST")),
            (Source::Channel, "REST or GraphQL?", 10, Record::default(), 0, Medium, None),
            (Source::Channel, "a restaurant, in C", 60, regular, 0, Low, None),
            (Source::Channel, "lunch?", 200, Record::default(), 0, Low, None),
        ] {
            let ts = Ts::default().plus_millis(delay * 1000);
            let response = Response {
                source,
                channel: "C".into(),
                ts,
                asked: Ts::default(),
                under: None,
                author: "U".into(),
                text: text.into(),
                edited: false,
            };
            let assessment = assess(&response, &options, record, rivals > 0);
            assert_eq!((assessment.level, assessment.option), (level, option), "{text}");
        }
    }
}
