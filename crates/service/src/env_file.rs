//! The `.env` file. A value arrives as it was written, or its line is refused.
//!
//! The parser of `dotenvy` drops parts of values in silence, such as all from a `$` on.

use std::{collections::BTreeMap, path::Path, str::Chars, sync::OnceLock};

use anyhow::{Context, anyhow};

use crate::{Settings, read_text};

/// The file that is read from the working directory.
pub const ENV_FILE: &str = ".env";

/// The environment as the process got it, before the file's variables were added.
static INHERITED: OnceLock<Settings> = OnceLock::new();

/// What is wrong with a line. No message repeats any of the line, since it may hold a secret.
#[derive(Debug, PartialEq, thiserror::Error)]
enum LineError {
    #[error("write `NAME=value`, or `NAME='a value with spaces'`")]
    Malformed,
    #[error(r"put the whole value in one pair of quotes; in single quotes, write a `'` as `'\''`")]
    Quotes,
    #[error("put a value that has `$` in single quotes, or write `${{NAME}}` for a variable")]
    Dollar,
    #[error(
        "a `${{NAME}}` names a variable that is not set; set it above, or put the value in single quotes"
    )]
    Unset,
    #[error("put a value that has a backslash in single quotes")]
    Backslash,
    #[error("put a value that has `#` in single quotes, or a space after the `#` of a comment")]
    Hash,
    #[error("line {0} gives this name another value; keep one of the two")]
    Repeated(usize),
}

/// Looks up a variable.
type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Adds the file's variables to the environment, where they are not set already.
pub(crate) fn load() -> anyhow::Result<()> {
    for (name, value) in additions()? {
        // Setting a variable takes unsafe code, so `dotenvy` does it, from a form that it reads exactly.
        let escaped = value
            .replace('\\', r"\\")
            .replace('"', "\\\"")
            .replace('$', r"\$")
            .replace('\n', r"\n");
        dotenvy::from_read(format!("{name}=\"{escaped}\"").as_bytes())
            .ok()
            .with_context(|| format!("cannot set `{name}` from `.env`"))?;
    }
    Ok(())
}

/// Returns the inherited environment with the variables that the file has now. It leaves the
/// process's own environment as it is, which is not safe to change once threads run.
pub fn reread_settings() -> anyhow::Result<Settings> {
    let settings = inherited().clone();
    Ok(additions()?.iter().fold(settings, |settings, (name, value)| settings.with(name, value)))
}

/// Reads the names and values of a file in this format. Its `${NAME}`s see the inherited variables
/// that `is_visible` picks.
pub fn read_env_file(
    path: &Path,
    is_visible: impl Fn(&str) -> bool,
) -> anyhow::Result<BTreeMap<String, String>> {
    parse(&read_text(path)?, &|name| {
        inherited().raw(name).filter(|_| is_visible(name)).map(str::to_owned)
    })
    .map_err(|(line, error)| anyhow!("`{}`, line {line}: {error}", path.display()))
}

/// Returns the line that gives `name` exactly this value, which must have no NUL or carriage return.
pub fn env_file_line(name: &str, value: &str) -> String {
    format!("{name}='{}'\n", value.replace('\'', r"'\''"))
}

fn inherited() -> &'static Settings {
    INHERITED.get_or_init(Settings::from_env)
}

/// Reads the file's variables, other than those that the inherited environment has.
fn additions() -> anyhow::Result<BTreeMap<String, String>> {
    let (path, inherited) = (Path::new(ENV_FILE), inherited());
    let mut values = if path.is_file() { read_env_file(path, |_| true)? } else { BTreeMap::new() };
    values.retain(|name, _| inherited.raw(name).is_none());
    Ok(values)
}

/// Parses the file into names and values. An error comes with the number of its line.
fn parse(
    text: &str,
    environment: Variables,
) -> Result<BTreeMap<String, String>, (usize, LineError)> {
    let (mut values, mut lines) = (BTreeMap::<String, String>::new(), BTreeMap::new());
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        if rest.starts_with('#') {
            rest = split_line(rest).1.trim_start();
            continue;
        }
        let read = text.bytes().take(text.len() - rest.len());
        let line = 1 + read.filter(|&byte| byte == b'\n').count();
        let variables = |name: &str| environment(name).or_else(|| values.get(name).cloned());
        let (name, value, after) = assignment(rest, &variables).map_err(|error| (line, error))?;
        let first = *lines.entry(name).or_insert(line);
        if values.get(name).is_some_and(|earlier| *earlier != value) {
            return Err((line, LineError::Repeated(first)));
        }
        values.insert(name.to_owned(), value);
        rest = after.trim_start();
    }
    Ok(values)
}

/// Parses the assignment that `text` starts with. Returns its name, its value and the lines after
/// it.
fn assignment<'a>(
    text: &'a str,
    variables: Variables,
) -> Result<(&'a str, String, &'a str), LineError> {
    let (left, right) = text.split_once('=').ok_or(LineError::Malformed)?;
    let name = match *left.split_whitespace().collect::<Vec<_>>() {
        [name] | ["export", name] if is_name(name) && !left.contains('\n') => name,
        _ => return Err(LineError::Malformed),
    };
    let start = right.trim_start_matches(|c: char| c.is_whitespace() && c != '\n');
    let (value, rest) = if let Some(quoted) = start.strip_prefix('\'') {
        single_quoted(quoted)?
    } else if let Some(quoted) = start.strip_prefix('"') {
        double_quoted(quoted, variables)?
    } else if start.starts_with('#') && start.len() < right.len() {
        (String::new(), right)
    } else {
        unquoted(start, variables)?
    };

    let (tail, after) = split_line(rest);
    let comment = tail.trim_start();
    let is_comment = comment.starts_with('#') && comment.len() < tail.len();
    let is_quoted = start.starts_with(['\'', '"']);
    if !(comment.is_empty() || is_comment) {
        return Err(if is_quoted { LineError::Quotes } else { LineError::Malformed });
    }
    if value.contains('\0') {
        return Err(LineError::Malformed);
    }
    // As in `SLACK_CHANNEL = #agents`, or `SLACK_CHANNELS=one, #two`.
    let may_be_value = comment.chars().nth(1).is_some_and(|c| !c.is_whitespace())
        && !is_quoted
        && (value.is_empty() || value.starts_with('#') || value.ends_with(','));
    if may_be_value { Err(LineError::Hash) } else { Ok((name, value, after)) }
}

/// Parses a value up to the first space. Also returns the text from there on.
fn unquoted<'a>(text: &'a str, variables: Variables) -> Result<(String, &'a str), LineError> {
    let (word, rest) = text.split_at(text.find(char::is_whitespace).unwrap_or(text.len()));
    let (mut value, mut chars) = (String::new(), word.chars());
    while let Some(c) = chars.next() {
        match c {
            '$' => value += &variable(&mut chars, variables)?,
            // It may be meant as an escape, or as itself.
            '\\' if chars.as_str().starts_with(['\\', '\'', '"', '$']) => {
                return Err(LineError::Backslash);
            }
            c => value.push(c),
        }
    }
    Ok((value, rest))
}

/// Parses a value up to its closing quote. Also returns the text after that. As in a shell, `'\''`
/// and `'"'"'` each stand for one quote.
fn single_quoted(mut text: &str) -> Result<(String, &str), LineError> {
    let mut value = String::new();
    loop {
        let (literal, closed) = text.split_once('\'').ok_or(LineError::Quotes)?;
        value += literal;
        let mut rest = closed;
        while let Some(after) = rest.strip_prefix(r"\'").or_else(|| rest.strip_prefix("\"'\"")) {
            value.push('\'');
            rest = after;
        }
        // A bare `''` is nothing to a shell, and a quote in SQL or YAML, so it reopens nothing.
        match rest.strip_prefix('\'') {
            Some(reopened) if rest != closed => text = reopened,
            _ => return Ok((value, rest)),
        }
    }
}

/// Parses a value up to its closing quote. Also returns the text after that.
fn double_quoted<'a>(text: &'a str, variables: Variables) -> Result<(String, &'a str), LineError> {
    let (mut value, mut chars) = (String::new(), text.chars());
    loop {
        match chars.next().ok_or(LineError::Quotes)? {
            '"' => return Ok((value, chars.as_str())),
            '$' => value += &variable(&mut chars, variables)?,
            '\\' => {
                let escaped = chars.next().filter(|c| matches!(c, '\\' | '"' | '$'));
                value.push(escaped.ok_or(LineError::Backslash)?);
            }
            c => value.push(c),
        }
    }
}

/// Consumes the `{NAME}` that follows a `$`, and returns that variable's value.
fn variable(chars: &mut Chars, variables: Variables) -> Result<String, LineError> {
    let braced = chars.as_str().strip_prefix('{').and_then(|text| text.split_once('}'));
    let (name, rest) = braced.filter(|(name, _)| is_name(name)).ok_or(LineError::Dollar)?;
    *chars = rest.chars();
    variables(name).ok_or(LineError::Unset)
}

fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '.'))
}

fn split_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The value of `KEY`, where `line` is the third of four.
    fn read(line: &str) -> Result<String, (usize, LineError)> {
        let text = format!("# It's a comment.\nABOVE=up\n{line}\nBELOW=down");
        let mut values = parse(&text, &|name| (name == "HOME").then(|| "/home/ann".into()))?;
        assert_eq!(values["BELOW"], "down", "{line}");
        Ok(values.remove("KEY").unwrap())
    }

    #[test]
    fn a_value_arrives_whole() {
        for (line, value) in [
            ("KEY=", ""),
            ("KEY= # none yet", ""),
            ("  export KEY = plain\t", "plain"),
            ("KEY=plain #why, it's so", "plain"),
            ("KEY=#abc", "#abc"),
            ("KEY=a#b", "a#b"),
            ("KEY=a=b==", "a=b=="),
            ("KEY=it's", "it's"),
            ("KEY=a'b'c", "a'b'c"),
            (r#"KEY={"a":1}"#, r#"{"a":1}"#),
            (r"KEY=C:\new\", r"C:\new\"),
            (r#"KEY='ab$cd9 ${HOME} #"\n\' # why"#, r#"ab$cd9 ${HOME} #"\n\"#),
            ("KEY='one\n# two'", "one\n# two"),
            (r#"KEY="it's \"a\" \$5 \\ #""#, r#"it's "a" $5 \ #"#),
            (r"KEY='it'\''s $5'", "it's $5"),
            (r#"KEY='it'"'"'s' # why"#, "it's"),
            (r"KEY=''\''a'\'\'''", "'a''"),
            (r"KEY='dogs'\'", "dogs'"),
            ("KEY=${HOME}/${ABOVE}", "/home/ann/up"),
            ("KEY=\"${ABOVE} there\"", "up there"),
            ("KEY=same\nKEY='same'", "same"),
        ] {
            assert_eq!(read(line), Ok(value.into()), "{line}");
        }
    }

    #[test]
    fn a_written_line_is_read_back_exactly() {
        let pieces = ["", "'", "''", "\"", "\\", "${HOME}", " #", "\n", "é"];
        for first in pieces {
            for second in pieces {
                for value in pieces.map(|third| [first, second, third].concat()) {
                    assert_eq!(read(&env_file_line("KEY", &value)), Ok(value));
                }
            }
        }
    }

    #[test]
    fn a_line_that_could_be_misread_is_refused() {
        for (line, error) in [
            ("KEY=ab$cd9", LineError::Dollar),
            ("KEY=\"ab$cd9\"", LineError::Dollar),
            ("KEY=ab$", LineError::Dollar),
            ("KEY=a$$b", LineError::Dollar),
            ("KEY=$HOME", LineError::Dollar),
            ("KEY=${HOME", LineError::Dollar),
            ("KEY=${ABSENT:-x}", LineError::Dollar),
            ("KEY=a${ABSENT}b", LineError::Unset),
            ("KEY=\"${BELOW}\"", LineError::Unset),
            (r"KEY=a\\b", LineError::Backslash),
            (r"KEY=a\$b", LineError::Backslash),
            (r#"KEY="C:\new""#, LineError::Backslash),
            ("KEY = #agents", LineError::Hash),
            ("KEY=one, #two", LineError::Hash),
            ("KEY=#one #two", LineError::Hash),
            ("KEY=two words", LineError::Malformed),
            ("KEY='open", LineError::Quotes),
            ("KEY='open\nNEXT='x'", LineError::Quotes),
            ("KEY='it's'", LineError::Quotes),
            ("KEY='it''s'", LineError::Quotes),
            ("KEY=\"a\"#b", LineError::Quotes),
            ("KEY=a\0b", LineError::Malformed),
            ("KEY: value", LineError::Malformed),
            ("export", LineError::Malformed),
            ("ABOVE=other", LineError::Repeated(2)),
        ] {
            assert_eq!(read(line), Err((3, error)), "{line}");
        }
    }
}
