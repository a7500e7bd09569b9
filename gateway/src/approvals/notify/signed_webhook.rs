//! Events for `[[webhooks]]`, signed as Standard Webhooks describes.

use aws_lc_rs::hmac;
use axum::http::HeaderName;
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use store::Timestamp;

use super::{
    Event, Undelivered,
    delivery::{Notice, post},
};
use crate::{
    approvals::{Approval, Approvals},
    config::WebhookConfig,
};

pub(super) fn type_of(event: Event) -> String {
    format!("approval.{}", event.name())
}

pub(super) async fn send(
    approvals: &Approvals,
    table: &WebhookConfig,
    notice: &Notice,
    approval: &Approval,
    public_url: &str,
) -> Result<(), Undelivered> {
    let mut data = approval.facts();
    let is_end = !matches!(
        notice.event,
        Event::Pending | Event::Reminder | Event::Approved | Event::Running
    );
    if let Some(data) = data.as_object_mut() {
        let state = if notice.event == Event::Reminder { Event::Pending } else { notice.event };
        data.insert("state".into(), state.name().into());
        data.insert("url".into(), format!("{public_url}{}", approval.path()).into());
        if is_end {
            let receipt = approvals.receipt(approval).await;
            let receipt = receipt.map_err(|cause| {
                Undelivered::Failed(format!("a receipt cannot be signed: {cause:#}"))
            })?;
            data.insert("receipt".into(), receipt.into());
        }
    }
    post_event(table, &notice.id, &type_of(notice.event), notice.created_at, &data).await
}

pub(super) async fn post_event(
    table: &WebhookConfig,
    notice: &str,
    event_type: &str,
    created_at: Timestamp,
    data: &Value,
) -> Result<(), Undelivered> {
    let event = json!({ "type": event_type, "timestamp": created_at.to_jiff(), "data": data });
    let (id, body) = (format!("msg_{notice}"), event.to_string());
    let time = jiff::Timestamp::now().as_second().to_string();
    let signature = signature(&table.secret.0, &id, &time, &body);
    let headers =
        [("webhook-id", id), ("webhook-timestamp", time), ("webhook-signature", signature)];
    let headers = headers
        .into_iter()
        .filter_map(|(name, value)| Some((HeaderName::from_static(name), value.parse().ok()?)));
    let name = format!("the webhook at {}", table.url.0.host_str().unwrap_or_default());
    post(&table.url.0, &name, headers.collect(), body).await
}

fn signature(key: &hmac::Key, id: &str, time: &str, body: &str) -> String {
    let tag = hmac::sign(key, format!("{id}.{time}.{body}").as_bytes());
    format!("v1,{}", BASE64_STANDARD.encode(tag))
}
