//! Turning one entry of a host's file into a definition.

use std::{collections::BTreeMap, path::Path};

use anyhow::{Context, bail, ensure};
use countersign_gateway::is_reserved_header;
use serde_json::{Map, Value};

use super::{Entry, command_line, variables::Resolver};
use crate::{
    definition::{Command, Definition, Http, Target, Template},
    draft::Variables,
};

const URL_KEYS: [&str; 3] = ["url", "serverUrl", "httpUrl"];

/// Reads an entry's keys. It removes each one that it uses, so that the rest can be reported.
struct Reader<'a> {
    fields: Map<String, Value>,
    resolver: Resolver<'a>,
    is_enabled: bool,
}

impl Entry {
    /// Translates it for a configuration file in `config_directory`. No error repeats a value.
    pub(crate) fn definition(
        &self,
        variables: &Variables,
        config_directory: &Path,
    ) -> anyhow::Result<Definition> {
        let mut fields = self.json.as_object().context("it is not a JSON object")?.clone();
        fields.retain(|_, value| !value.is_null());
        let mut reader =
            Reader { fields, resolver: Resolver::new(self, variables)?, is_enabled: true };

        let (disabled, enabled) = (reader.boolean("disabled")?, reader.boolean("enabled")?);
        if self.is_disabled || disabled == Some(true) || enabled == Some(false) {
            reader.disable("the host has it turned off".to_owned());
        }
        let target = if reader.is_command()? {
            // Hosts start a project's servers in that project.
            let project = self.workspace.as_deref();
            Target::Command(reader.command(project.filter(|path| *path != config_directory))?)
        } else {
            Target::Http(reader.http()?)
        };

        let mut notes: Vec<_> = reader.resolver.notes.into_iter().collect();
        if !reader.fields.is_empty() {
            let keys: Vec<_> = reader.fields.keys().map(|key| format!("`{key}`")).collect();
            notes.push(format!("not carried over: {}", keys.join(", ")));
        }
        Ok(Definition { is_enabled: reader.is_enabled, ..Definition::new(target, notes)? })
    }
}

impl Reader<'_> {
    fn is_command(&mut self) -> anyhow::Result<bool> {
        let has_command = self.fields.contains_key("command");
        let has_url = URL_KEYS.iter().any(|key| self.fields.contains_key(*key));
        let kind = self.text("type")?.unwrap_or_default();
        let is_http = match kind.to_lowercase().replace(['-', '_'], "").as_str() {
            "" | "stdio" | "local" => false,
            "http" | "sse" | "streamablehttp" | "remote" => true,
            _ => bail!("its transport `{kind}` is not supported; use `stdio`, `http` or `sse`"),
        };
        match (has_command, has_url) {
            (false, false) => bail!("it has neither `command` nor `url`"),
            (true, true) => Ok(!is_http),
            _ => Ok(has_command),
        }
    }

    fn http(&mut self) -> anyhow::Result<Http> {
        let key = URL_KEYS.into_iter().find(|key| self.fields.contains_key(*key));
        let url = self.text(key.unwrap_or("url"))?.unwrap_or_default();
        let mut headers = BTreeMap::new();
        for (name, value) in self.pairs("headers")? {
            if is_reserved_header(&name) {
                self.note(format!("not carried over: the header `{name}`, which the gateway sets"));
            } else {
                headers.insert(name, self.resolver.value(&value)?);
            }
        }
        let has_token = headers.keys().any(|name| name.eq_ignore_ascii_case("authorization"));
        let takes_oauth = !has_token && self.takes_oauth();
        Ok(Http { url: self.resolver.value(url.trim())?, headers, ca_file: None, takes_oauth })
    }

    /// Reads `oauth`. Its client is not carried over, since that has the host's redirect URI.
    fn takes_oauth(&mut self) -> bool {
        let settings = self.fields.get("oauth").and_then(Value::as_object);
        let Some(settings) = settings.filter(|all| all.get("enabled") != Some(&false.into()))
        else {
            return false;
        };
        if settings.contains_key("clientId") {
            self.note("not carried over: its OAuth client; `countersign doctor` says if the gateway needs one".to_owned());
        }
        self.fields.shift_remove("oauth");
        true
    }

    fn command(&mut self, project: Option<&Path>) -> anyhow::Result<Command> {
        let mut words = self.command_words()?;
        let assignments = command_line::take_assignments(&mut words);
        words.extend(self.words("args")?);
        let (program, args) = words.split_first().context("its `command` is empty")?;

        let mut env = self.env_file()?;
        for (name, value) in self.pairs("env")?.into_iter().chain(assignments) {
            ensure!(
                !name.is_empty() && !name.contains('='),
                "a name in its `env` is empty or has a `=`"
            );
            env.insert(name, self.resolver.value(&value)?);
        }
        let cwd = match self.text("cwd")?.filter(|cwd| !cwd.is_empty()) {
            Some(cwd) => Some(self.resolver.path(&cwd)?.resolved_from(&self.resolver.directory)?),
            None => match project {
                Some(project) if project.is_dir() => Some(Template::path(project)?),
                Some(project) => {
                    let project = project.display();
                    self.note(format!("its project `{project}` is not here, so it has no `cwd`"));
                    None
                }
                None => None,
            },
        };
        Ok(Command {
            program: self.resolver.path(program)?,
            args: args.iter().map(|arg| self.resolver.argument(arg)).collect::<Result<_, _>>()?,
            env,
            cwd,
            is_shared: false,
        })
    }

    fn command_words(&mut self) -> anyhow::Result<Vec<String>> {
        let command = self.fields.get("command").and_then(Value::as_str).map(str::trim);
        let is_file = |path: &str| {
            let path = self.resolver.path(path);
            path.is_ok_and(|path| self.resolver.directory.join(path.outline()).is_file())
        };
        match command {
            Some(command) if !command_line::has_arguments(command, is_file) => {
                let program = command.trim_matches('"').to_owned();
                self.fields.shift_remove("command");
                Ok(vec![program])
            }
            _ => self.words("command"),
        }
    }

    /// Copies the variables of the entry's `envFile`.
    fn env_file(&mut self) -> anyhow::Result<BTreeMap<String, Template>> {
        let Some(path) = self.text("envFile")? else { return Ok(BTreeMap::new()) };
        let path = self.resolver.path(&path)?;
        let path = path.as_literal().map(|path| self.resolver.directory.join(path));
        match path
            .context("its path has a variable")
            .and_then(|path| read_env_file(&path, self.resolver.variables))
        {
            Ok(values) => {
                self.note("the variables in its `envFile` were copied".to_owned());
                Ok(values)
            }
            Err(error) => {
                self.disable(format!(
                    "not carried over: `envFile` ({error:#}); add its variables to `env`, then \
                     remove `enabled = false`"
                ));
                Ok(BTreeMap::new())
            }
        }
    }

    fn note(&mut self, note: String) {
        self.resolver.notes.insert(note);
    }

    fn disable(&mut self, reason: String) {
        self.is_enabled = false;
        self.note(reason);
    }

    fn text(&mut self, key: &str) -> anyhow::Result<Option<String>> {
        match self.fields.shift_remove(key) {
            None => Ok(None),
            Some(Value::String(text)) => Ok(Some(text)),
            Some(_) => bail!("its `{key}` must be a string"),
        }
    }

    fn boolean(&mut self, key: &str) -> anyhow::Result<Option<bool>> {
        let parse = |value| {
            let parsed = scalar(value).and_then(|text| text.to_lowercase().parse().ok());
            parsed.with_context(|| format!("its `{key}` must be `true` or `false`"))
        };
        self.fields.shift_remove(key).map(parse).transpose()
    }

    /// Reads a list of words, or one string that has them all.
    fn words(&mut self, key: &str) -> anyhow::Result<Vec<String>> {
        let words = match self.fields.shift_remove(key) {
            None => Some(Vec::new()),
            Some(Value::String(line)) => Some(command_line::split(&line)?),
            Some(Value::Array(words)) => words.into_iter().map(scalar).collect(),
            Some(_) => None,
        };
        words.with_context(|| format!("its `{key}` must be a string or a list of strings"))
    }

    /// Reads an object of names and values. A name whose value is `null` is not set.
    fn pairs(&mut self, key: &str) -> anyhow::Result<Vec<(String, String)>> {
        let members = match self.fields.shift_remove(key) {
            None => Map::new(),
            Some(Value::Object(members)) => members,
            Some(Value::Array(list)) if list.is_empty() => Map::new(),
            Some(_) => bail!("its `{key}` must be an object of names and values"),
        };
        let pair = |(name, value)| {
            let value = scalar(value)
                .with_context(|| format!("`{name}` in its `{key}` must be a string"))?;
            Ok((name, value))
        };
        members.into_iter().filter(|(_, value)| !value.is_null()).map(pair).collect()
    }
}

fn read_env_file(path: &Path, variables: &Variables) -> anyhow::Result<BTreeMap<String, Template>> {
    let mut values = service::read_env_file(path, |name| !variables.is_reserved(name))?;
    // A project's `.env` may be the gateway's too, with every other server's secrets.
    if path.canonicalize().ok() == Path::new(service::ENV_FILE).canonicalize().ok() {
        values.retain(|name, _| !variables.is_reserved(name));
    }
    Ok(values.into_iter().map(|(name, value)| (name, Template::literal(&value))).collect())
}

/// Returns a string, a number or a boolean as text.
fn scalar(value: Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}
