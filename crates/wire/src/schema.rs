//! As much of JSON Schema as cleaning arguments needs. What it cannot follow allows anything.

use percent_encoding::percent_decode_str;
use serde_json::Value;

/// The most references and union members that are followed for one value, since they can form a cycle.
const MAX_STEPS: usize = 256;

/// How deep values are followed. A schema that refers to itself sets no limit of its own.
const MAX_DEPTH: usize = 64;

static ANYTHING: Value = Value::Null;

/// A schema, with the document that its references point into.
#[derive(Clone, Copy)]
pub(crate) struct Schema<'a> {
    root: &'a Value,
    node: &'a Value,
    /// How deep in the arguments its value is.
    depth: usize,
}

impl<'a> Schema<'a> {
    pub(crate) fn root(root: &'a Value) -> Self {
        Self { root, node: root, depth: 0 }
    }

    pub(crate) fn property(self, name: &str) -> Option<Self> {
        self.child(self.node.get("properties")?.get(name)?)
    }

    /// Checks whether other schemas may give an object more properties than this one lists.
    pub(crate) fn is_composed(self) -> bool {
        ["$ref", "allOf", "anyOf", "oneOf", "then", "else"]
            .iter()
            .any(|key| self.node.get(key).is_some())
    }

    pub(crate) fn requires(self, name: &str) -> bool {
        self.list("required").is_some_and(|names| names.iter().any(|required| required == name))
    }

    /// Returns the schema of every item. A tuple has none, as its `items` describes only the tail.
    pub(crate) fn items(self) -> Option<Self> {
        let items = self.node.get("items").filter(|_| self.node.get("prefixItems").is_none())?;
        self.child(items)
    }

    pub(crate) fn allows_type(self, found: &str) -> bool {
        (found == "null" && self.is_nullable()) || self.choices().any(|choice| choice.fits(found))
    }

    pub(crate) fn allows_empty_string(self) -> bool {
        let is_listed = |values: &Vec<Value>| values.iter().any(|value| value == "");
        self.choices()
            .any(|choice| choice.fits("string") && choice.list("enum").is_none_or(is_listed))
    }

    /// Returns the schema that a value of this type must match, unless it has several to choose from.
    pub(crate) fn only_choice_for(self, found: &str) -> Option<Self> {
        let mut fitting = self.choices().filter(|choice| choice.fits(found));
        fitting.next().filter(|_| fitting.next().is_none())
    }

    /// Lists the schemas that this one stands for, with references and unions resolved.
    fn choices(self) -> impl Iterator<Item = Self> {
        let (mut first, mut rest, mut steps) = (Some(self.node), Vec::new(), 0..MAX_STEPS);
        std::iter::from_fn(move || {
            loop {
                let schema = self.at(first.take().or_else(|| rest.pop())?);
                if steps.next().is_none() {
                    rest.clear();
                    return Some(self.at(&ANYTHING));
                }
                match (schema.referent(), schema.union()) {
                    (Some(referent), _) => first = Some(referent),
                    (None, Some(members)) => rest.extend(members),
                    (None, None) => return Some(schema),
                }
            }
        })
    }

    /// Returns what `$ref` points to, if this schema adds no properties of its own.
    fn referent(self) -> Option<&'a Value> {
        let pointer = self.node.get("$ref")?.as_str()?.strip_prefix('#')?;
        let referent = self.root.pointer(&percent_decode_str(pointer).decode_utf8().ok()?);
        referent.filter(|_| self.node.get("properties").is_none())
    }

    /// Returns the members of a union. Generators also wrap a lone reference in `allOf`.
    fn union(self) -> Option<&'a Vec<Value>> {
        if self.node.get("type").is_some() || self.node.get("properties").is_some() {
            return None;
        }
        let wrapped = || self.list("allOf").filter(|members| members.len() == 1);
        self.list("anyOf").or_else(|| self.list("oneOf")).or_else(wrapped)
    }

    /// Checks this schema's own `type`. One that names no type allows all.
    fn fits(self, found: &str) -> bool {
        let matches =
            |wanted: &Value| wanted == found || (wanted == "integer" && found == "number");
        match self.node.get("type") {
            _ if found == "null" && self.is_nullable() => true,
            Some(Value::Array(types)) => types.iter().any(matches),
            Some(wanted) => matches(wanted),
            None => true,
        }
    }

    fn is_nullable(self) -> bool {
        self.node.get("nullable") == Some(&Value::Bool(true))
    }

    fn list(self, keyword: &str) -> Option<&'a Vec<Value>> {
        self.node.get(keyword)?.as_array()
    }

    fn child(self, node: &'a Value) -> Option<Self> {
        (self.depth < MAX_DEPTH).then_some(Self { node, depth: self.depth + 1, ..self })
    }

    fn at(self, node: &'a Value) -> Self {
        Self { node, ..self }
    }
}
