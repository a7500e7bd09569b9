//! The reference memory server, whose default file is in its package and so the same for everyone.

use regex::regex;

use super::{Command, Part};

const VARIABLE: &str = "MEMORY_FILE_PATH";

/// Gives each person their own file, unless one is named. Returns a note on where notes are kept.
pub(super) fn keep_notes_private(command: &mut Command) -> Option<String> {
    let package = regex!(r"(@modelcontextprotocol[/\\]|\bmcp-)server-memory($|[@/\\ ])");
    let mut words = [&command.program].into_iter().chain(&command.args);
    if command.is_shared || !words.any(|word| package.is_match(&word.outline())) {
        return None;
    }
    match command.env.get(VARIABLE).filter(|path| !path.parts().is_empty()) {
        Some(path) if path.parts().contains(&Part::PersonDir) => None,
        Some(_) => Some(format!(
            "everyone will share the notes in its `{VARIABLE}`; for private notes, set that to \
             `${{person.dir}}/memory.jsonl`"
        )),
        None => {
            let path = [Part::PersonDir, Part::Text("/memory.jsonl".to_owned())];
            command.env.insert(VARIABLE.to_owned(), path.into_iter().collect());
            Some(format!(
                "`{VARIABLE}` is set to `${{person.dir}}/memory.jsonl`, so that each person's notes \
                 are private"
            ))
        }
    }
}
