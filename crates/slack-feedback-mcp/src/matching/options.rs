//! Which of a question's options a text is, and which it only mentions.

use super::emoji;

const DIGIT_EMOJI: [&str; 10] =
    ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "keycap_ten"];
const COURTESIES: [&str; 4] = ["please", "pls", "thanks", "thank you"];

/// Returns the option that `text` is, or is the number of.
pub(crate) fn matched<'a>(text: &str, options: &'a [String]) -> Option<&'a String> {
    if let Some(same) = options.iter().find(|option| option.trim() == text.trim()) {
        return Some(same);
    }
    let by_wording = |text: String| {
        let mut alike = options.iter().filter(|option| normalize(option) == text);
        match (alike.next(), alike.next()) {
            (Some(only), None) => Some(only),
            (Some(_), Some(_)) => None,
            (None, _) => numbered(&text, options),
        }
    };
    // The whole text goes first, since an option may itself have an emoji or name a person.
    let wordings = [normalize(text), without_courtesies(text)];
    wordings.into_iter().filter(|text| !text.is_empty()).find_map(by_wording)
}

/// Returns the options whose words are in `text`, whatever it says of them.
pub(crate) fn mentioned<'a>(text: &str, options: &'a [String]) -> Vec<&'a String> {
    let text = words(text);
    let is_in_text = |option: &&String| {
        let option = words(option);
        !option.is_empty() && text.contains(&option)
    };
    options.iter().filter(is_in_text).collect()
}

/// Returns the option whose position in the posted list `text` gives.
fn numbered<'a>(text: &str, options: &'a [String]) -> Option<&'a String> {
    let (position, option) = (1_usize..).zip(options).find(|(position, option)| {
        let mut rests = labels(*position).filter_map(|label| text.strip_prefix(&label));
        rests.any(|rest| matches!(rest, "" | ")") || repeats(rest, option))
    })?;
    // Among `2 replicas` and `4 replicas`, a bare `2` is a quantity.
    let is_quantity = text == position.to_string()
        && (options.iter().all(|other| other.starts_with(|c: char| c.is_ascii_digit()))
            || options.iter().any(|other| other != option && words(other).contains(&words(text))))
        && !words(option).contains(&words(text));
    (!is_quantity).then_some(option)
}

/// Returns the ways to write a position in the list.
fn labels(position: usize) -> impl Iterator<Item = String> {
    let name = DIGIT_EMOJI.get(position - 1).map(|name| format!(":{name}:"));
    let keycap = if position == 10 { "🔟".to_owned() } else { format!("{position}\u{20e3}") };
    let leads = ["", "#", "option ", "option #", "number "];
    let written = leads.into_iter().map(move |lead| format!("{lead}{position}"));
    written.chain([format!("({position})"), keycap]).chain(name)
}

/// Whether `rest`, which follows a number, is a separator and then `option`.
fn repeats(rest: &str, option: &str) -> bool {
    let option = normalize(option);
    let after = if option.starts_with(char::is_alphabetic) {
        Some(rest.trim_start_matches([' ', '.', ')', ':', ',', '-', '–', '—']))
            .filter(|after| after.len() < rest.len())
    } else {
        // Any other separator may be part of a number, as in `1.5` and `1 - 5`.
        rest.strip_prefix(". ").or(rest.strip_prefix(") "))
    };
    after.is_some_and(|after| normalize(after) == option)
}

/// Normalizes `text`, and strips approving emoji, and mentions and polite words at either end.
fn without_courtesies(text: &str) -> String {
    let text = normalize(&emoji::without_approval(text));
    let mut rest = &*text;
    while let Some(shorter) = strip_courtesy(rest) {
        rest = shorter;
    }
    normalize(rest)
}

fn strip_courtesy(text: &str) -> Option<&str> {
    let is_gap = |c| matches!(c, ' ' | ',' | '.' | '!');
    let after_mention = || {
        let rest = text.strip_prefix("<@")?.split_once('>')?.1;
        Some(rest.strip_prefix(": ").unwrap_or(rest))
    };
    let before_mention = || {
        let (rest, user) = text.strip_suffix('>')?.rsplit_once("<@")?;
        (!user.contains('>')).then_some(rest)
    };
    let beside = |word: &str| {
        let before = text.strip_suffix(word).filter(|rest| rest.ends_with(is_gap));
        before.or(text.strip_prefix(word).filter(|rest| rest.starts_with(is_gap)))
    };
    let rest = after_mention().or_else(before_mention);
    let rest = rest.or_else(|| COURTESIES.into_iter().find_map(beside))?;
    Some(rest.trim_start_matches([' ', ',']).trim_end_matches(is_gap))
}

/// Removes differences that leave the meaning as it is: case, spacing, emphasis, quotes and a final `.`
/// or `!`. Any other punctuation may change it, as in `REST?`, `~REST~` and `-1`.
fn normalize(text: &str) -> String {
    let is_wrapping = |c| matches!(c, '*' | '_' | '`' | '"' | '\'' | '“' | '”' | '‘' | ' ');
    let spaced = text.to_lowercase().replace('’', "'").replace('\u{fe0f}', "");
    let spaced = spaced.split_whitespace().collect::<Vec<_>>().join(" ");
    spaced
        .trim_start_matches(is_wrapping)
        .trim_end_matches(|c| is_wrapping(c) || matches!(c, '.' | '!' | '。' | '！'))
        .to_owned()
}

/// Returns `text`'s words in lower case with a space on each side of each, or an empty string if it has
/// none. `C++` and `C#` stay distinct.
pub(crate) fn words(text: &str) -> String {
    let lower = text.to_lowercase();
    let words: Vec<_> = lower
        .split(|c: char| !c.is_alphanumeric() && !matches!(c, '+' | '#'))
        .filter(|word| !word.is_empty())
        .collect();
    if words.is_empty() { String::new() } else { format!(" {} ", words.join(" ")) }
}

#[cfg(test)]
mod tests {
    #[track_caller]
    fn check(options: &[&str], texts: &[&str], expected: Option<&str>) {
        let options: Vec<_> = options.iter().map(ToString::to_string).collect();
        for text in texts {
            assert_eq!(super::matched(text, &options).map(String::as_str), expected, "{text}");
        }
    }

    #[test]
    fn a_text_matches_the_option_that_it_is() {
        let options = ["REST", "GraphQL", "Don't know"];
        check(&options, &["graphql", " *GraphQL*! ", "`GraphQL`.", "“GraphQL”"], Some("GraphQL"));
        check(&options, &["2", "2.", "#2", "Option 2", "2. GraphQL", ":two:"], Some("GraphQL"));
        check(&options, &["don’t  know"], Some("Don't know"));
        check(&["4", "1"], &["1", "1!", "option 2"], Some("1"));
        check(&["> 5 GB", "< 5 GB"], &["< 5 gb"], Some("< 5 GB"));
    }

    #[test]
    fn a_number_a_mention_or_a_polite_word_may_go_with_the_option() {
        let options = ["REST", "GraphQL"];
        check(&options, &["1) REST", "1 rest", "(1) REST", "Option 1: *REST*"], Some("REST"));
        check(&options, &["2 - GraphQL", "2 — GraphQL", ":two: GraphQL"], Some("GraphQL"));
        check(&options, &["2\u{fe0f}\u{20e3}", "2\u{20e3}", "Option #2", "2)"], Some("GraphQL"));
        check(&options, &["<@U0BOT> REST", "<@U0BOT|bot>: 1", "REST <@U0BOT>"], Some("REST"));
        check(&options, &["REST, please!", "REST :+1::skin-tone-3:", "REST 👍"], Some("REST"));
        check(&["<@U0ANN>", "<@U0BOB>"], &["<@U0BOB>!"], Some("<@U0BOB>"));
        check(&["5", "10"], &["1) 5"], Some("5"));

        check(&options, &["2) REST", "12", "<@U0BOT> not REST", "<@U0BOT>", "REST :-1:"], None);
        check(&["5", "10"], &["1.5", "1 - 5", "15", "<@U0BOT> 2", ".5 please"], None);
    }

    #[test]
    fn a_text_that_says_more_or_something_else_matches_nothing() {
        let options = ["REST", "GraphQL"];
        check(&options, &["not GraphQL please", "anything but REST", "REST is slow"], None);
        check(&options, &["GraphQL?", "~GraphQL~", "!GraphQL", "👎 GraphQL", "> GraphQL"], None);
        check(&options, &["-1", ":-1:", "+1", "2?", "$2", "1. GraphQL", "3", "", "!"], None);
        check(&["2 replicas", "4 replicas"], &["2"], None);
        check(&["10", "20", "30"], &["3", "-10"], None);
        check(&["MB", "Mb"], &["mb"], None);
    }
}
