//! Checks and normalizes the values that need no request to the site.

use std::collections::HashSet;

use crate::{
    content::{ContentType, Field, Link, Value},
    error::{Error, refuse},
};

/// Parses a uuid into the form that Drupal stores. No other text may become part of a URL's path.
pub(crate) fn parse_uuid(text: &str) -> Result<String, Error> {
    let advice = "`uuid` is not a uuid. Take it from get_my_announcements or get_my_events.";
    uuid::Uuid::try_parse(text.trim()).map(|uuid| uuid.to_string()).or_else(|_| refuse(advice))
}

/// Checks and normalizes a field's value. The error is advice for the caller.
pub(super) fn value(content: &ContentType, field: Field, sent: &Value) -> Result<Value, String> {
    Ok(match sent {
        Value::Text(typed) => Value::Text(text(content, field, typed)?),
        Value::List(typed) => {
            let entries = typed.iter().map(|entry| text(content, field, entry));
            let mut entries = entries.collect::<Result<Vec<_>, _>>()?;
            let mut seen = HashSet::new();
            entries.retain(|entry| seen.insert(entry.clone()));
            Value::List(entries)
        }
        Value::Link(link) => Value::Link(Link {
            uri: text(content, field, &link.uri)?,
            title: link.title.as_ref().map(|title| title.trim().to_owned()),
        }),
        other => other.clone(),
    })
}

fn text(content: &ContentType, field: Field, typed: &str) -> Result<String, String> {
    let checked = match (field, content.choices.get(&field)) {
        (_, Some(choices)) => choice(content, field, choices, typed)?,
        (Field::PublishedDate, _) => dates::parse_date(typed)
            .map_err(|why| format!("In `{field}`, `{typed:.60}` {why}."))?
            .to_string(),
        (Field::RegistrationUrl | Field::VirtualMeetingUrl | Field::ExternalLink, _) => {
            web_address(field, typed)?
        }
        (Field::Summary, _) => typed.trim().replace("\r\n", "\n"),
        _ => typed.split_whitespace().collect::<Vec<_>>().join(" "),
    };
    let is_one_line = matches!(field, Field::Contact | Field::Speakers)
        || (field == Field::Summary && !content.has_summary_in_body());
    if is_one_line && checked.chars().count() > 255 {
        return Err(format!("`{field}` is longer than the limit of 255 characters. Shorten it."));
    }
    Some(checked.replace('\0', ""))
        .filter(|text| !text.is_empty())
        .ok_or_else(|| format!("`{field}` is blank. Fill it in."))
}

/// Returns the stored value of the choice that `typed` names, by that value or by its label.
fn choice(
    content: &ContentType,
    field: Field,
    choices: &[String],
    typed: &str,
) -> Result<String, String> {
    let normalize = |text: &str| text.trim().to_lowercase().replace([' ', '-'], "_");
    let label = |choice| {
        content.labels.iter().find(|(_, value)| *value == choice).map_or(choice, |(label, _)| label)
    };
    choices
        .iter()
        .find(|&choice| {
            normalize(choice) == normalize(typed) || normalize(label(choice)) == normalize(typed)
        })
        .cloned()
        .ok_or_else(|| {
            let labels: Vec<_> = choices.iter().map(|choice| &**label(choice)).collect();
            format!(
                "`{typed:.60}` is not a choice for `{field}`. Use one of: {}.",
                labels.join(", ")
            )
        })
}

/// Checks a URL, and adds `https://` if it has no scheme.
fn web_address(field: Field, typed: &str) -> Result<String, String> {
    let typed = typed.trim();
    let whole = if typed.split('/').next().is_some_and(|start| start.contains(':')) {
        typed.to_owned()
    } else {
        format!("https://{typed}")
    };
    let url = service::parse_http_url(&whole)
        .ok()
        .filter(|url| url.host_str().is_some_and(|host| host.contains('.')));
    let url = url.ok_or_else(|| format!("`{typed:.60}` in `{field}` is no web address. Write it like `https://example.org/page`."))?;
    Ok(if whole.bytes().all(|byte| byte.is_ascii_graphic()) && whole.contains("://") {
        whole
    } else {
        url.into()
    })
}
