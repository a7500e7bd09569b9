//! Choosing the tools to offer the model, and simplifying their schemas.

use ranking::{Index, ToolText};
use serde_json::{Map, Value, json};

use super::tokens;
use crate::{
    catalog::Tool,
    conversation::{Conversation, Role},
};

/// The most tools in one prompt. Small models choose badly among more.
const MAX_OFFERED: usize = 16;
const MAX_DESCRIPTION: usize = 600;
/// The most nodes in a simplified schema, whose references could otherwise expand without end.
const MAX_NODES: usize = 300;

/// Picks the most relevant tools that fit `budget` tokens. They keep the catalog's order, so that
/// successive prompts start alike and hit the model server's cache.
pub(super) fn choose(conversation: &Conversation, tools: &[Tool], mut budget: usize) -> Vec<Value> {
    let offers = tools.iter().map(|tool| {
        json!({
            "name": tool.name,
            "description": format!("{:.MAX_DESCRIPTION$}", tool.description),
            "parameters": simplify(&tool.schema, &tool.schema, &mut { MAX_NODES }),
        })
    });
    let offers = offers
        .enumerate()
        .map(|(place, offer)| (tokens::in_text(&offer.to_string()), place, offer));
    let mut ranked: Vec<_> = relevance(conversation, tools).into_iter().zip(offers).collect();
    // Among equals the small come first, so that more of them fit.
    ranked.sort_by(|(a, (a_cost, ..)), (b, (b_cost, ..))| b.total_cmp(a).then(a_cost.cmp(b_cost)));
    let mut chosen = Vec::new();
    for (_, (cost, place, offer)) in ranked {
        if let Some(left) = budget.checked_sub(cost) {
            budget = left;
            chosen.push((place, offer));
        }
        if chosen.len() == MAX_OFFERED {
            break;
        }
    }
    chosen.sort_by_key(|(place, _)| *place);
    chosen.into_iter().map(|(_, offer)| offer).collect()
}

/// Scores each tool by how well it fits the person's latest messages.
fn relevance(conversation: &Conversation, tools: &[Tool]) -> Vec<f32> {
    let index = Index::new(tools.iter().map(|tool| {
        let (server, name) = tool.name.split_once('_').unwrap_or(("", &tool.name));
        ToolText { server, name, description: &tool.description, input_schema: &tool.schema }
    }));
    let from_user = conversation.messages.iter().rev().filter(|message| message.role == Role::User);
    let recent: Vec<_> = from_user.map(|message| &*message.text).take(3).collect();
    let mut scores = vec![0.0; tools.len()];
    for (text, recency) in recent.iter().zip([1.0, 0.4, 0.2]) {
        for hit in ranking::rank(text, &[&index], |_| true) {
            if let Some(score) = scores.get_mut(hit.tool) {
                *score += recency * hit.score;
            }
        }
    }
    for (score, tool) in scores.iter_mut().zip(tools) {
        let is_named = recent.first().is_some_and(|text| text.contains(&tool.name));
        let was_used = conversation
            .commands
            .iter()
            .rev()
            .take(3)
            .any(|command| command.proposal.tool.name == tool.name);
        *score += 1000.0 * f32::from(is_named) + 2.0 * f32::from(was_used);
    }
    scores
}

/// Reduces a schema to the keywords that every model server passes on. Ollama drops `$ref` and
/// `oneOf`, and refuses `true`. Proposals are still checked against the whole schema.
fn simplify(schema: &Value, root: &Value, nodes_left: &mut usize) -> Value {
    let (Some(keywords), Some(left)) = (schema.as_object(), nodes_left.checked_sub(1)) else {
        return json!({});
    };
    *nodes_left = left;
    let target =
        schema.get("$ref").and_then(|path| root.pointer(path.as_str()?.strip_prefix('#')?));
    let choices = ["anyOf", "oneOf", "allOf"]
        .into_iter()
        .filter_map(|name| schema.get(name)?.as_array())
        .flatten();
    let base = target.or_else(|| {
        choices.into_iter().find(|choice| choice.get("type").is_none_or(|kind| kind != "null"))
    });
    let mut simple = match base.map(|base| simplify(base, root, nodes_left)) {
        Some(Value::Object(inherited)) => inherited,
        _ => Map::new(),
    };
    for (name, value) in keywords {
        let kept = match (name.as_str(), value) {
            ("type", Value::Array(kinds)) => kinds.iter().find(|kind| *kind != "null").cloned(),
            ("type" | "description" | "enum" | "required", _) => Some(value.clone()),
            ("items", _) => Some(simplify(value, root, nodes_left)),
            ("properties", Value::Object(all)) => Some(
                all.iter()
                    .map(|(name, one)| (name.clone(), simplify(one, root, nodes_left)))
                    .collect(),
            ),
            _ => None,
        };
        simple.extend(kept.map(|value| (name.clone(), value)));
    }
    if simple.get("type").is_some_and(|kind| kind == "object") {
        simple.entry("properties").or_insert(json!({}));
    }
    simple.into()
}

/// Builds the schema for a reply that is one call of an offered tool, or none.
pub(crate) fn repair_schema(offered: &[Value]) -> Value {
    let object = |properties: Value| {
        let required: Vec<_> =
            properties.as_object().into_iter().flatten().map(|(name, _)| name).collect();
        json!({ "type": "object", "required": required, "properties": properties, "additionalProperties": false })
    };
    let calls = offered.iter().map(|tool| {
        object(
            json!({ "tool": { "const": tool.get("name") }, "parameters": tool.get("parameters") }),
        )
    });
    let choices: Vec<_> = calls.chain([object(json!({ "tool": { "const": "none" } }))]).collect();
    object(json!({ "command": { "anyOf": choices } }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_schema_is_unfolded_to_what_ollama_keeps() {
        let schema = json!({ "type": "object", "$defs": { "n": { "type": ["null", "integer"], "minimum": 1 } }, "properties": {
            "a": { "anyOf": [{ "type": "null" }, { "$ref": "#/$defs/n" }], "description": "d" }, "b": true } });
        let expected = json!({ "type": "object", "properties": { "a": { "type": "integer", "description": "d" }, "b": {} } });
        assert_eq!(simplify(&schema, &schema, &mut 100), expected);

        let endless = json!({ "properties": { "a": { "$ref": "#" }, "b": { "$ref": "#" } } });
        assert!(simplify(&endless, &endless, &mut 100).to_string().len() < 3000);
    }
}
