use std::{
    path::{Path, PathBuf},
    process::{ExitStatus, Stdio},
};

use tokio::process::{Child, Command};

use crate::{PATIENCE, Storage, eventually};

/// Where a test's programs run: its own directory and storage, and none of the developer's settings.
pub struct Sandbox {
    pub storage: Storage,
    pub env: Vec<(String, String)>,
}

pub struct Output {
    pub success: bool,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new(env: &[(&str, &str)]) -> Self {
        let mut sandbox = Self { storage: Storage::new(), env: Vec::new() };
        sandbox.set("COUNTERSIGN_DATA_DIR", &sandbox.storage.data_dir().to_string_lossy());
        if let Some(url) = sandbox.storage.database_url.clone() {
            sandbox.set("DATABASE_URL", url.as_str());
        }
        for (name, value) in env {
            sandbox.set(name, value);
        }
        sandbox
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.env.push((name.into(), value.into()));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.storage.directory.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        std::fs::write(self.path(name), contents).unwrap();
        self.path(name)
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn command(&self, program: impl AsRef<Path>, arguments: &[&str]) -> Command {
        let mut command = Command::new(program.as_ref());
        command.args(arguments).current_dir(self.path("")).stdin(Stdio::null()).kill_on_drop(true);
        command
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .env("HOME", self.path(""))
            .envs(self.env.clone());
        command
    }

    /// Runs a program to its end.
    pub async fn run(&self, program: impl AsRef<Path>, arguments: &[&str]) -> Output {
        let output =
            tokio::time::timeout(PATIENCE, self.command(program, arguments).output()).await;
        let output = output.unwrap().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Output {
            success: output.status.success(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    /// Starts a program that keeps running.
    pub fn start(&self, program: impl AsRef<Path>, arguments: &[&str]) -> Process {
        let log = tempfile::NamedTempFile::new().unwrap();
        let file = || std::fs::OpenOptions::new().append(true).open(log.path()).unwrap();
        let child = self.command(program, arguments).stdout(file()).stderr(file()).spawn().unwrap();
        Process { child, log }
    }
}

impl Output {
    /// Stdout, of a run that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert!(self.success, "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    /// Stderr, of a run that must have failed.
    #[track_caller]
    pub fn error(self) -> String {
        assert!(!self.success, "it succeeded: {}", self.stdout);
        self.stderr
    }
}

/// Killed when dropped. A failing test shows its output.
pub struct Process {
    child: Child,
    log: tempfile::NamedTempFile,
}

impl Process {
    /// Stdout and stderr so far.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.log).unwrap()).into_owned()
    }

    /// Waits for `marker` in the output, and gives the word after it.
    pub async fn wait_for(&self, marker: &str) -> String {
        eventually(&format!("the output has `{marker}`"), async || {
            let line = self.log().split_once(marker)?.1.split_once('\n')?.0.to_owned();
            Some(line.split_whitespace().next().unwrap_or_default().to_owned())
        })
        .await
    }

    pub fn id(&self) -> u32 {
        self.child.id().unwrap()
    }

    pub async fn signal(&self, name: &str) {
        let script = format!("kill -{name} {}", self.id());
        assert!(Command::new("sh").args(["-c", &script]).status().await.unwrap().success());
    }

    /// `kill -9`.
    pub async fn kill(&mut self) {
        self.child.kill().await.unwrap();
    }

    /// SIGTERM, and then the exit status.
    pub async fn terminate(&mut self) -> ExitStatus {
        self.signal("TERM").await;
        tokio::time::timeout(PATIENCE, self.child.wait()).await.unwrap().unwrap()
    }
}

impl Drop for Process {
    #[expect(clippy::print_stderr, reason = "the test runner captures it")]
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The process wrote:\n{}", self.log());
        }
    }
}
