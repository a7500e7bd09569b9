use serde_json::json;

use crate::{
    BreakableProxy, FakeModel, ModelReply, Sandbox,
    drupal::{self, FakeDrupal},
    fixture::{Dialect, Fixture},
    slack::FakeSlack,
};

/// Every outside service at once, each behind a proxy that can break.
pub struct Outside {
    pub slack: FakeSlack,
    pub drupal: FakeDrupal,
    pub model: FakeModel,
    pub fixture: Fixture,
    pub proxies: [BreakableProxy; 4],
}

impl Outside {
    /// Gives `sandbox` the settings that turn all five servers on. Drupal knows people by the claim `account`.
    pub async fn start(sandbox: &mut Sandbox) -> Self {
        let (slack, drupal) = (FakeSlack::start().await, FakeDrupal::start().await);
        let model = FakeModel::start([ModelReply::Says("Hello.".into())]).await;
        model.answer("feedback_analysis", |_| {
            ModelReply::json(json!({ "summary": "A remark.", "sentiment": "neutral",
                "key_themes": ["remarks"], "suggested_improvements": [], "confidence": 0.85 }))
        });
        let fixture = Fixture::start(Dialect::Modern).await;
        let proxies = [
            BreakableProxy::start(slack.server.address).await,
            BreakableProxy::start(drupal.server.address).await,
            BreakableProxy::start(model.server.address).await,
            BreakableProxy::start(fixture.server.address).await,
        ];
        let [to_slack, to_drupal, to_model, _] = proxies.each_ref().map(|proxy| proxy.address);
        for (name, value) in slack.settings() {
            sandbox.set(name, &value);
        }
        for (name, value) in [
            ("SLACK_API_URL", &*format!("http://{to_slack}/api")),
            ("DRUPAL_BASE_URL", &format!("http://{to_drupal}")),
            ("DRUPAL_SERVICE_ACCOUNT_KEY", drupal::KEY),
            ("DRUPAL_REALM", "local"),
            ("DRUPAL_ACTING_USER_CLAIM", "account"),
            ("LLM_BASE_URL", &format!("http://{to_model}/v1")),
            ("LLM_MODEL", "able"),
        ] {
            sandbox.set(name, value);
        }
        Self { slack, drupal, model, fixture, proxies }
    }

    /// The fixture as the upstream `test`, with a rule that holds `test_echo`.
    pub fn config(&self) -> String {
        let address = self.proxies[3].address;
        format!(
            "[upstreams.test]\nurl = 'http://{address}/mcp'\n[[rules]]\ntools = 'test_echo'\ndecision = 'ask'\n"
        )
    }
}
