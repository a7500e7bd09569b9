//! Keeping email addresses from other people.

use linkify::{LinkFinder, LinkKind};
use store::{Database, Rows, Sql};

pub(crate) fn without_emails(text: &str) -> String {
    let mut finder = LinkFinder::new();
    let text = text.replace('＠', "@");
    let spans = finder.kinds(&[LinkKind::Email]).spans(&text);
    spans.map(|span| if span.kind().is_some() { "[email]" } else { span.as_str() }).collect()
}

/// Some providers give an address as the name.
pub(crate) fn public_name(name: Option<&str>) -> Option<String> {
    name.filter(|name| !name.contains('@')).map(|name| format!("{name:.200}"))
}

/// Makes stand-ins for subjects that are addresses. Without a key, a guess could be checked against one.
#[derive(Clone)]
pub(crate) struct Pseudonyms(String);

impl Pseudonyms {
    pub(crate) async fn load(database: &Database) -> store::Result<Self> {
        let keep = Sql::new("INSERT INTO secrets (name, value) VALUES ('stand-ins', ?)")
            .push("ON CONFLICT (name) DO UPDATE SET value = secrets.value RETURNING value");
        let rows = database.write(keep.bind(&uuid::Uuid::new_v4().to_string())).await?;
        rows.scalar().map(Self)
    }

    pub(crate) fn public_subject(&self, subject: &str) -> String {
        if subject.contains('@') {
            format!("person-{:.12}", wire::fingerprint(&(&self.0, subject)))
        } else {
            subject.to_owned()
        }
    }
}
