//! The JSON files in which Claude Desktop, Claude Code, Cursor and VS Code keep their servers.

mod command_line;
mod entry;
mod variables;

use std::path::{Path, PathBuf};

use anyhow::{anyhow, ensure};
use jsonc_parser::ParseOptions;
use serde_json::Value;

/// Where a file may have servers, and where it then has the inputs that they ask for.
const SECTIONS: [(&str, &str); 4] = [
    ("/mcpServers", "/inputs"),
    ("/servers", "/inputs"),
    ("/mcp/servers", "/mcp/inputs"),
    ("/mcp.servers", "/mcp.inputs"),
];

/// JSON with comments and trailing commas. The looser forms would misread text in silence, such as
/// the single backslashes of a Windows path.
const JSONC: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_bare_decimal_point_numbers: false,
    allow_extended_string_escapes: false,
    allow_hexadecimal_numbers: false,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_non_finite_numbers: false,
    allow_single_quoted_strings: false,
    allow_unary_plus_numbers: false,
};

/// One server of a host's file, as it is written there.
pub(crate) struct Entry {
    pub(crate) name: String,
    json: Value,
    /// The project that it belongs to, if it is not for all of a person's projects.
    workspace: Option<PathBuf>,
    /// VS Code's descriptions of the values that it prompts for.
    inputs: Vec<Value>,
    /// Whether its project lists it as disabled.
    is_disabled: bool,
}

/// Reads a file's servers, in order. Fails if it has none.
pub(crate) fn read(path: &Path) -> anyhow::Result<Vec<Entry>> {
    let text = service::read_text(path)?;
    // Claude Code's file also holds shortened prompts, which may end in half an emoji.
    let text = wire::replace_lone_surrogates(&text);
    let root: Value = jsonc_parser::parse_to_serde_value(&text, &JSONC).map_err(|error| {
        let (line, column) = (error.line_display(), error.column_display());
        let cause = error.kind().to_string().to_lowercase();
        anyhow!("`{}`, line {line}, column {column}: not valid JSON: {cause}", path.display())
    })?;

    let workspace = workspace_of(&std::path::absolute(path)?);
    let mut entries = Vec::new();
    for (servers, inputs) in SECTIONS {
        entries.extend(section(root.pointer(servers), root.pointer(inputs), workspace.as_deref()));
    }
    for (directory, project) in members(root.get("projects")) {
        let disabled = elements(project.get("disabledMcpServers"));
        for entry in section(project.get("mcpServers"), None, Some(Path::new(directory))) {
            let is_disabled = disabled.contains(&entry.name.as_str().into());
            entries.push(Entry { is_disabled, ..entry });
        }
    }
    ensure!(
        !entries.is_empty(),
        "`{}` has no servers; expected an object of them under `mcpServers`, `servers` or \
         `mcp.servers`",
        path.display()
    );
    Ok(entries)
}

fn section(
    servers: Option<&Value>,
    inputs: Option<&Value>,
    workspace: Option<&Path>,
) -> Vec<Entry> {
    let entry = |(name, json): (&String, &Value)| Entry {
        name: name.clone(),
        json: json.clone(),
        workspace: workspace.map(Path::to_owned),
        inputs: elements(inputs).to_vec(),
        is_disabled: false,
    };
    members(servers).map(entry).collect()
}

fn members(object: Option<&Value>) -> impl Iterator<Item = (&String, &Value)> {
    object.and_then(Value::as_object).into_iter().flatten()
}

fn elements(array: Option<&Value>) -> &[Value] {
    array.and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// Returns the project that a file belongs to, going by where hosts keep a project's file.
fn workspace_of(file: &Path) -> Option<PathBuf> {
    let directory = file.parent()?.canonicalize().ok()?;
    if file.ends_with(".mcp.json") {
        return Some(directory);
    }
    let project = directory.parent()?;
    let is_for_all_projects = std::env::home_dir().is_some_and(|home| home == project);
    let is_project =
        directory.ends_with(".vscode") || directory.ends_with(".cursor") && !is_for_all_projects;
    is_project.then(|| project.to_owned())
}
