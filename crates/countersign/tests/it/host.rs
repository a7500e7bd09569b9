//! An OAuth client, as the tests of signing in use one.

use serde_json::{Value, json};
use testkit::{Browser, Client, Era, Page, Reply, Stack};

pub(crate) const CALLBACK: &str = "https://host.example/callback";
/// The pair from RFC 7636.
const VERIFIER: &str = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk";
const CHALLENGE: &str = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM";

type Fields<'a> = &'a [(&'a str, &'a str)];

pub(crate) struct Host {
    pub(crate) id: String,
    pub(crate) origin: String,
    pub(crate) http: reqwest::Client,
}

impl Host {
    pub(crate) fn named(stack: &Stack, id: &str) -> Self {
        Self { id: id.into(), origin: stack.origin.clone(), http: Browser::new(&stack.origin).http }
    }

    pub(crate) async fn register(stack: &Stack) -> Self {
        let metadata = json!({ "client_name": "A <b>Host", "redirect_uris": [CALLBACK], "token_endpoint_auth_method": "none" });
        Self::named(
            stack,
            registration(stack, &metadata).await.message["client_id"].as_str().unwrap(),
        )
    }

    /// A sound authorization request, with `changes`.
    pub(crate) fn request(&self, changes: Fields) -> String {
        let usual = [
            ("response_type", "code"),
            ("client_id", &self.id),
            ("redirect_uri", CALLBACK),
            ("state", "s 1&"),
            ("code_challenge", CHALLENGE),
            ("code_challenge_method", "S256"),
        ];
        url::Url::parse_with_params(
            &format!("{}/oauth/authorize", self.origin),
            merged(&usual, changes),
        )
        .unwrap()
        .into()
    }

    pub(crate) async fn consent(&self, browser: &Browser, changes: Fields<'_>) -> Page {
        let request = self.request(changes);
        let offers_all = browser.get(&request).await.ok().contains(r#"value="all" checked"#);
        let servers = if offers_all { "all" } else { "" };
        browser.post(&request, &[("decision", "allow"), ("servers", servers)]).await
    }

    pub(crate) async fn redeem(&self, consent: &Page, changes: Fields<'_>) -> Reply {
        let code = consent.parameter("code").unwrap();
        let usual = [
            ("grant_type", "authorization_code"),
            ("code", &code),
            ("code_verifier", VERIFIER),
            ("redirect_uri", CALLBACK),
        ];
        self.post("token", &merged(&usual, changes)).await
    }

    /// The token response of a whole flow.
    pub(crate) async fn connect(&self, browser: &Browser, changes: Fields<'_>) -> Value {
        let reply = self.redeem(&self.consent(browser, changes).await, &[]).await;
        assert_eq!(reply.status, 200, "{reply:?}");
        reply.message
    }

    pub(crate) async fn refresh(&self, tokens: &Value) -> Reply {
        self.post(
            "token",
            &[
                ("grant_type", "refresh_token"),
                ("refresh_token", tokens["refresh_token"].as_str().unwrap()),
            ],
        )
        .await
    }

    pub(crate) async fn post(&self, endpoint: &str, fields: Fields<'_>) -> Reply {
        let own = [("client_id", &*self.id)];
        let fields = merged(&own, fields);
        Reply::of(self.http.post(format!("{}/oauth/{endpoint}", self.origin)).form(&fields)).await
    }

    pub(crate) fn client(&self, tokens: &Value) -> Client {
        Client::new(&format!("{}/mcp", self.origin), tokens["access_token"].as_str(), Era::Modern)
    }
}

pub(crate) async fn registration(stack: &Stack, metadata: &Value) -> Reply {
    Reply::of(Browser::new(&stack.origin).http.post(stack.url("/oauth/register")).json(metadata))
        .await
}

pub(crate) async fn is_let_in(client: &Client) -> bool {
    client.request("tools/list", json!({})).await.status != 401
}

/// An OAuth error's status and code.
pub(crate) fn error_of(reply: &Reply) -> (u16, &str) {
    (reply.status.as_u16(), reply.message["error"].as_str().unwrap_or_default())
}

fn merged<'a>(usual: Fields<'a>, changes: Fields<'a>) -> Vec<(&'a str, &'a str)> {
    let kept = usual.iter().filter(|(name, _)| changes.iter().all(|(changed, _)| changed != name));
    kept.chain(changes).copied().collect()
}
