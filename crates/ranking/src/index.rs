//! The inverted index of a list of tools.

use std::{collections::BTreeMap, ops::Bound};

use regex::regex;
use serde_json::Value;

use crate::terms;

/// The parts of a tool that are indexed: its name, its first sentence, the rest of its description,
/// its arguments and its server.
pub(crate) const FIELDS: usize = 5;
/// The fewest bytes that two terms must share, for one to count as a short form of the other.
const MIN_PREFIX: usize = 4;

/// What is searched of one tool.
#[derive(Clone, Copy)]
pub struct ToolText<'a> {
    pub server: &'a str,
    /// Its name, without the server's.
    pub name: &'a str,
    pub description: &'a str,
    pub input_schema: &'a Value,
}

/// A list of tools, ready to be searched.
#[derive(Default)]
pub struct Index {
    pub(crate) tools: Vec<IndexedTool>,
    postings: BTreeMap<String, Vec<Posting>>,
}

pub(crate) struct IndexedTool {
    pub(crate) name: Vec<String>,
    /// The number of terms in each field.
    pub(crate) lengths: [u16; FIELDS],
}

/// How often one term occurs in each field of one tool.
pub(crate) struct Posting {
    pub(crate) tool: usize,
    pub(crate) counts: [u8; FIELDS],
}

impl Index {
    pub fn new<'a>(tools: impl IntoIterator<Item = ToolText<'a>>) -> Self {
        let mut index = Self::default();
        for tool in tools {
            index.add(tool);
        }
        index
    }

    fn add(&mut self, text: ToolText) {
        let mut sentences = regex!(r"\.\s|[。\n]").splitn(text.description.trim(), 2);
        let (first, rest) = (sentences.next(), sentences.next());
        let fields: [_; FIELDS] = [
            text.name,
            first.unwrap_or_default(),
            rest.unwrap_or_default(),
            &arguments(text.input_schema),
            text.server,
        ]
        .map(terms::in_text);
        let lengths = fields.each_ref().map(|terms| terms.len().try_into().unwrap_or(u16::MAX));

        let mut counts: BTreeMap<String, [u8; FIELDS]> = BTreeMap::new();
        for (field, terms) in fields.into_iter().enumerate() {
            for term in terms {
                if let Some(count) = counts.entry(term).or_default().get_mut(field) {
                    *count = count.saturating_add(1);
                }
            }
        }
        let tool = self.tools.len();
        for (term, counts) in counts {
            self.postings.entry(term).or_default().push(Posting { tool, counts });
        }
        self.tools.push(IndexedTool { name: terms::in_name(text.name), lengths });
    }

    pub(crate) fn postings(&self, term: &str) -> &[Posting] {
        self.postings.get(term).map_or(&[], Vec::as_slice)
    }

    /// Returns the postings of the terms that start with `term`, or that it starts with.
    pub(crate) fn postings_by_prefix<'a>(
        &'a self,
        term: &'a str,
    ) -> impl Iterator<Item = &'a Posting> {
        let longer = self.postings.range::<str, _>((Bound::Excluded(term), Bound::Unbounded));
        let longer = longer
            .take_while(move |(other, _)| term.len() >= MIN_PREFIX && other.starts_with(term))
            .flat_map(|(_, postings)| postings);
        let shorter = (MIN_PREFIX..term.len()).filter_map(|end| term.get(..end));
        longer.chain(shorter.flat_map(|prefix| self.postings(prefix)))
    }
}

/// Returns the names and descriptions of a schema's properties.
fn arguments(schema: &Value) -> String {
    let mut words = Vec::new();
    for (name, property) in
        schema.get("properties").and_then(Value::as_object).into_iter().flatten()
    {
        words.push(name.as_str());
        words.extend(property.get("description").and_then(Value::as_str));
    }
    words.join(" ")
}
