use std::{collections::BTreeMap, sync::Mutex};

use reqwest::{RequestBuilder, StatusCode, header::HeaderMap};
use url::Url;

use crate::PATIENCE;

/// Keeps cookies, and follows redirects for as long as they stay on 127.0.0.1.
pub struct Browser {
    pub http: reqwest::Client,
    origin: Url,
    cookies: Mutex<BTreeMap<String, String>>,
}

#[derive(Debug)]
pub struct Page {
    pub status: StatusCode,
    /// After a redirect that was not followed, its target.
    pub url: Url,
    pub headers: HeaderMap,
    pub html: String,
}

impl Browser {
    pub fn new(origin: &str) -> Self {
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(PATIENCE);
        let http = http.redirect(reqwest::redirect::Policy::none()).build().unwrap();
        Self { http, origin: origin.parse().unwrap(), cookies: Mutex::default() }
    }

    /// The `Cookie` header.
    pub fn cookies(&self) -> String {
        let cookies = self.cookies.lock().unwrap();
        cookies.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join("; ")
    }

    /// `target` may be relative to the origin.
    pub async fn get(&self, target: &str) -> Page {
        self.send(self.http.get(self.origin.join(target).unwrap())).await
    }

    /// Opens a login link, and presses its button.
    pub async fn sign_in(&self, link: &str) -> Page {
        let page = self.get(link.trim()).await;
        let action = page.url.join(&page.between(r#"method="post" action=""#, "\"")).unwrap();
        let origin = action.origin().ascii_serialization();
        self.send(self.http.post(action).header("origin", origin)).await
    }

    /// Posts `fields` as one of the console's own forms would.
    pub async fn post(&self, target: &str, fields: &[(&str, &str)]) -> Page {
        let csrf = self.csrf().await;
        let fields = [fields, &[("csrf", &csrf)]].concat();
        self.send(self.http.post(self.origin.join(target).unwrap()).form(&fields)).await
    }

    pub async fn csrf(&self) -> String {
        self.get("/console/clients").await.between(r#"name="csrf" value=""#, "\"")
    }

    pub async fn send(&self, mut request: RequestBuilder) -> Page {
        loop {
            let response = request.header("cookie", self.cookies()).send().await.unwrap();
            let (status, headers, mut url) =
                (response.status(), response.headers().clone(), response.url().clone());
            for line in headers.get_all("set-cookie") {
                let (name, value) =
                    line.to_str().unwrap().split(';').next().unwrap().split_once('=').unwrap();
                let mut cookies = self.cookies.lock().unwrap();
                cookies.insert(name.into(), value.into());
                cookies.retain(|_, value| !value.is_empty());
            }
            if let Some(location) = headers.get("location") {
                url = url.join(location.to_str().unwrap()).unwrap();
                if url.host_str() == Some("127.0.0.1") {
                    request = self.http.get(url);
                    continue;
                }
            }
            return Page { status, url, headers, html: response.text().await.unwrap() };
        }
    }
}

impl Page {
    /// The text of a page that must have loaded.
    #[track_caller]
    pub fn ok(&self) -> &str {
        assert!(self.status.is_success(), "{self:?}");
        &self.html
    }

    /// The text of a page that must have this status.
    #[track_caller]
    pub fn refused(&self, status: u16) -> &str {
        assert_eq!(self.status, status, "{self:?}");
        &self.html
    }

    #[track_caller]
    pub fn between(&self, start: &str, end: &str) -> String {
        let (_, rest) =
            self.html.split_once(start).unwrap_or_else(|| panic!("no `{start}` in {self:?}"));
        rest.split_once(end).unwrap().0.to_owned()
    }

    pub fn parameter(&self, name: &str) -> Option<String> {
        self.url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
    }
}
