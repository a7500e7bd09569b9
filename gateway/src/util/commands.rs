//! Spelling out commands that work as printed, from any directory.

use std::{borrow::Cow, path::Path};

use store::Location;

const PROGRAM: &str = "countersign";

/// How to run `countersign` on one installation's data.
pub struct Commands {
    /// Its name if `PATH` leads to it, or else its path, as under `cargo run`.
    pub program: String,
    data_flag: String,
    /// What else a command needs, as the end of a sentence.
    pub caveat: &'static str,
}

impl Commands {
    pub fn new(location: &Location) -> Self {
        let (data_flag, caveat) = match location {
            Location::Sqlite(dir) if Some(dir) == service::DataDir::platform_default().as_ref() => {
                (String::new(), "")
            }
            Location::Sqlite(dir) => (format!(" --data-dir {}", quote_path(dir)), ""),
            Location::Postgres(_) => (String::new(), ", with the same DATABASE_URL set"),
        };
        Self { program: program(), data_flag, caveat }
    }

    /// Returns the command with these `arguments`, for one that opens the data.
    pub fn with_data(&self, arguments: &str) -> String {
        format!("{} {arguments}{}", self.program, self.data_flag)
    }
}

/// Finds the program beside this one, which may be this one.
fn program() -> String {
    let name = format!("{PROGRAM}{}", std::env::consts::EXE_SUFFIX);
    let beside = std::env::current_exe().and_then(|own| own.with_file_name(name).canonicalize());
    let on_path = which::which(PROGRAM).ok().and_then(|path| path.canonicalize().ok());
    match beside {
        Ok(path) if on_path.as_ref() != Some(&path) => quote_path(&path),
        _ => PROGRAM.to_owned(),
    }
}

/// Quotes a word for a shell.
pub fn quote(word: &str) -> Cow<'_, str> {
    shlex::try_quote(word).unwrap_or(word.into())
}

fn quote_path(path: &Path) -> String {
    quote(&path.to_string_lossy()).into_owned()
}
