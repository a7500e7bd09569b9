//! The rows that a caller has asked for, as queries whose cost follows the page and not the table.

use identity::{Caller, Reach};
use store::{Dialect, Sql};

use super::text::{self, FullText};
use crate::{
    inbox::{in_group_of, sent_by, visible_to},
    item::Item,
};

#[derive(Clone)]
pub(crate) struct Selection {
    caller: Caller,
    conditions: Sql,
    /// A query for SQLite's search index.
    indexed_words: Option<String>,
}

/// The last item of the previous page.
pub(super) struct Place<'a> {
    pub(super) time: i64,
    pub(super) id: &'a str,
}

impl Selection {
    pub(super) fn new(
        caller: &Caller,
        mut conditions: Vec<Sql>,
        query: Option<&str>,
        dialect: Dialect,
    ) -> Self {
        let mut indexed_words = None;
        match query.map(|query| text::full_text(dialect, query)) {
            Some(FullText::Condition(condition)) => conditions.push(condition),
            Some(FullText::IndexQuery(words)) => indexed_words = Some(words),
            None => {}
        }
        let and = |all: Sql, condition| all.push("AND").append(condition);
        let conditions = conditions.into_iter().fold(Sql::default(), and);
        Self { caller: caller.clone(), conditions, indexed_words }
    }

    pub(crate) fn with_id(mut self, id: &str) -> Self {
        self.conditions = self.conditions.push("AND id = ?").bind(id);
        self
    }

    /// For a `WHERE` over all of them.
    pub(crate) fn condition(&self) -> Sql {
        let all = visible_to(&self.caller).append(self.conditions.clone());
        let Some(hits) = self.hits() else { return all };
        all.push("AND id IN (SELECT feedback_id FROM").append(hits).push(")")
    }

    /// Up to `limit` items after `place`, newest first.
    pub(super) fn page(&self, place: Option<&Place>, limit: i64) -> Sql {
        let select = Sql::new("SELECT").push(Item::COLUMNS).push("FROM");
        select.append(match self.hits() {
            Some(hits) => self.page_of_hits(hits, place, limit),
            None => self.page_by_time(place, limit),
        })
    }

    fn page_by_time(&self, place: Option<&Place>, limit: i64) -> Sql {
        let newest = || Sql::new("ORDER BY created_at DESC, id DESC LIMIT ?").bind(limit);
        let after =
            |&Place { time, id }| Sql::new("AND (created_at, id) < (?, ?)").bind(time).bind(id);
        let rest = self.conditions.clone().append(place.map(after).unwrap_or_default());
        if self.caller.reach() != Reach::Organization {
            return Sql::new("feedback WHERE")
                .append(visible_to(&self.caller))
                .append(rest)
                .append(newest());
        }
        // No one index serves "theirs or their group's" in order, so each gives a page of its own.
        let pages = [sent_by(&self.caller), in_group_of(&self.caller)].map(|owned| {
            let page = Sql::new("SELECT id FROM (SELECT id FROM feedback WHERE").append(owned);
            page.append(rest.clone()).append(newest()).push(") AS page")
        });
        Sql::new("feedback WHERE id IN (")
            .append(Sql::join("UNION ALL", pages))
            .push(")")
            .append(newest())
    }

    /// `CROSS JOIN` makes SQLite start from the index.
    fn page_of_hits(&self, hits: Sql, place: Option<&Place>, limit: i64) -> Sql {
        let after = |&Place { time, id }| {
            let key = "(SELECT search_key FROM search_keys WHERE feedback_id = ?)";
            Sql::new("AND hit < coalesce(").push(key).push(", ? << 16)").bind(id).bind(time)
        };
        hits.push("CROSS JOIN feedback ON id = feedback_id WHERE")
            .append(visible_to(&self.caller))
            .append(self.conditions.clone())
            .append(place.map(after).unwrap_or_default())
            .push("ORDER BY hit DESC LIMIT ?")
            .bind(limit)
    }

    /// The owners only narrow the search. What the caller may see is for [`visible_to`] to say.
    fn hits(&self) -> Option<Sql> {
        let caller = &self.caller;
        let owner = |name: &str| Sql::new("|| hex(? || ?) ||").bind(&caller.realm).bind(name);
        let person = Sql::new("|| ' AND owners : (p'").append(owner(&caller.subject));
        let owners = match caller.reach() {
            Reach::Own => person.push("')'"),
            Reach::Organization => person
                .push("' OR g'")
                .append(owner(caller.org.as_deref().unwrap_or_default()))
                .push("')'"),
            Reach::Everyone => Sql::default(),
        };
        let matching =
            Sql::new("(SELECT rowid AS hit FROM search_index WHERE search_index MATCH (?")
                .bind(self.indexed_words.as_ref()?)
                .append(owners);
        Some(matching.push(")) CROSS JOIN search_keys ON search_key = hit"))
    }
}
