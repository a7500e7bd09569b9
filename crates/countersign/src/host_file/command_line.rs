//! A `command` that holds a whole command line.

use anyhow::{Context, ensure};
use regex::regex;

use crate::definition::is_variable_name;

/// Checks whether `command` has several words, and is not one path that has spaces. `is_file` says
/// whether a path names a file on this machine.
pub(super) fn has_arguments(command: &str, mut is_file: impl FnMut(&str) -> bool) -> bool {
    let Some((first, rest)) = command.split_once(char::is_whitespace) else { return false };
    if is_file(command) {
        return false;
    }
    // The file may be on another machine, as `/Applications/My App/server` is.
    let starts_as_path = regex!(r"^([/~]|[A-Za-z]:|\$\{)").is_match(first);
    let has_argument = rest.split_whitespace().any(|word| word.starts_with(['-', '/', '.', '@']));
    let has_argument = has_argument || regex!(r"(?i)\.(exe|cmd|bat) ").is_match(command);
    !starts_as_path || has_argument || is_file(first)
}

/// Splits a command line into words, as a shell does.
pub(super) fn split(line: &str) -> anyhow::Result<Vec<String>> {
    ensure!(
        !regex!(r"(^|\s)#").is_match(&regex!(r#""[^"]*"|'[^']*'"#).replace_all(line, "_")),
        "a word of its command line starts with `#`; quote it"
    );
    // A Windows program's path may have spaces, and a backslash there escapes nothing.
    let line = regex!(r"(?i)^[a-z]:\\.*?\.(exe|cmd|bat)\b").replace(line, "\"$0\"");
    let is_windows = regex!(r"[:.]\\").is_match(&line);
    let line = if is_windows { &line.replace('\\', r"\\") } else { &*line };
    let words = shlex::split(line).context("its command line has an unclosed quote; close it")?;
    ensure!(
        !words.iter().any(|word| matches!(word.as_str(), "&&" | "||" | "|" | ";" | "<" | ">")),
        "its command line needs a shell; set `command` to `sh`, and `args` to `-c` and the line"
    );
    Ok(words)
}

/// Removes the `NAME=value` words that come before the program, and returns them.
pub(super) fn take_assignments(words: &mut Vec<String>) -> Vec<(String, String)> {
    let pairs = words.iter().map_while(|word| word.split_once('='));
    let assignments: Vec<_> = pairs
        .take_while(|(name, _)| is_variable_name(name))
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .collect();
    words.drain(..assignments.len());
    assignments
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_with_spaces_is_told_from_a_command_line() {
        let is_file = |path: &str| ["/bin/node", "my server"].contains(&path);
        for (command, expected) in [
            ("npx", false),
            ("my server", false),
            ("/Applications/My Own App/server", false),
            (r"C:\Program Files\nodejs\npx.cmd", false),
            (r"C:\bin\my server.exe", false),
            ("npx -y server", true),
            ("node dist/index.js", true),
            ("/bin/node dist/index.js", true),
            ("/elsewhere/node /srv/index.js", true),
            ("/elsewhere/npx @scope/server", true),
            ("'/My App/server' stdio", true),
        ] {
            assert_eq!(has_arguments(command, is_file), expected, "{command}");
        }
    }

    #[test]
    fn a_line_is_split_as_a_shell_would() {
        let mut words = split(r#"A=1 node "C:\My Files\a.js" B=2"#).unwrap();
        assert_eq!(take_assignments(&mut words), [("A".into(), "1".into())]);
        assert_eq!(words, ["node", r"C:\My Files\a.js", "B=2"]);
        let words = split(r"C:\Program Files\node.exe .\a.js").unwrap();
        assert_eq!(words, [r"C:\Program Files\node.exe", r".\a.js"]);
        assert!(split("draw #fff").is_err() && split("draw 'a #fff'").is_ok());
        assert!(split("cd /srv && node a.js").is_err() && split("node 'a").is_err());
    }
}
