//! Printing to stdout and stderr, and escaping untrusted text for a terminal.

use std::{
    fmt::Display,
    io::{self, Write},
    process::ExitCode,
};

/// Prints a line of data. Unlike `println!`, it does not panic on a closed pipe.
pub(crate) fn print(line: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "{line}")
}

/// Prints a message for the person, and ignores a failure to do so.
pub(crate) fn print_stderr(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// Turns a closed pipe into a success, so that `countersign audit | head` does not fail.
pub(crate) fn ignore_closed_pipe(error: anyhow::Error) -> anyhow::Result<ExitCode> {
    match error.downcast_ref::<io::Error>() {
        Some(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(ExitCode::SUCCESS),
        _ => Err(error),
    }
}

pub(crate) fn exit_code(success: bool) -> ExitCode {
    if success { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Escapes control and bidirectional characters, so that untrusted text stays on one line and
/// cannot control the terminal.
pub(crate) fn escape(text: &str) -> String {
    let is_control =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars()
        .map(|c| if is_control(c) { c.escape_default().to_string() } else { c.into() })
        .collect()
}

/// Escapes as [`escape`] does, but keeps line breaks and tabs.
pub(crate) fn escape_lines(text: &str) -> String {
    let line = |line: &str| line.split('\t').map(escape).collect::<Vec<_>>().join("\t");
    text.lines().map(line).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_steer_the_terminal_or_forge_a_line() {
        assert_eq!(escape("é\u{1b}[2J\nok\u{202e}"), r"é\u{1b}[2J\nok\u{202e}");
        assert_eq!(escape_lines("a\tb\r\n\u{7}"), "a\tb\n\\u{7}");
    }
}
