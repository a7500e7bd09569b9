//! Writes `docs/tools.md` from the tools' definitions.

use std::fmt::Write;

use serde_json::Value;

pub(crate) fn render(tools: &[Value]) -> String {
    let mut page = "# Tools\n\n\
        <!-- Generated from the code by `just generate`. -->\n\n\
        These are the names at `/mcp`. At `/mcp/<namespace>`, and on a server that runs alone, they have no prefix.\n\
        Each result comes twice, as `structuredContent` and as the same JSON in text. Absent fields are left out.\n"
        .to_owned();
    for tool in tools {
        let (name, hints) = (tool["name"].as_str().unwrap(), &tool["annotations"]);
        let namespace = name.split('_').next().unwrap();
        let effect = match (hints["readOnlyHint"] == true, hints["destructiveHint"] == true) {
            (true, _) => format!("Read-only. Scope: `{namespace}` or `{namespace}:read`."),
            (false, true) => format!("Overwrites data. Scope: `{namespace}`."),
            (false, false) => format!("Adds data. Scope: `{namespace}`."),
        };
        write!(page, "\n## `{name}`\n\n{}\n\n{effect}\n", tool["description"].as_str().unwrap())
            .unwrap();
        for (heading, schema) in [("Argument", "inputSchema"), ("Result", "outputSchema")] {
            write!(page, "\n| {heading} | Type | Meaning |\n|---|---|---|\n").unwrap();
            rows(&mut page, "", &tool[schema]);
        }
    }
    page
}

fn rows(page: &mut String, prefix: &str, object: &Value) {
    for (name, schema) in object["properties"].as_object().into_iter().flatten() {
        let required = object["required"]
            .as_array()
            .is_some_and(|names| names.contains(&name.as_str().into()));
        let (kind, optional) = (kind(schema), if required { "" } else { ", optional" });
        let meaning = schema["description"].as_str().unwrap_or_default();
        writeln!(page, "| `{prefix}{name}` | {kind}{optional} | {meaning} |").unwrap();
        rows(page, &format!("{prefix}{name}."), schema);
        rows(page, &format!("{prefix}{name}[]."), &schema["items"]);
    }
}

fn kind(schema: &Value) -> String {
    if let Some(choices) = schema["enum"].as_array() {
        return choices
            .iter()
            .map(|choice| format!("`{}`", choice.as_str().unwrap()))
            .collect::<Vec<_>>()
            .join(", ");
    }
    let bound =
        ["maxLength", "maximum", "maxItems"].into_iter().find_map(|keyword| schema.get(keyword));
    let bound = bound.map(|bound| format!(" (up to {bound})")).unwrap_or_default();
    match schema["type"].as_str().unwrap() {
        "array" => format!("list{bound} of {}", kind(&schema["items"])),
        other => format!("{other}{bound}"),
    }
}
