//! Keeping email addresses from other people.

use linkify::{LinkFinder, LinkKind};

pub(crate) fn without_emails(text: &str) -> String {
    let mut finder = LinkFinder::new();
    let spans = finder.kinds(&[LinkKind::Email]).spans(text);
    spans.map(|span| if span.kind().is_some() { "[email]" } else { span.as_str() }).collect()
}

/// Some providers give an address as the name.
pub(crate) fn public_name(name: Option<&str>) -> Option<String> {
    name.filter(|name| !name.contains('@')).map(|name| format!("{name:.200}"))
}

/// The subject, or a steady stand-in for one that is an address.
pub(crate) fn public_subject(subject: &str) -> String {
    if without_emails(subject) == subject {
        subject.to_owned()
    } else {
        format!("person-{:.12}", wire::fingerprint(&subject).trim_start_matches("sha256:"))
    }
}
