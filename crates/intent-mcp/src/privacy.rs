//! Keeping email addresses from other people.

use linkify::{LinkFinder, LinkKind};
use store::{Database, Rows, Sql};

/// Replaces each email address in `text` with `[email]`.
pub(crate) fn without_emails(text: &str) -> String {
    let mut finder = LinkFinder::new();
    let text = text.replace('＠', "@");
    let spans = finder.kinds(&[LinkKind::Email]).spans(&text);
    spans.map(|span| if span.kind().is_some() { "[email]" } else { span.as_str() }).collect()
}

/// Returns a person's name to show to others, or `None` if their provider gave an email address as
/// the name.
pub(crate) fn public_name(name: Option<&str>) -> Option<String> {
    name.filter(|name| !name.contains('@')).map(|name| format!("{name:.200}"))
}

/// Makes pseudonyms for subjects that are email addresses. It holds a secret key, so that nobody
/// can check a guessed address against a pseudonym.
#[derive(Clone)]
pub(crate) struct Pseudonyms(String);

impl Pseudonyms {
    /// Reads the key, which the first call creates.
    pub(crate) async fn load(database: &Database) -> store::Result<Self> {
        let keep = Sql::new("INSERT INTO secrets (name, value) VALUES ('stand-ins', ?)")
            .push("ON CONFLICT (name) DO UPDATE SET value = secrets.value RETURNING value");
        let rows = database.write(keep.bind(&uuid::Uuid::new_v4().to_string())).await?;
        rows.scalar().map(Self)
    }

    /// Returns the subject to show to others: itself, or a pseudonym if it is an email address.
    pub(crate) fn public_subject(&self, subject: &str) -> String {
        if subject.contains('@') {
            format!("person-{:.12}", wire::fingerprint(&(&self.0, subject)))
        } else {
            subject.to_owned()
        }
    }
}
