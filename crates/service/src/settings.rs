//! Settings from the environment.

use std::{collections::HashMap, ops::RangeInclusive, path::Path};

use anyhow::{Context, bail, ensure};
use secrecy::SecretString;
use url::Url;

use crate::read_text;

/// The setting that tells a server where its gateway is.
pub const GATEWAY_URL: &str = "COUNTERSIGN_GATEWAY_URL";

/// A snapshot of environment variables. Parts take one as a value, so tests never change the
/// process's own. It has no `Debug`, because it holds secrets.
#[derive(Clone, Default)]
pub struct Settings(HashMap<String, String>);

impl Settings {
    pub fn from_env() -> Self {
        std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .collect()
    }

    /// Returns a variable's value as it is, even if it is blank.
    pub fn raw(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// Returns a variable's trimmed value. A blank one counts as unset, since Compose files and
    /// `.env` templates leave them so.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.raw(name).map(str::trim).filter(|value| !value.is_empty())
    }

    /// Sets `name` to `value`, unless it is already set.
    #[must_use]
    pub fn or(self, name: &str, value: &str) -> Self {
        if self.text(name).is_none() { self.with(name, value) } else { self }
    }

    #[must_use]
    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.0.insert(name.to_owned(), value.to_owned());
        self
    }

    /// Returns the value of `name`, or the contents of the file that `<name>_FILE` points to.
    pub fn secret(&self, name: &str) -> anyhow::Result<Option<SecretString>> {
        let file_name = format!("{name}_FILE");
        match (self.text(name), self.text(&file_name)) {
            (Some(_), Some(_)) => bail!("both `{name}` and `{file_name}` are set; keep one"),
            (None, Some(path)) => {
                let text = read_text(Path::new(path)).with_context(|| format!("`{file_name}`"))?;
                ensure!(!text.trim().is_empty(), "`{file_name}` names `{path}`, which is empty");
                Ok(Some(text.trim().into()))
            }
            (value, None) => Ok(value.map(SecretString::from)),
        }
    }

    pub fn number(&self, name: &str, range: RangeInclusive<u32>) -> anyhow::Result<Option<u32>> {
        let Some(text) = self.text(name) else { return Ok(None) };
        match text.parse() {
            Ok(number) if range.contains(&number) => Ok(Some(number)),
            _ => bail!(
                "`{name}` is `{text}`; set it to a whole number from {} to {}",
                range.start(),
                range.end()
            ),
        }
    }

    pub fn url(&self, name: &str) -> anyhow::Result<Option<Url>> {
        self.text(name).map(parse_http_url).transpose().with_context(|| format!("`{name}`"))
    }
}

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for Settings {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

/// Parses the address of an HTTP service. Errors do not repeat it, as it may hold a password.
pub fn parse_http_url(text: &str) -> anyhow::Result<Url> {
    let url = Url::parse(text.trim())
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .context("expected a URL that starts with `http://` or `https://`")?;
    ensure!(
        url.username().is_empty() && url.password().is_none(),
        "the URL holds a user name or password; give credentials in their own setting"
    );
    Ok(url)
}

#[cfg(test)]
mod tests {
    use secrecy::ExposeSecret;

    use super::*;

    #[test]
    fn a_secret_comes_from_its_variable_or_its_file_but_not_both() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "from-file\r\n").unwrap();
        let path = file.path().to_str().unwrap();
        let secret = |pairs: &[(&str, &str)]| {
            let found = pairs.iter().copied().collect::<Settings>().secret("KEY");
            found
                .map(|key| key.map(|key| key.expose_secret().to_owned()))
                .map_err(|e| e.to_string())
        };

        assert_eq!(secret(&[("KEY", " ")]), Ok(None));
        assert_eq!(secret(&[("KEY", "plain")]), Ok(Some("plain".into())));
        assert_eq!(secret(&[("KEY", ""), ("KEY_FILE", path)]), Ok(Some("from-file".into())));
        assert_eq!(
            secret(&[("KEY", "plain"), ("KEY_FILE", path)]),
            Err("both `KEY` and `KEY_FILE` are set; keep one".into())
        );
    }

    #[test]
    fn bad_values_name_the_setting_and_the_fix() {
        let settings = Settings::from_iter([("N", "ten"), ("A", "host:80"), ("B", "http://u:p@h")]);
        assert_eq!(
            settings.number("N", 1..=9).unwrap_err().to_string(),
            "`N` is `ten`; set it to a whole number from 1 to 9"
        );
        assert!(format!("{:#}", settings.url("A").unwrap_err()).starts_with("`A`: expected a URL"));
        assert!(!format!("{:#}", settings.url("B").unwrap_err()).contains("u:p"));
    }
}
