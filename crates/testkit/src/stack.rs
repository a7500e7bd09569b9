use std::path::PathBuf;

use serde_json::Value;

use crate::{Browser, Client, Era, Output, Process, Sandbox, eventually};

/// `countersign up`, as a user runs it.
pub struct Stack {
    pub process: Process,
    /// Such as `http://127.0.0.1:41234`.
    pub origin: String,
    pub sandbox: Sandbox,
    program: PathBuf,
}

impl Stack {
    pub async fn start(program: &str, sandbox: Sandbox, config: &str) -> Self {
        sandbox.write("countersign.toml", config);
        let process = sandbox.start(program, &["up", "--listen", "127.0.0.1:0"]);
        let origin = origin_of(&process).await;
        Self { process, origin, sandbox, program: program.into() }
    }

    /// Another `up` on the same data, and its origin.
    pub async fn replica(&self) -> (Process, String) {
        let process = self.sandbox.start(&self.program, &["up", "--listen", "127.0.0.1:0"]);
        let origin = origin_of(&process).await;
        (process, origin)
    }

    /// `kill -9`, then a new start, on another port.
    pub async fn crash_and_restart(&mut self) {
        self.process.kill().await;
        (self.process, self.origin) = self.replica().await;
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.origin)
    }

    pub async fn run(&self, arguments: &[&str]) -> Output {
        self.sandbox.run(&self.program, arguments).await
    }

    /// `flags` are those of `countersign token`, separated by spaces.
    pub async fn token(&self, flags: &str) -> String {
        let arguments: Vec<_> = ["token"].into_iter().chain(flags.split(' ')).collect();
        self.run(&arguments).await.ok().trim().to_owned()
    }

    pub async fn client(&self, era: Era, flags: &str) -> Client {
        Client::new(&self.url("/mcp"), Some(&self.token(flags).await), era)
    }

    /// A browser that has signed in by a login link made with `flags`.
    pub async fn browser(&self, flags: &str) -> Browser {
        let arguments: Vec<_> = ["login-link"].into_iter().chain(flags.split(' ')).collect();
        let (browser, link) = (Browser::new(&self.origin), self.run(&arguments).await.ok());
        browser.sign_in(&link).await.ok();
        browser
    }

    /// Rewrites the configuration, and waits until it is in force.
    pub async fn reconfigure(&self, config: &str) {
        let reloads = || self.process.log().matches("the configuration is reloaded").count();
        let before = reloads();
        self.sandbox.write("countersign.toml", config);
        crate::until("it is reloaded", async || reloads() > before).await;
    }

    /// A client of each era, for one person.
    pub async fn clients(&self, flags: &str) -> [Client; 2] {
        let token = self.token(flags).await;
        Era::BOTH.map(|era| Client::new(&self.url("/mcp"), Some(&token), era))
    }

    /// The audit rows that `filters` select, once there are at least `count`.
    pub async fn audit(&self, filters: &[&str], count: usize) -> Vec<Value> {
        eventually("the audit rows are written", async || {
            let lines = self.run(&[&["audit", "--json"], filters].concat()).await.ok();
            let rows: Vec<_> =
                lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
            (rows.len() >= count).then_some(rows)
        })
        .await
    }
}

async fn origin_of(process: &Process) -> String {
    process.wait_for("is listening at").await.trim_end_matches("/mcp").to_owned()
}
