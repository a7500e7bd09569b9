//! The rule that a server's writes need approval, as `init`, `add` and `import` write it.

use toml_edit::{Array, Table, value};

use crate::servers::BUILT_IN;

/// What the operator is told after such a rule is written.
pub(crate) const ADVICE: &str = "A tool writes unless its server marks it read-only, or `reads` in \
    the server's table names it. New and changed tools wait for `countersign review`.";

#[derive(clap::Args)]
pub(crate) struct AskFlag {
    /// Leave out the rule that an added server's writes need approval
    #[arg(long, env = "COUNTERSIGN_NO_ASK")]
    pub(crate) no_ask: bool,
}

pub(crate) fn name_for(namespace: &str) -> String {
    format!("{namespace}-writes")
}

pub(crate) fn for_server(namespace: &str) -> Table {
    rule(&name_for(namespace), &format!("{namespace}_*"), None)
}

/// The rule for every server but the built-in ones.
pub(crate) fn for_added_servers() -> Table {
    let built_in = BUILT_IN.iter().map(|server| format!("{}_*", server.namespace));
    rule("writes", "*", Some(built_in.collect()))
}

fn rule(name: &str, tools: &str, except_tools: Option<Array>) -> Table {
    let mut rule = Table::from_iter([("name", name), ("tools", tools)]);
    rule.extend(except_tools.map(|patterns| ("except_tools", value(patterns))));
    rule.extend([("effect", "writes"), ("decision", "ask")]);
    rule
}

/// What the operator is told of a namespace that another server has had.
pub(crate) fn reuse_note(namespace: &str) -> String {
    format!(
        "`{namespace}` has had a server before, so `countersign review` shows how this one differs, and may hold that"
    )
}
