//! OpenTelemetry traces. Only calls are spans, so nothing that is logged can reach a collector.

use std::{collections::HashMap, sync::OnceLock};

use anyhow::Context as _;
use opentelemetry::{
    Context, KeyValue,
    propagation::TextMapPropagator,
    trace::{Span as _, SpanKind, Status, Tracer, TracerProvider},
};
use opentelemetry_sdk::{
    Resource,
    propagation::TraceContextPropagator,
    trace::{SdkTracer, SdkTracerProvider},
};

use crate::Settings;

static TRACING: OnceLock<(SdkTracerProvider, SdkTracer)> = OnceLock::new();

/// Exports spans over OTLP/HTTP, if the standard variables name a collector.
pub fn export_traces(settings: &Settings, service_name: &str) -> anyhow::Result<()> {
    let collector = settings.url("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")?;
    if collector.or(settings.url("OTEL_EXPORTER_OTLP_ENDPOINT")?).is_none() {
        return Ok(());
    }
    let exporter = opentelemetry_otlp::SpanExporter::builder().with_http().build();
    let name = settings.text("OTEL_SERVICE_NAME").unwrap_or(service_name).to_owned();
    let provider = SdkTracerProvider::builder()
        .with_batch_exporter(exporter.context("cannot export traces")?)
        .with_resource(Resource::builder().with_service_name(name).build())
        .build();
    TRACING.get_or_init(|| (provider.clone(), provider.tracer("countersign")));
    Ok(())
}

pub(crate) fn flush() {
    if let Some(Err(error)) = TRACING.get().map(|(provider, _)| provider.shutdown()) {
        tracing::warn!("the last spans were not exported: {error}");
    }
}

/// The OpenTelemetry span of one call. It costs nothing unless traces are exported.
pub struct Span(Option<Box<opentelemetry_sdk::trace::Span>>);

impl Span {
    /// Continues the trace in a W3C `traceparent`, or starts one.
    pub fn start(traceparent: Option<&str>) -> Self {
        Self(TRACING.get().map(|(_, tracer)| {
            let carrier: HashMap<String, String> =
                traceparent.map(|value| ("traceparent".into(), value.into())).into_iter().collect();
            let parent =
                TraceContextPropagator::new().extract_with_context(&Context::new(), &carrier);
            let span = tracer.span_builder("call").with_kind(SpanKind::Server);
            span.start_with_context(tracer, &parent).into()
        }))
    }

    /// Returns the `traceparent` that makes another part's span a child of this one.
    pub fn traceparent(&self) -> Option<String> {
        let own = self.0.as_ref()?.span_context();
        Some(format!("00-{}-{}-{:02x}", own.trace_id(), own.span_id(), own.trace_flags()))
    }

    pub fn finish(
        &mut self,
        method: &str,
        target: Option<&str>,
        outcome: &'static str,
        request_id: &str,
    ) {
        let Some(mut span) = self.0.take() else { return };
        span.update_name(target.map_or(method.to_owned(), |target| format!("{method} {target}")));
        span.set_attributes([
            KeyValue::new("mcp.method.name", method.to_owned()),
            KeyValue::new("countersign.outcome", outcome),
            KeyValue::new("countersign.request_id", request_id.to_owned()),
        ]);
        if !matches!(outcome, "ok" | "input_required") {
            span.set_status(Status::error(outcome));
        }
        span.end();
    }
}
