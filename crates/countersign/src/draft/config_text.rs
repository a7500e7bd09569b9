//! Adding tables to the configuration's text, while keeping its comments and layout.

use toml_edit::{DocumentMut, Item, Table, TableLike};

const UPSTREAMS: &str = "upstreams";

/// The configuration's text, and the same text parsed.
pub(super) struct ConfigText {
    text: String,
    document: DocumentMut,
}

impl ConfigText {
    pub(super) fn parse(text: &str) -> anyhow::Result<Self> {
        // The error's own text quotes a line, which may hold a secret.
        let document = text.parse().map_err(|error: toml_edit::TomlError| {
            anyhow::anyhow!("cannot edit the configuration: {}", error.message())
        })?;
        Ok(Self { text: text.to_owned(), document })
    }

    pub(super) fn text(&self) -> &str {
        &self.text
    }

    pub(super) fn upstream(&self, namespace: &str) -> Option<&dyn TableLike> {
        self.document.get(UPSTREAMS)?.get(namespace)?.as_table_like()
    }

    pub(super) fn add(&mut self, namespace: &str, table: Table) -> anyhow::Result<()> {
        let mut document = self.document.clone();
        // TOML does not let a later header extend an inline table.
        match document.get_mut(UPSTREAMS).and_then(Item::as_inline_table_mut) {
            Some(upstreams) => {
                upstreams.insert(namespace, table.into_inline_table().into());
                self.replace(&document.to_string())
            }
            None => self.append(&standalone(namespace, &table)),
        }
    }

    pub(super) fn add_rule(&mut self, rule: Table) -> anyhow::Result<()> {
        let mut document = self.document.clone();
        match document.get_mut("rules").and_then(Item::as_array_mut) {
            Some(rules) => {
                rules.push(rule.into_inline_table());
                self.replace(&document.to_string())
            }
            None => self.append(&format!("[[rules]]\n{rule}")),
        }
    }

    /// Adds a table at the very end. Above a trailing comment such as `# public_url = …`, it would
    /// capture that key once the comment sign is removed.
    fn append(&mut self, table: &str) -> anyhow::Result<()> {
        let gap = match self.text.as_str() {
            text if text.is_empty() || text.ends_with("\n\n") => "",
            text if text.ends_with('\n') => "\n",
            _ => "\n\n",
        };
        self.replace(&[&self.text, gap, table].concat())
    }

    fn replace(&mut self, text: &str) -> anyhow::Result<()> {
        *self = Self::parse(text)?;
        Ok(())
    }
}

/// Writes an upstream's table with its header.
pub(super) fn standalone(namespace: &str, table: &Table) -> String {
    format!("[{UPSTREAMS}.{namespace}]\n{table}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_table(text: &str) -> String {
        let mut config = ConfigText::parse(text).unwrap();
        config.add("new", Table::from_iter([("command", "x")])).unwrap();
        assert!(config.upstream("new").is_some());
        config.text
    }

    #[test]
    fn a_table_goes_after_everything_that_is_there() {
        for text in
            ["# public_url = 'x'", "upstreams.a.url  =  'x' # why", "[upstreams.a]\n[limits]"]
        {
            assert_eq!(with_table(text), format!("{text}\n\n[upstreams.new]\ncommand = \"x\"\n"));
        }
    }

    #[test]
    fn a_rule_joins_the_others_however_they_are_written() {
        for (text, end) in [
            ("[[rules]]\ntools = 'a'\n[limits]\n", "[limits]\n\n[[rules]]\ntools = \"b\"\n"),
            ("rules = [{ tools = 'a' }]\n", "rules = [{ tools = 'a' }, { tools = \"b\" }]\n"),
        ] {
            let mut config = ConfigText::parse(text).unwrap();
            config.add_rule(Table::from_iter([("tools", "b")])).unwrap();
            assert!(config.text.ends_with(end), "{}", config.text);
        }
    }

    #[test]
    fn an_inline_table_of_upstreams_is_extended() {
        let text = with_table("# Mine.\nupstreams = { a = { url = 'x' } } # why\n");
        assert!(text.starts_with("# Mine.\nupstreams = { a = { url = 'x' }"), "{text}");
        assert!(text.ends_with("new = { command = \"x\" } } # why\n"), "{text}");
    }
}
