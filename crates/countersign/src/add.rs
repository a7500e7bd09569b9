//! `countersign add`.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, anyhow, bail, ensure};
use countersign_gateway::{Installation, InstallationFlags, ListedTools, Trial};

use crate::{
    ask_rule::{self, AskFlag},
    definition::{Command, Definition, Http, Target, Template},
    draft::{self, Draft},
    output,
};

const USAGE: &str =
    "give either a URL that starts with `http://` or `https://`, or `--` and a command";

// Values that may be secret are parsed after clap, whose errors would repeat them.
#[derive(clap::Args)]
pub(crate) struct Add {
    /// The server's name, from which its namespace is made
    name: String,
    /// The endpoint of a server over HTTP
    url: Option<String>,
    /// Words that belong nowhere, such as the value of a header that lacks its quotes
    #[arg(hide = true)]
    surplus: Vec<String>,
    /// The program and arguments of a stdio server
    #[arg(last = true)]
    command: Vec<String>,
    /// A header to send to the URL
    #[arg(
        long,
        env = "COUNTERSIGN_ADD_HEADER",
        hide_env_values = true,
        value_name = "NAME: VALUE"
    )]
    header: Vec<String>,
    /// A PEM file of further certificates to trust for the URL
    #[arg(long, env = "COUNTERSIGN_ADD_CA_FILE", value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// An environment variable for the command
    #[arg(long, env = "COUNTERSIGN_ADD_ENV", hide_env_values = true, value_name = "NAME=VALUE")]
    env: Vec<String>,
    /// The command's working directory [default: the current one]
    #[arg(long, env = "COUNTERSIGN_ADD_CWD", value_name = "DIR")]
    cwd: Option<String>,
    /// Run one process for everyone, instead of one for each person
    #[arg(long, env = "COUNTERSIGN_ADD_SHARED")]
    shared: bool,
    #[command(flatten)]
    ask: AskFlag,
    #[command(flatten)]
    installation: InstallationFlags,
}

impl Add {
    pub(crate) async fn run(self) -> anyhow::Result<ExitCode> {
        let installation = Installation::locate(&self.installation)?;
        let mut definition = Definition::new(self.target(installation.config_path())?, Vec::new())?;
        let lines = try_server(&installation, &self.name, &mut definition).await?;

        // The files are read again, since they may have changed while the server started.
        let mut draft = Draft::open(&installation)?;
        let namespace = draft.free_namespace(&self.name)?;
        let mut added = draft.add(&namespace, &definition)?;
        added.notes.push(draft.guard_writes(&namespace, &self.ask)?);
        if installation.reviewed_namespaces().await?.contains(&namespace) {
            added.notes.push(ask_rule::reuse_note(&namespace));
        }
        let advice = draft.save()?;

        lines.iter().try_for_each(output::print)?;
        let (name, path) = (output::escape(&self.name), installation.config_path().display());
        output::print(format!("\nAdded {name} as `{namespace}` to `{path}`."))?;
        if draft::is_reserved(&self.name) {
            output::print(format!("- `{name}` is the name of a part of Countersign"))?;
        }
        for note in &added.notes {
            output::print(format!("- {}", output::escape(note)))?;
        }
        advice.iter().try_for_each(output::print)?;
        Ok(ExitCode::SUCCESS)
    }

    fn target(&self, config_path: &Path) -> anyhow::Result<Target> {
        ensure!(self.surplus.is_empty(), "{USAGE}; put quotes around a value that has spaces");
        match (&self.url, self.command.split_first()) {
            (Some(url), None) => self.http(url).map(Target::Http),
            (None, Some((program, args))) => {
                self.process(program, args, config_path).map(Target::Command)
            }
            _ => bail!(USAGE),
        }
    }

    fn http(&self, url: &str) -> anyhow::Result<Http> {
        ensure!(url.contains("://") || url.starts_with("${"), USAGE);
        ensure!(
            self.env.is_empty() && self.cwd.is_none() && !self.shared,
            "`--env`, `--cwd` and `--shared` work only with a command"
        );
        let headers = pairs(&self.header, ':', "--header 'Name: value'", str::trim)?;
        let ca_file = self.ca_file.as_ref().map(std::path::absolute).transpose()?;
        Ok(Http {
            url: Template::parse_config_syntax(url.trim())?,
            headers,
            ca_file: ca_file.as_deref().map(Template::path).transpose()?,
            takes_oauth: false,
        })
    }

    fn process(
        &self,
        program: &str,
        args: &[String],
        config_path: &Path,
    ) -> anyhow::Result<Command> {
        ensure!(
            self.header.is_empty() && self.ca_file.is_none(),
            "`--header` and `--ca-file` work only with a URL"
        );
        let here = std::env::current_dir()?;
        let cwd = match &self.cwd {
            Some(cwd) => Some(Template::parse_config_syntax(cwd)?.resolved_from(&here)?),
            // By default a server runs beside the configuration, where relative paths would differ.
            None if config_path.parent() != Some(&here) => Some(Template::path(&here)?),
            None => None,
        };
        let is_local = program.contains(std::path::is_separator) && here.join(program).is_file();
        let mut program = Template::parse_config_syntax(program)?;
        if is_local && cwd.is_some() {
            program = program.resolved_from(&here)?;
        }
        let args = args.iter().map(|arg| Template::parse_config_syntax(arg));
        Ok(Command {
            program,
            args: args.collect::<Result<_, _>>()?,
            env: pairs(&self.env, '=', "--env NAME=value", |value| value)?,
            cwd,
            is_shared: self.shared,
        })
    }
}

/// Parses the values of a flag that takes a name and a value, as in `example`.
fn pairs(
    texts: &[String],
    separator: char,
    example: &str,
    clean: fn(&str) -> &str,
) -> anyhow::Result<BTreeMap<String, Template>> {
    let mut pairs = BTreeMap::new();
    for text in texts {
        let pair = text.split_once(separator).map(|(name, value)| (name.trim(), value));
        let pair = pair.filter(|(name, _)| !name.is_empty() && !name.contains(char::is_whitespace));
        let (name, value) =
            pair.with_context(|| format!("give a name and a value, as in `{example}`"))?;
        let earlier = pairs.insert(name.to_owned(), Template::parse_config_syntax(clean(value))?);
        ensure!(earlier.is_none(), "`{}` is given twice; keep one", output::escape(name));
    }
    Ok(pairs)
}

/// Starts or contacts the server, without writing anything. Returns the lines that show its tools.
/// If it asks for OAuth instead, that goes into `definition`.
async fn try_server(
    installation: &Installation,
    name: &str,
    definition: &mut Definition,
) -> anyhow::Result<Vec<String>> {
    let mut draft = Draft::open(installation)?;
    ensure!(
        !definition.points_at(&draft.own_addresses().await?),
        "that address is this gateway's own; give the address of the server to put behind it"
    );
    let namespace = draft.free_namespace(name)?;
    let added = draft.add(&namespace, definition)?;
    ensure!(
        added.missing.is_empty(),
        "put {} in `.env` first, or write `$${{` for a literal `${{`",
        added.missing.join(" and ")
    );
    let variables = draft.into_variables();

    output::print_stderr(match definition.target {
        Target::Http(_) => "Contacting the server...",
        Target::Command(_) => "Starting the server. A first start can take a few minutes...",
    });
    let candidate = installation.candidate_table(&added.text, variables.settings())?;
    let redact = |text: &str| variables.redact(text, definition);
    let trial = candidate.try_upstream(&namespace).await.map_err(|error| {
        let cause = output::escape_lines(&redact(&format!("{error:#}")));
        anyhow!("nothing was added, because the server did not list its tools: {cause}")
    })?;
    let ListedTools { tools, withheld } = match trial {
        Trial::Listed(listed) => listed,
        Trial::NeedsOAuth(way) => {
            let way = match way {
                Ok(way) => format!("- {way}"),
                Err(error) => format!("- nobody can connect yet: {error:#}"),
            };
            let lines = vec![
                "It takes each person's own account, so it gets `oauth = {}`.".to_owned(),
                output::escape(&redact(&way)),
                "- its tools are listed once someone has connected, under Connections in the console".to_owned(),
            ];
            if let Target::Http(http) = &mut definition.target {
                http.takes_oauth = true;
            }
            return Ok(lines);
        }
    };

    let width = tools.iter().map(|(name, _)| name.len()).max().unwrap_or_default();
    let noun = if tools.len() == 1 { "tool" } else { "tools" };
    let mut lines = vec![format!("Found {} {noun}.", tools.len())];
    for (name, summary) in tools {
        let summary = output::escape(&redact(&summary.unwrap_or_default()));
        lines.push(format!("  {name:width$}  {summary}").trim_end().to_owned());
    }
    lines.extend(withheld.iter().map(|why| format!("Withheld: {}", output::escape(&redact(why)))));
    Ok(lines)
}
