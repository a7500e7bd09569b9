use serde_json::json;
use testkit::{FakeModel, ModelReply, assert_contains, until};

use crate::{TestServer, item, search_texts, send, wait_for_analysis};

fn answer() -> ModelReply {
    ModelReply::json(
        json!({ "summary": "It is\nslow.", "sentiment": "Negative", "key_themes": ["Speed", "speed", " "],
        "suggested_improvements": ["Cache it."], "confidence": "0.9" }),
    )
}

async fn with_model(model: &FakeModel) -> TestServer {
    let url = model.server.url("/v1");
    TestServer::start(&[
        ("LLM_BASE_URL", &url),
        ("LLM_MODEL", "m1"),
        ("FEEDBACK_ANALYSIS_ATTEMPTS", "2"),
    ])
    .await
}

#[tokio::test]
async fn the_model_gets_the_text_but_not_who_sent_it() {
    let model = FakeModel::start([answer()]).await;
    let server = with_model(&model).await;
    let client = server.client(json!({ "org": "acme", "email": "u1@example.org" }));
    let id =
        send(&client, json!({ "feedback": "Search drags {{here}}.", "context": "Big index." }))
            .await;

    let mut analysis = wait_for_analysis(&client, &id).await["analysis"].take();
    analysis.as_object_mut().unwrap().remove("analysed_at").unwrap();
    assert_eq!(
        analysis,
        json!({ "summary": "It is slow.", "sentiment": "negative", "key_themes": ["speed"],
        "suggested_improvements": ["Cache it."], "confidence": 0.9, "category": "other", "partial": false, "analyser": "m1" })
    );
    let request = &model.requests()[0].1;
    assert_eq!(
        request["messages"][1]["content"],
        "Context: Big index.\nFeedback: Search drags {{here}}."
    );
    assert!(!request.to_string().contains("acme") && !request.to_string().contains("example.org"));
}

#[tokio::test]
async fn a_long_text_reaches_the_model_shortened_and_the_analysis_says_so() {
    let model = FakeModel::start([answer()]).await;
    let server = with_model(&model).await;
    let (client, text) = (server.client(json!({})), format!("Start{}End", "語".repeat(9000)));
    let item = wait_for_analysis(&client, &send(&client, json!({ "feedback": text })).await).await;
    assert_eq!((&item["feedback"], &item["analysis"]["partial"]), (&json!(text), &json!(true)));
    let prompt = model.requests()[0].1["messages"][1]["content"].as_str().unwrap().to_owned();
    assert!(
        prompt.len() < 6100 && prompt.starts_with("Feedback: Start") && prompt.ends_with("End")
    );
}

#[tokio::test]
async fn workflowai_gets_its_metadata() {
    let model = FakeModel::start([answer()]).await;
    let server = TestServer::start(&[
        ("WORKFLOWAI_API_URL", &model.server.url("/workflowai")),
        ("WORKFLOWAI_API_KEY", "k"),
    ])
    .await;
    let client = server
        .client(json!({ "org": "acme", "email": "u1@example.org" }))
        .with_header("user-agent", "host/1");
    let item =
        wait_for_analysis(&client, &send(&client, json!({ "feedback": "Slow." })).await).await;
    assert_eq!(item["analysis"]["analyser"], "gpt-4o-mini-latest");
    assert_eq!(
        model.requests()[0].1["metadata"],
        json!({ "agent_id": "mcp-feedback-processing-agent",
        "organization_name": "acme", "user_email": "u1@example.org", "mcp_client_user_agent": "host/1" })
    );
}

#[tokio::test]
async fn sending_never_waits_for_the_model_and_a_restart_resumes_the_work() {
    let model = FakeModel::start([ModelReply::Hangs, answer()]).await;
    let mut server = with_model(&model).await;
    let id = send(&server.client(json!({})), json!({ "feedback": "Slow." })).await;
    until("the model is asked", async || model.requests().len() == 1).await;
    assert_eq!(item(&server.client(json!({})), &id).await["analysis_status"], "pending");
    server.restart().await;
    assert_eq!(
        wait_for_analysis(&server.client(json!({})), &id).await["analysis_status"],
        "completed"
    );
}

#[tokio::test]
async fn faults_are_retried_then_visible_and_can_be_queued_again() {
    let outage = || ModelReply::status(503, json!({ "error": { "message": "internal detail" } }));
    let model = FakeModel::start([outage(), answer(), outage()]).await;
    let server = with_model(&model).await;
    let client = server.client(json!({}));
    assert_eq!(
        wait_for_analysis(&client, &send(&client, json!({ "feedback": "One." })).await).await["analysis_status"],
        "completed"
    );

    let id = send(&client, json!({ "feedback": "Two." })).await;
    assert_eq!(
        wait_for_analysis(&client, &id).await["analysis_error"],
        "The model server is busy or failing (HTTP 503). Its own log may say why."
    );
    assert_eq!(search_texts(&client, json!({ "analysis_status": "failed" })).await, ["Two."]);
    assert_eq!(model.requests().len(), 4);

    model.script([answer()]);
    assert_eq!(client.call("reanalyse_feedback", json!({})).await.structured()["queued"], 1);
    let item = wait_for_analysis(&client, &id).await;
    assert_eq!((&item["analysis_status"], item.get("analysis_error")), (&json!("completed"), None));
}

#[tokio::test]
async fn old_items_can_be_given_to_a_new_model_and_keep_their_analysis_if_it_fails() {
    let mut server = TestServer::start(&[]).await;
    let id = send(&server.client(json!({})), json!({ "feedback": "It timed out." })).await;
    wait_for_analysis(&server.client(json!({})), &id).await;
    assert_eq!(
        server.client(json!({})).call("reanalyse_feedback", json!({})).await.structured()["queued"],
        0
    );

    let model = FakeModel::start([ModelReply::status(401, json!({})), answer()]).await;
    server.sandbox.set("OLLAMA_HOST", &model.server.address.to_string());
    server.sandbox.set("FEEDBACK_LLM_MODEL", "m2");
    server.restart().await;
    let client = server.client(json!({}));
    client.call("reanalyse_feedback", json!({ "id": id })).await.result();
    let item = wait_for_analysis(&client, &id).await;
    assert_contains(item["analysis_error"].as_str().unwrap(), "refused the key");
    assert_eq!(item["analysis"]["analyser"], "built-in");

    client.call("reanalyse_feedback", json!({})).await.result();
    assert_eq!(wait_for_analysis(&client, &id).await["analysis"]["analyser"], "m2");
    let themes =
        client.call("get_feedback_summary", json!({})).await.structured()["by_theme"].take();
    assert_eq!(themes, json!([{ "name": "speed", "count": 1 }]));
}
