//! Printing.

use std::{
    fmt::Display,
    io::{self, Write},
    process::ExitCode,
};

/// Prints a line of data. Unlike `println!`, it does not panic on a closed pipe.
pub(crate) fn print(line: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "{line}")
}

/// Prints a line that is not data.
pub(crate) fn remark(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// `countersign audit | head` is no failure.
pub(crate) fn ignore_closed_pipe(error: anyhow::Error) -> anyhow::Result<ExitCode> {
    match error.downcast_ref::<io::Error>() {
        Some(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(ExitCode::SUCCESS),
        _ => Err(error),
    }
}

pub(crate) fn exit_code(success: bool) -> ExitCode {
    if success { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Others' text on one line, with nothing that a terminal would act on.
pub(crate) fn inert(text: &str) -> String {
    let steers =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars()
        .map(|c| if steers(c) { c.escape_default().to_string() } else { c.into() })
        .collect()
}

/// As [`inert`], but it keeps lines and tabs.
pub(crate) fn inert_lines(text: &str) -> String {
    let line = |line: &str| line.split('\t').map(inert).collect::<Vec<_>>().join("\t");
    text.lines().map(line).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_steer_the_terminal_or_forge_a_line() {
        assert_eq!(inert("é\u{1b}[2J\nok\u{202e}"), r"é\u{1b}[2J\nok\u{202e}");
        assert_eq!(inert_lines("a\tb\r\n\u{7}"), "a\tb\n\\u{7}");
    }
}
