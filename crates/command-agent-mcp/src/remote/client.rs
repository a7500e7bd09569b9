//! One connection to an MCP server, through rmcp.

use std::{
    collections::{BTreeMap, HashMap},
    time::Duration,
};

use rmcp::{
    ClientHandler, Peer, RoleClient, ServiceError,
    model::{
        CallToolRequest, CallToolRequestParams, CancelledNotificationParam, ClientCapabilities,
        ClientConfig, ContentBlock, Implementation, ProgressNotificationParam, ProtocolVersion,
        RequestId, ResourceContents, ServerResult,
    },
    service::{
        ClientLifecycleMode, ClientServiceExt, NotificationContext, PeerRequestOptions,
        RunningService,
    },
    transport::{
        IntoTransport, StreamableHttpClientTransport,
        streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use serde_json::{Map, Value};
use tokio::{
    process::{Child, Command},
    sync::{broadcast, mpsc},
};
use url::Url;

use super::{
    file::Process,
    transport::{self, Http},
};
use crate::catalog::Tool;

/// The only variables that a child process inherits. The rest of our environment holds secrets.
const INHERITED_ENV: [&str; 4] = ["PATH", "HOME", "LANG", "TMPDIR"];
/// How long a process has to answer discovery before it is restarted with the legacy handshake.
/// Some older servers never answer a method that they do not know.
const DISCOVERY_TIMEOUT: Duration = Duration::from_secs(5);

/// A connection to one server. Dropping it ends the server's process, if it has one.
pub(crate) struct Client {
    service: RunningService<RoleClient, ProgressHandler>,
    _process: Option<Child>,
}

/// A server's response to a call. A JSON-RPC error is a result with `is_error` set.
pub(crate) struct ToolResult {
    pub(crate) is_error: bool,
    pub(crate) text: String,
    pub(crate) structured: Option<Value>,
    pub(crate) meta: Map<String, Value>,
}

/// The call was sent, but no response came.
pub(crate) struct NoResponse;

/// Broadcasts the server's progress notifications to the calls in flight.
struct ProgressHandler(broadcast::Sender<ProgressNotificationParam>);

/// Cancels a request when dropped, unless it has been answered.
struct CancelOnDrop {
    peer: Peer<RoleClient>,
    /// The request's id, until it is answered.
    unanswered: Option<RequestId>,
}

impl Client {
    pub(super) async fn over_http(
        url: &Url,
        headers: &BTreeMap<String, String>,
    ) -> anyhow::Result<Self> {
        let headers: HashMap<_, _> = headers.clone().into_iter().collect();
        let http = service::http_client(url).default_headers((&headers).try_into()?);
        let config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
        let transport = StreamableHttpClientTransport::with_client(Http(http.build()?), config);
        Self::start(transport, either_era(), None).await
    }

    pub(super) async fn over_stdio(process: &Process) -> anyhow::Result<Self> {
        let start = async |lifecycle| {
            let mut command = Command::new(&process.command);
            let inherited =
                INHERITED_ENV.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
            command.args(&process.arguments).env_clear().envs(inherited).envs(&process.env);
            let (child, pipes) = transport::spawn(&process.command, &mut command)?;
            Self::start(pipes, lifecycle, Some(child)).await
        };
        match tokio::time::timeout(DISCOVERY_TIMEOUT, start(either_era())).await {
            Ok(Ok(client)) => Ok(client),
            _ => start(ClientLifecycleMode::Initialize).await,
        }
    }

    async fn start<E: std::error::Error + Send + Sync + 'static, A>(
        transport: impl IntoTransport<RoleClient, E, A>,
        lifecycle: ClientLifecycleMode,
        process: Option<Child>,
    ) -> anyhow::Result<Self> {
        let starting = ProgressHandler(broadcast::Sender::new(4096))
            .serve_with_lifecycle(transport, lifecycle);
        Ok(Self { service: Box::pin(starting).await?, _process: process })
    }

    pub(super) fn is_open(&self) -> bool {
        !self.service.is_transport_closed()
    }

    pub(super) async fn tools(&self) -> Result<Vec<Tool>, ServiceError> {
        let read = |tool: rmcp::model::Tool| Tool {
            schema: tool.schema_as_json_value(),
            name: tool.name.into(),
            description: tool.description.unwrap_or_default().into(),
            is_read_only: tool.annotations.and_then(|hints| hints.read_only_hint) == Some(true),
        };
        Ok(self.service.list_all_tools().await?.into_iter().map(read).collect())
    }

    /// Calls a tool, and sends its progress reports to `progress`. Dropping the future cancels the
    /// call.
    pub(super) async fn call(
        &self,
        tool: &str,
        arguments: Map<String, Value>,
        call_id: Option<&str>,
        progress: &mpsc::Sender<String>,
    ) -> Result<ToolResult, NoResponse> {
        let mut reports = self.service.service().0.subscribe();
        let request = CallToolRequest::new(
            CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments),
        );
        let mut options = PeerRequestOptions::no_options();
        if let Some(id) = call_id {
            options.meta.get_or_insert_default().insert(wire::CALL_ID_META.into(), id.into());
        }
        let sent = self
            .service
            .send_cancellable_request(request.into(), options)
            .await
            .map_err(|_| NoResponse)?;
        let token = sent.progress_token.clone();
        let mut guard = CancelOnDrop { peer: sent.peer.clone(), unanswered: Some(sent.id.clone()) };
        let mut answering = std::pin::pin!(sent.await_response());
        let answer = loop {
            tokio::select! {
                biased;
                Ok(report) = reports.recv() => {
                    if report.progress_token == token {
                        let total = report.total.map(|total| format!("/{total}")).unwrap_or_default();
                        let _ = progress.try_send(format!("[{}{total}] {}", report.progress, report.message.unwrap_or_default()));
                    }
                }
                answer = &mut answering => break answer,
            }
        };
        guard.unanswered = None;

        let failed =
            |text: String| ToolResult { is_error: true, text, structured: None, meta: Map::new() };
        match answer {
            Ok(ServerResult::CallToolResult(result)) => {
                let texts = result.content.iter().map(text_of);
                Ok(ToolResult {
                    is_error: result.is_error == Some(true),
                    text: texts.collect::<Vec<_>>().join("\n"),
                    meta: result.meta.unwrap_or_default().0,
                    structured: result.structured_content,
                })
            }
            Ok(_) => Ok(failed("The server asked for more input, which a command cannot give, so it did not finish.".into())),
            Err(ServiceError::McpError(error)) => Ok(ToolResult { meta: markers_in(error.data.as_ref()), ..failed(error.message.into()) }),
            Err(error) => {
                tracing::warn!(tool, "a call got no answer: {}", service::root_cause(&error));
                Err(NoResponse)
            }
        }
    }
}

/// Extracts our markers from a JSON-RPC error's `data`, in the form of a result's `_meta`.
fn markers_in(data: Option<&Value>) -> Map<String, Value> {
    let marker = |key: &str| {
        let value = data?.get(key).or_else(|| data?.get("_meta")?.get(key))?;
        Some((key.to_owned(), value.clone()))
    };
    [wire::OUTCOME_META, wire::APPROVAL_META].into_iter().filter_map(marker).collect()
}

fn text_of(block: &ContentBlock) -> &str {
    match block {
        ContentBlock::Text(block) => &block.text,
        ContentBlock::ResourceLink(link) => &link.uri,
        ContentBlock::Resource(embedded)
            if let ResourceContents::TextResourceContents { text, .. } = &embedded.resource =>
        {
            text
        }
        _ => "[content that is not text]",
    }
}

/// Prefers the modern protocol, and falls back to the legacy handshake.
fn either_era() -> ClientLifecycleMode {
    ClientLifecycleMode::Auto {
        preferred_versions: vec![ProtocolVersion::V_2026_07_28],
        legacy_version: Some(ProtocolVersion::V_2025_11_25),
    }
}

impl ClientHandler for ProgressHandler {
    fn get_info(&self) -> ClientConfig {
        ClientConfig::new(
            ClientCapabilities::default(),
            Implementation::new("command-agent-mcp", env!("CARGO_PKG_VERSION")),
        )
    }

    async fn on_progress(
        &self,
        report: ProgressNotificationParam,
        _: NotificationContext<RoleClient>,
    ) {
        let _ = self.0.send(report);
    }
}

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        if let (Some(id), Ok(runtime)) =
            (self.unanswered.take(), tokio::runtime::Handle::try_current())
        {
            let peer = self.peer.clone();
            runtime.spawn(async move {
                peer.notify_cancelled(CancelledNotificationParam::new(Some(id), None)).await
            });
        }
    }
}
