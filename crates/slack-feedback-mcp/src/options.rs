//! Which of a question's options a text is, and which it only mentions.

const DIGIT_EMOJI: [&str; 10] =
    ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "keycap_ten"];

/// The option that `text` is, or is the number of.
pub(crate) fn matched<'a>(text: &str, options: &'a [String]) -> Option<&'a String> {
    if let Some(same) = options.iter().find(|option| option.trim() == text.trim()) {
        return Some(same);
    }
    let text = Some(plain(text)).filter(|text| !text.is_empty())?;
    let mut alike = options.iter().filter(|option| plain(option) == text);
    match (alike.next(), alike.next()) {
        (Some(only), None) => Some(only),
        (Some(_), Some(_)) => None,
        (None, _) => numbered(&text, options),
    }
}

/// The options whose words are in `text`, whatever it says of them.
pub(crate) fn mentioned<'a>(text: &str, options: &'a [String]) -> Vec<&'a String> {
    let text = words(text);
    let is_in_text = |option: &&String| {
        let option = words(option);
        !option.is_empty() && text.contains(&option)
    };
    options.iter().filter(is_in_text).collect()
}

/// The option whose place in the posted list `text` gives.
fn numbered<'a>(text: &str, options: &'a [String]) -> Option<&'a String> {
    let (place, option) = (1_usize..).zip(options).find(|(place, option)| {
        let emoji = DIGIT_EMOJI.get(place - 1).map(|name| format!(":{name}:"));
        let forms = [
            format!("{place}"),
            format!("{place})"),
            format!("({place})"),
            format!("#{place}"),
            format!("option {place}"),
            format!("{place}. {}", plain(option)),
        ];
        forms.into_iter().chain(emoji).any(|form| form == text)
    })?;
    // Among `2 replicas` and `4 replicas`, a bare `2` is a quantity.
    let is_quantity = text == place.to_string()
        && (options.iter().all(|other| other.starts_with(|c: char| c.is_ascii_digit()))
            || options.iter().any(|other| other != option && words(other).contains(&words(text))))
        && !words(option).contains(&words(text));
    (!is_quantity).then_some(option)
}

/// Without what leaves the meaning as it is: case, spacing, emphasis, quotes and a final `.` or `!`.
/// Any other sign may change it, as in `REST?`, `~REST~` and `-1`.
fn plain(text: &str) -> String {
    let is_wrapping = |c| matches!(c, '*' | '_' | '`' | '"' | '\'' | '“' | '”' | '‘' | ' ');
    let spaced = text.to_lowercase().replace('’', "'");
    let spaced = spaced.split_whitespace().collect::<Vec<_>>().join(" ");
    spaced
        .trim_start_matches(is_wrapping)
        .trim_end_matches(|c| is_wrapping(c) || matches!(c, '.' | '!' | '。' | '！'))
        .to_owned()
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
