//! Replacing a text file atomically, while keeping its links, owner, mode and line endings.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::Context;
use tempfile::NamedTempFile;

/// As many symbolic links in a row as Linux follows.
const MAX_LINKS: usize = 40;

/// A file as it was read. It need not exist.
pub(super) struct TextFile {
    /// The path after following symbolic links.
    path: PathBuf,
    text: Option<String>,
    has_crlf: bool,
}

/// What happens to an existing file's permissions. Only its owner can read a new file.
#[derive(Clone, Copy)]
pub(super) enum Permissions {
    Keep,
    OwnerOnly,
}

/// A file's new contents, on disk beside it. They are deleted if this is dropped.
pub(super) struct Staged<'a> {
    file: NamedTempFile,
    path: &'a Path,
}

impl TextFile {
    pub(super) fn read(path: &Path) -> anyhow::Result<Self> {
        let mut path = std::path::absolute(path)?;
        // `canonicalize` would fail on a link to a file that does not exist yet.
        for _ in 0..MAX_LINKS {
            let Ok(target) = fs::read_link(&path) else { break };
            path.pop();
            path.push(target);
        }
        let exists =
            path.try_exists().with_context(|| format!("cannot read `{}`", path.display()))?;
        let text = exists.then(|| service::read_text(&path)).transpose()?;
        let has_crlf = exists && fs::read(&path)?.contains(&b'\r');
        Ok(Self { path, text, has_crlf })
    }

    pub(super) fn text(&self) -> Option<&str> {
        self.text.as_deref()
    }

    pub(super) fn stage(&self, text: &str, permissions: Permissions) -> anyhow::Result<Staged<'_>> {
        let text = if self.has_crlf { &text.replace('\n', "\r\n") } else { text };
        let write = || -> io::Result<_> {
            let mut file = NamedTempFile::new_in(self.path.parent().unwrap_or(&self.path))?;
            file.write_all(text.as_bytes())?;
            if self.text.is_some() {
                copy_access(&fs::metadata(&self.path)?, file.as_file(), permissions)?;
            }
            file.as_file().sync_all()?;
            Ok(file)
        };
        let file = write().with_context(|| format!("cannot write `{}`", self.path.display()))?;
        Ok(Staged { file, path: &self.path })
    }
}

impl Staged<'_> {
    pub(super) fn commit(self) -> anyhow::Result<()> {
        let replaced = self.file.persist(self.path).map_err(|failure| failure.error);
        replaced.map(drop).with_context(|| format!("cannot replace `{}`", self.path.display()))
    }
}

fn copy_access(old: &fs::Metadata, new: &fs::File, permissions: Permissions) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        // After `sudo`, the gateway's user must still own the file. Others may not give files away.
        let _ = fchown(new, Some(old.uid()), Some(old.gid()));
    }
    match permissions {
        Permissions::Keep => new.set_permissions(old.permissions()),
        Permissions::OwnerOnly => Ok(()),
    }
}
