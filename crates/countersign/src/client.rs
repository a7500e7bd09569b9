//! `countersign tools` and `countersign call`, for any MCP endpoint.

use std::{process::ExitCode, time::Duration};

use anyhow::{Context, anyhow, bail};
use rmcp::{
    ClientHandler, RoleClient, ServiceError,
    model::{
        CallToolRequestParams, CallToolResult, ClientCapabilities, ClientConfig, Implementation,
        JsonObject, ProgressNotificationParam, ProtocolVersion,
    },
    service::{
        ClientInitializeError, ClientLifecycleMode, ClientServiceExt, NotificationContext,
        RunningService,
    },
    transport::{
        StreamableHttpClientTransport,
        streamable_http_client::{
            AuthRequiredError, InsufficientScopeError, StreamableHttpClientTransportConfig,
            StreamableHttpError,
        },
    },
};
use url::Url;

use crate::output::{self, escape, escape_lines};

pub(crate) const DEFAULT_URL: &str = "http://127.0.0.1:8700/mcp";

#[derive(clap::Args)]
struct Endpoint {
    /// The MCP endpoint
    #[arg(long, env = "COUNTERSIGN_URL", default_value = DEFAULT_URL, value_parser = service::parse_http_url)]
    url: Url,
    /// A bearer token, such as `countersign token` prints
    #[arg(long, env = "COUNTERSIGN_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// Print the whole result as JSON
    #[arg(long, env = "COUNTERSIGN_JSON", value_parser = clap::builder::BoolishValueParser::new())]
    json: bool,
}

#[derive(clap::Args)]
pub(crate) struct Tools {
    #[command(flatten)]
    endpoint: Endpoint,
}

#[derive(clap::Args)]
pub(crate) struct Call {
    /// The tool's name, as `countersign tools` lists it
    tool: String,
    /// Its arguments, as a JSON object; `-` reads them from stdin
    #[arg(value_name = "JSON")]
    arguments: Option<String>,
    #[command(flatten)]
    endpoint: Endpoint,
}

impl Tools {
    pub(crate) async fn run(self) -> anyhow::Result<ExitCode> {
        let client = self.endpoint.connect().await?;
        let tools = client.list_all_tools().await.map_err(|error| self.endpoint.explain(&error))?;
        let _ = client.cancel().await;
        if self.endpoint.json {
            output::print(format!("{:#}", serde_json::json!({ "tools": tools })))?;
            return Ok(ExitCode::SUCCESS);
        }
        if tools.is_empty() {
            output::print_stderr("There are no tools for this caller. Check the token's scopes.");
        }
        let width = tools.iter().map(|tool| tool.name.len()).max().unwrap_or_default().min(64);
        for tool in &tools {
            let description = tool.description.as_deref().unwrap_or_default().lines().next();
            let first_sentence = description.and_then(|line| line.split_inclusive(". ").next());
            output::print(escape(
                format!("{:width$}  {}", tool.name, first_sentence.unwrap_or_default()).trim_end(),
            ))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl Call {
    pub(crate) async fn run(self) -> anyhow::Result<ExitCode> {
        let request =
            CallToolRequestParams::new(self.tool).with_arguments(read_arguments(self.arguments)?);
        let client = self.endpoint.connect().await?;
        // The list tells the client which arguments the server wants repeated in headers.
        let _ = client.list_all_tools().await;
        let result =
            client.call_tool(request).await.map_err(|error| self.endpoint.explain(&error))?;
        let _ = client.cancel().await;

        let failed = result.is_error == Some(true);
        match (self.endpoint.json, failed) {
            (true, _) => output::print(serde_json::to_string_pretty(&result)?)?,
            (false, false) => output::print(escape_lines(&readable(&result)))?,
            (false, true) => bail!(escape_lines(&readable(&result))),
        }
        Ok(output::exit_code(!failed))
    }
}

pub(crate) fn read_arguments(given: Option<String>) -> anyhow::Result<JsonObject> {
    let text = match given {
        None => return Ok(JsonObject::new()),
        Some(dash) if dash == "-" => {
            std::io::read_to_string(std::io::stdin()).context("cannot read stdin")?
        }
        Some(text) => text,
    };
    serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| {
        anyhow!(r#"the arguments are not a JSON object ({error}); write them like '{{"name": "value"}}'"#)
    })
}

fn readable(result: &CallToolResult) -> String {
    if let Some(structured) = &result.structured_content {
        return format!("{structured:#}");
    }
    let blocks = result.content.iter().map(|block| match block.as_text() {
        Some(block) => block.text.as_str(),
        None => "[content that is not text; `--json` shows it]",
    });
    blocks.collect::<Vec<_>>().join("\n")
}

impl Endpoint {
    async fn connect(&self) -> anyhow::Result<RunningService<RoleClient, Terminal>> {
        let mut config = StreamableHttpClientTransportConfig::with_uri(self.url.as_str());
        // People paste the whole header's value.
        let token = self.token.as_deref().map(|token| token.trim().trim_start_matches("Bearer "));
        config.auth_header = token.filter(|token| !token.is_empty()).map(str::to_owned);
        let http = service::http_client(&self.url).read_timeout(Duration::from_mins(5)).build()?;
        let lifecycle = ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::V_2026_07_28],
            legacy_version: Some(ProtocolVersion::V_2025_11_25),
        };
        let transport = StreamableHttpClientTransport::with_client(http, config);
        Box::pin(Terminal.serve_with_lifecycle(transport, lifecycle)).await.map_err(|error| {
            match error.auth_challenge() {
                Some(challenge) => self.refused(challenge),
                None => self.unreachable(cause_of(&error)),
            }
        })
    }

    fn explain(&self, error: &ServiceError) -> anyhow::Error {
        let challenge =
            std::iter::successors(Some(error as &dyn std::error::Error), |&e| e.source()).find_map(
                |cause| {
                    let scope = cause
                        .downcast_ref::<InsufficientScopeError>()
                        .map(|e| &e.www_authenticate_header);
                    scope.or(cause
                        .downcast_ref::<AuthRequiredError>()
                        .map(|e| &e.www_authenticate_header))
                },
            );
        match (challenge, error) {
            (Some(challenge), _) => self.refused(challenge),
            (None, ServiceError::McpError(refusal)) => anyhow!(escape(&refusal.message)),
            (None, _) => self.unreachable(error),
        }
    }

    fn refused(&self, challenge: &str) -> anyhow::Error {
        let reason = challenge
            .split_once("error_description=\"")
            .and_then(|(_, rest)| rest.split('"').next());
        match (reason, &self.token) {
            (Some(reason), _) => anyhow!("{} refused the token: {}", self.url, escape(reason)),
            (None, Some(_)) => {
                anyhow!("{} refused the token (401); pass a valid one with `--token`", self.url)
            }
            (None, None) => anyhow!(
                "{} needs a token; pass `--token`, with one from the `token` command",
                self.url
            ),
        }
    }

    fn unreachable(&self, error: &dyn std::error::Error) -> anyhow::Error {
        let cause = escape(&format!("{:.300}", service::root_cause(error)));
        let hint =
            if self.url.path().contains("mcp") { "" } else { ", which often ends in `/mcp`" };
        anyhow!(
            "cannot use {} ({cause}); check that it runs, or pass another `--url`{hint}",
            self.url
        )
    }
}

/// Returns the underlying error. rmcp wraps a transport's error without making it the `source`.
fn cause_of(error: &ClientInitializeError) -> &dyn std::error::Error {
    let ClientInitializeError::TransportError { error, .. } = error else { return error };
    match error.error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
        Some(StreamableHttpError::Client(cause)) => cause,
        _ => &*error.error,
    }
}

/// The MCP client's handler, which shows progress on stderr.
struct Terminal;

impl ClientHandler for Terminal {
    fn get_info(&self) -> ClientConfig {
        ClientConfig::new(
            ClientCapabilities::default(),
            Implementation::new("countersign", env!("CARGO_PKG_VERSION")),
        )
    }

    async fn on_progress(
        &self,
        report: ProgressNotificationParam,
        _: NotificationContext<RoleClient>,
    ) {
        let total = report.total.map(|total| format!("/{total}")).unwrap_or_default();
        output::print_stderr(format!(
            "[{}{total}] {}",
            report.progress,
            escape(&report.message.unwrap_or_default())
        ));
    }
}
