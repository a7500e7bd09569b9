//! Finds the site's tags, groups and users by the names that people use.

use crate::{
    content::{Reference, names},
    drupal::{UserClient, terms},
    error::{Error, refuse},
};

const MAX_SUGGESTIONS: usize = 5;

/// Finds tags by name, and suggests others for one that does not exist. A name that is no tag may be
/// a list with commas.
pub(super) async fn tags(site: &UserClient<'_>, typed: &[String]) -> Result<Vec<Reference>, Error> {
    let mut wanted: Vec<_> = typed.iter().map(|name| name.trim()).collect();
    let mut known = terms::tags_named(site, &wanted).await?;
    // Databases differ in what they take to be the same name, so a miss is looked for in the whole list.
    if wanted.iter().any(|name| find(&known, name).is_none()) {
        known.extend_from_slice(&terms::all_tags(site).await?);
        let parts = |name| {
            if find(&known, name).is_some() {
                vec![name]
            } else {
                str::split(name, ',').map(str::trim).collect()
            }
        };
        wanted = wanted.into_iter().flat_map(parts).filter(|name| !name.is_empty()).collect();
    }
    let unknown = wanted.iter().filter(|name| find(&known, name).is_none()).map(|name| {
        match suggest(name, &known).as_slice() {
            [] => format!("There is no tag `{name:.60}`."),
            near => format!("There is no tag `{name:.60}`; did you mean {}?", names(near)),
        }
    });
    let unknown: Vec<_> = unknown.collect();
    if !unknown.is_empty() {
        return refuse(format!(
            "{} Tags cannot be created here; list_tags shows them.",
            unknown.join(" ")
        ));
    }
    Ok(distinct(wanted.iter().filter_map(|name| find(&known, name))))
}

/// Finds groups that the user may post to. One that is `attached` already may stay, whoever
/// coordinates it.
pub(super) async fn groups(
    site: &UserClient<'_>,
    typed: &[String],
    attached: &[Reference],
) -> Result<Vec<Reference>, Error> {
    let groups = terms::groups(site).await?;
    let all: Vec<_> = groups.iter().map(|group| group.reference.clone()).collect();
    let own = groups.into_iter().filter(|group| group.can_post).map(|group| group.reference);
    let allowed: Vec<_> = attached.iter().cloned().chain(own).collect();
    let choices = match distinct(allowed.iter()).as_slice() {
        [] => "You coordinate none.".to_owned(),
        allowed => format!("You can use: {:.1000}.", names(allowed)),
    };
    let resolve = |name: &String| match (find(&allowed, name.trim()), find(&all, name.trim())) {
        (Some(group), _) => Ok(group),
        (None, Some(group)) => refuse(format!(
            "You are not a coordinator of `{}`, so you cannot post to it. {choices}",
            group.name
        )),
        (None, None) => refuse(format!("There is no affinity group `{name:.60}`. {choices}")),
    };
    Ok(distinct(typed.iter().map(resolve).collect::<Result<Vec<_>, _>>()?.into_iter()))
}

/// Finds active users by name.
pub(super) async fn users(
    site: &UserClient<'_>,
    typed: &[String],
) -> Result<Vec<Reference>, Error> {
    let mut users = Vec::new();
    for name in typed {
        let unknown = || {
            Error::Refused(format!(
                "The site has no active user `{name:.60}`. Give `other_authors` as user names."
            ))
        };
        users.push(site.find_user(name.trim()).await?.ok_or_else(unknown)?);
    }
    Ok(distinct(users.iter()))
}

/// Finds an entry by uuid or by name. An exact match wins over one that differs in case.
fn find<'a>(known: &'a [Reference], name: &str) -> Option<&'a Reference> {
    let folded = name.trim_start_matches('#').to_lowercase();
    known
        .iter()
        .find(|entry| entry.name == name || entry.uuid == name)
        .or_else(|| known.iter().find(|entry| entry.name.to_lowercase() == folded))
}

/// Returns the entries whose names are most like `name`.
fn suggest(name: &str, known: &[Reference]) -> Vec<Reference> {
    let letters = |text: &str| {
        text.to_lowercase().chars().filter(|c| c.is_alphanumeric()).take(100).collect::<String>()
    };
    let typed = letters(name);
    let similarity = |entry: &Reference| {
        let other = letters(&entry.name);
        let overlaps =
            typed.len().min(other.len()) > 2 && (other.contains(&typed) || typed.contains(&other));
        strsim::jaro_winkler(&typed, &other) + if overlaps { 0.5 } else { 0.0 }
    };
    let mut scored: Vec<_> = known
        .iter()
        .map(|entry| (similarity(entry), entry))
        .filter(|(score, _)| *score > 0.8)
        .collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    distinct(scored.into_iter().map(|(_, entry)| entry).take(MAX_SUGGESTIONS))
}

fn distinct<'a>(entries: impl Iterator<Item = &'a Reference>) -> Vec<Reference> {
    let mut seen = std::collections::HashSet::new();
    entries.filter(|entry| seen.insert(&entry.uuid)).cloned().collect()
}
