//! From the names that people use to the site's tags, groups and users.

use crate::{
    content::item::{Reference, names},
    drupal::{Acting, Group},
    editor::{Error, refuse},
};

const SUGGESTIONS: usize = 5;

impl Acting<'_> {
    pub(crate) async fn resolve_tags(&self, typed: &[String]) -> Result<Vec<Reference>, Error> {
        let mut wanted: Vec<_> = typed.iter().map(|name| name.trim()).collect();
        let mut known = self.tags_named(&wanted).await?;
        // Databases differ in what they take to be the same name, so a miss is looked for in the whole list.
        if wanted.iter().any(|name| find(&known, name).is_none()) {
            known.extend_from_slice(&self.all_tags().await?);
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

    /// A group that the item has already may stay, whoever coordinates it.
    pub(crate) async fn resolve_groups(
        &self,
        typed: &[String],
        attached: &[Reference],
    ) -> Result<Vec<Reference>, Error> {
        let groups = self.groups().await?;
        let of = |wanted: fn(&Group) -> bool| {
            groups.iter().filter(move |group| wanted(group)).map(|group| group.reference.clone())
        };
        let (allowed, all): (Vec<_>, Vec<_>) = (
            attached.iter().cloned().chain(of(|group| group.is_theirs)).collect(),
            of(|_| true).collect(),
        );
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

    pub(crate) async fn resolve_users(&self, typed: &[String]) -> Result<Vec<Reference>, Error> {
        let mut users = Vec::new();
        for name in typed {
            let unknown = || {
                Error::Refused(format!(
                    "The site has no active user `{name:.60}`. Give `other_authors` as user names."
                ))
            };
            users.push(self.find_user(name.trim()).await?.ok_or_else(unknown)?);
        }
        Ok(distinct(users.iter()))
    }
}

/// By uuid or by name, in its own case if there is a choice.
fn find<'a>(known: &'a [Reference], name: &str) -> Option<&'a Reference> {
    let folded = name.trim_start_matches('#').to_lowercase();
    known
        .iter()
        .find(|entry| entry.name == name || entry.uuid == name)
        .or_else(|| known.iter().find(|entry| entry.name.to_lowercase() == folded))
}

fn suggest(name: &str, known: &[Reference]) -> Vec<Reference> {
    let letters = |text: &str| {
        text.to_lowercase().chars().filter(|c| c.is_alphanumeric()).take(100).collect::<String>()
    };
    let typed = letters(name);
    let likeness = |entry: &Reference| {
        let other = letters(&entry.name);
        let overlaps =
            typed.len().min(other.len()) > 2 && (other.contains(&typed) || typed.contains(&other));
        strsim::jaro_winkler(&typed, &other) + if overlaps { 0.5 } else { 0.0 }
    };
    let mut scored: Vec<_> = known
        .iter()
        .map(|entry| (likeness(entry), entry))
        .filter(|(score, _)| *score > 0.8)
        .collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    distinct(scored.into_iter().map(|(_, entry)| entry).take(SUGGESTIONS))
}

fn distinct<'a>(entries: impl Iterator<Item = &'a Reference>) -> Vec<Reference> {
    let mut seen = std::collections::HashSet::new();
    entries.filter(|entry| seen.insert(&entry.uuid)).cloned().collect()
}
