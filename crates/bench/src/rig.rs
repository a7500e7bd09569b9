//! The servers that are measured.

use std::time::Duration;

use anyhow::{Result, ensure};
use sqlx::{AnyConnection, Connection as _};
use url::Url;

use crate::{
    Flags,
    connection::Connection,
    echo,
    issuer::{AUDIENCE, ISSUER, Issuer},
    process::{LOAD_CORE, Launch, MEASURED_CORE, Pid, Process, beside_us},
};

/// Enough for a gateway to write the audit rows of the last calls.
pub(crate) const SETTLE: Duration = Duration::from_millis(200);

pub(crate) struct Rig {
    pub(crate) flags: Flags,
    pub(crate) issuer: Issuer,
    pub(crate) tokens: Vec<String>,
    echo: Process,
    nginx: Process,
}

/// A way to the echo server.
pub(crate) struct Contender {
    pub(crate) name: &'static str,
    pub(crate) url: Url,
    pub(crate) pid: Pid,
    pub(crate) tools: Vec<String>,
}

/// One of our programs.
pub(crate) struct Ours {
    pub(crate) url: Url,
    pub(crate) process: Process,
}

impl Rig {
    pub(crate) async fn start(flags: Flags, issuer: Issuer) -> Result<Self> {
        sqlx::any::install_default_drivers();
        Pid(std::process::id()).pin(LOAD_CORE)?;
        flags.other_pid.iter().try_for_each(|&pid| Pid(pid).pin(MEASURED_CORE))?;
        let echo = Launch {
            program: std::env::current_exe()?,
            arguments: &["--echo"],
            cores: LOAD_CORE,
            address: echo::ADDRESS,
            ..Launch::default()
        };
        let nginx = Launch {
            program: "nginx".into(),
            arguments: &["-p", ".", "-e", "stderr", "-c", "nginx.conf"],
            files: &[("nginx.conf", include_str!("nginx.conf"))],
            // Or glibc hands its large buffers back to the kernel, which costs it page faults.
            settings: &[
                ("MALLOC_TRIM_THRESHOLD_", "268435456"),
                ("MALLOC_MMAP_THRESHOLD_", "16777216"),
            ],
            cores: MEASURED_CORE,
            address: "127.0.0.1:8791",
        };
        let users = 0..1000 / usize::from(flags.shrink);
        let tokens = users.map(|user| issuer.token(user)).collect::<Result<_>>()?;
        Ok(Self { echo: echo.start().await?, nginx: nginx.start().await?, flags, issuer, tokens })
    }

    pub(crate) fn shrunk(&self, count: usize) -> usize {
        count / usize::from(self.flags.shrink)
    }

    pub(crate) fn direct(&self) -> Result<Contender> {
        let (url, pid) = (endpoint(echo::ADDRESS)?, self.echo.pid());
        Ok(Contender { name: "Direct", url, pid, tools: vec!["echo".into()] })
    }

    /// nginx comes first, as the others are compared with it.
    pub(crate) fn proxies(&self, gateway: &Ours) -> Result<Vec<Contender>> {
        let (url, pid) = (endpoint("127.0.0.1:8791")?, self.nginx.pid());
        let nginx = Contender { name: "nginx", url, pid, tools: vec!["echo".into()] };
        let other =
            self.flags.other.clone().zip(self.flags.other_pid).map(|(url, pid)| Contender {
                name: "Other",
                url,
                pid: Pid(pid),
                tools: vec![self.flags.other_tool.clone()],
            });
        let ours = gateway.contender("Countersign", vec!["up0_echo".into()]);
        Ok([nginx, ours].into_iter().chain(other).collect())
    }

    /// The gateway alone, with `upstreams` named `up0` and so on, each with `tools`.
    pub(crate) async fn gateway(&self, port: u16, upstreams: usize, tools: usize) -> Result<Ours> {
        self.gateway_to(&format!("/mcp?tools={tools}"), port, upstreams, "").await
    }

    /// The same with upstreams at `path`, and with `more` at the end of its configuration.
    pub(crate) async fn gateway_to(
        &self,
        path: &str,
        port: u16,
        upstreams: usize,
        more: &str,
    ) -> Result<Ours> {
        let scopes: Vec<_> = (0..upstreams).map(|number| format!("up{number}")).collect();
        let url = format!("http://{}{path}", echo::ADDRESS);
        let table = |name| format!("[upstreams.{name}]\nurl = {url:?}\ntrusted = true\n");
        let tables = scopes.iter().map(table).collect::<Vec<_>>().concat();
        let config = self.config(&scopes) + &tables + more;
        let files = [("countersign.toml", &*config)];
        start(&["countersign-gateway"], port, &files, MEASURED_CORE).await
    }

    /// The gateway with its built-in servers. It may use both cores, as it would for a user.
    pub(crate) async fn all_in_one(&self, port: u16) -> Result<Ours> {
        let config = self.config(&["feedback".into()]);
        let files = [("countersign.toml", &*config)];
        start(&["countersign", "up"], port, &files, &format!("{LOAD_CORE},{MEASURED_CORE}")).await
    }

    fn config(&self, scopes: &[String]) -> String {
        format!(
            "{}[[issuers]]\nissuer = {ISSUER:?}\naudiences = [{AUDIENCE:?}]\njwks_file = \"{}\"\n\
             scopes = {scopes:?}\n",
            include_str!("countersign.toml"),
            self.issuer.jwks_file.display(),
        )
    }
}

async fn start(command: &[&str], port: u16, files: &[(&str, &str)], cores: &str) -> Result<Ours> {
    let (program, subcommand) = command.split_at(1);
    let address = &format!("127.0.0.1:{port}");
    let flags = ["--listen", address, "--data-dir", ".", "--metrics-listen", "0"];
    let (program, arguments) = (beside_us(&program.concat())?, &[subcommand, &flags].concat());
    let process =
        Launch { program, arguments, files, settings: &[], cores, address }.start().await?;
    let url = endpoint(address)?;
    let ready = format!("GET /readyz HTTP/1.1\r\nHost: {address}\r\n\r\n");
    while Connection::open(&url).await?.round_trip(ready.as_bytes()).await?.0.status != 200 {
        tokio::time::sleep(SETTLE).await;
    }
    Ok(Ours { url, process })
}

fn endpoint(address: &str) -> Result<Url> {
    Ok(format!("http://{address}/mcp").parse()?)
}

impl Ours {
    pub(crate) fn contender(&self, name: &'static str, tools: Vec<String>) -> Contender {
        Contender { name, url: self.url.clone(), pid: self.process.pid(), tools }
    }

    pub(crate) async fn database(&self, part: &str) -> Result<AnyConnection> {
        let url = format!("sqlite://{}/{part}.db", self.process.directory().display());
        Ok(AnyConnection::connect(&url).await?)
    }

    pub(crate) async fn count(&self, part: &str, query: &'static str) -> Result<usize> {
        let count: i64 =
            sqlx::query_scalar(query).fetch_one(&mut self.database(part).await?).await?;
        Ok(count.try_into()?)
    }

    /// A figure counts only if every call behind it is in the audit.
    pub(crate) async fn check_audit(&self, calls: usize) -> Result<()> {
        tokio::time::sleep(SETTLE).await;
        let rows = self.count("gateway", "SELECT count(*) FROM audit WHERE outcome = 'ok'").await?;
        ensure!(rows == calls, "{calls} calls left {rows} audit rows");
        Ok(())
    }
}
