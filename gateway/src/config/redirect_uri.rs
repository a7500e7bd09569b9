//! OAuth redirect URIs: which can be registered, and how they are matched.

use serde::Deserialize;
use url::Url;

const MAX_BYTES: usize = 2000;
/// Schemes that a browser handles itself, so they cannot be an application's custom scheme.
const BROWSER_SCHEMES: [&str; 12] = [
    "about",
    "blob",
    "data",
    "file",
    "filesystem",
    "ftp",
    "http",
    "javascript",
    "vbscript",
    "view-source",
    "ws",
    "wss",
];

/// A redirect URI that uses HTTPS, HTTP on loopback, or an application's custom scheme.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct RedirectUri {
    /// The original text, which is what is compared.
    text: String,
    url: Url,
}

impl TryFrom<String> for RedirectUri {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let plain = text.len() <= MAX_BYTES
            && text.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
        let acceptable = |url: &Url| {
            (is_local(url) || !BROWSER_SCHEMES.contains(&url.scheme()))
                && url.fragment().is_none()
                && url.username().is_empty()
                && url.password().is_none()
        };
        match Url::parse(&text) {
            Ok(url) if plain && acceptable(&url) => Ok(Self { text, url }),
            _ => Err(format!(
                "`{text:.100}` cannot be a redirect URI; use HTTPS, HTTP to localhost, or an \
                 application's own scheme, without a user name or a fragment"
            )),
        }
    }
}

impl RedirectUri {
    pub(crate) fn as_str(&self) -> &str {
        &self.text
    }

    pub(crate) fn is_local(&self) -> bool {
        is_local(&self.url)
    }

    /// Checks whether a request may use `asked`, given that this URI is registered. The text must
    /// be the same, except for a loopback URI's port: a local program cannot know that in advance.
    pub(crate) fn admits(&self, asked: &Self) -> bool {
        self.text == asked.text
            || (self.is_local()
                && asked.url.host() == self.url.host()
                && asked.without_port() == self.without_port())
    }

    fn without_port(&self) -> String {
        let port = self.url.port().map(|port| format!(":{port}"));
        port.map_or_else(|| self.text.clone(), |port| self.text.replacen(&port, "", 1))
    }

    /// Describes who gets the authorization code, in words that a person can check.
    pub(crate) fn destination(&self) -> String {
        match (self.url.scheme(), self.url.host_str()) {
            _ if self.is_local() => "a program on your computer".to_owned(),
            ("https", Some(host)) => host.to_owned(),
            (scheme, _) => format!("the program that opens {scheme}: links"),
        }
    }

    /// Returns the URI with `parameters` added to its query.
    pub(crate) fn with<'a>(
        &self,
        parameters: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> String {
        let mut url = self.url.clone();
        url.query_pairs_mut().extend_pairs(parameters);
        url.into()
    }
}

fn is_local(url: &Url) -> bool {
    url.scheme() == "http" && service::is_loopback(url)
}

#[cfg(test)]
mod tests {
    use super::RedirectUri;

    fn read(text: &str) -> Option<RedirectUri> {
        text.to_owned().try_into().ok()
    }

    #[test]
    fn only_safe_targets_can_be_registered() {
        for good in [
            "https://a.org/cb?x=1",
            "http://localhost:1/cb",
            "http://[::1]/",
            "cursor://app/cb",
            "org.app:/cb",
        ] {
            assert!(read(good).is_some(), "{good}");
        }
        let bad = "http://a.org/cb http://localhost.a.org/ JavaScript:alert(1) data:text/html,x file:///x \
                   https://a.org/#x https://good.org@a.org/ https://a.org\\@b.org /cb https://а.org/";
        for bad in bad.split(' ').chain(["https://a.org/\nx", " https://a.org/", ""]) {
            assert!(read(bad).is_none(), "{bad}");
        }
    }

    #[test]
    fn matching_is_exact_but_for_the_port_on_loopback() {
        for (registered, asked, admitted) in [
            ("https://a.org/cb", "https://a.org/cb", true),
            ("https://a.org/cb", "https://a.org/cb/", false),
            ("https://a.org/cb", "https://A.org/cb", false),
            ("https://a.org/cb", "https://a.org/cb?x", false),
            ("https://a.org/cb", "https://a.org:8443/cb", false),
            ("http://localhost/cb", "http://localhost:5000/cb", true),
            ("http://[::1]/cb", "http://[::1]:5000/cb", true),
            ("http://localhost/cb", "http://localhost:5000/other", false),
            ("http://localhost/cb", "http://127.0.0.1:5000/cb", false),
            ("http://localhost:4000/cb", "http://localhost:5000/cb", true),
            ("http://127.0.0.1:33418/", "http://127.0.0.1/", true),
            ("http://127.0.0.1:33418/", "http://127.0.0.1:5/x", false),
            ("https://localhost:4000/cb", "https://localhost:5000/cb", false),
        ] {
            assert_eq!(
                read(registered).unwrap().admits(&read(asked).unwrap()),
                admitted,
                "{asked}"
            );
        }
    }
}
