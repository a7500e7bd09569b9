//! `countersign.toml`, with one source file for each table.
//!
//! The doc comments on types that derive `JsonSchema`, and on their fields, are written for
//! operators: `just generate` turns them into `docs/configuration.md`.

mod approvals;
mod audit;
mod changes;
mod claims;
pub(crate) mod condition;
mod credential;
mod enabled;
mod issuer;
mod limits;
mod oauth;
mod policy;
mod redirect_uri;
#[cfg(test)]
mod reference;
mod role;
pub(crate) mod rule;
mod selection;
mod sign_in;
mod source;
mod toolset;
mod upstream;
mod upstream_oauth;
mod values;
mod webhook;

use std::collections::{BTreeMap, BTreeSet};

use approvals::ApprovalsConfig;
pub(crate) use approvals::{PreviewCall, SlackAppConfig, SlackRoute, Wait};
use audit::AuditConfig;
pub(crate) use changes::Restriction;
pub(crate) use issuer::IssuerConfig;
pub(crate) use limits::Limits;
use oauth::OAuthConfig;
pub(crate) use policy::DEFAULT_LABEL;
use policy::PolicyConfig;
pub(crate) use redirect_uri::RedirectUri;
pub(crate) use role::Role;
use rule::{CheckedRule, RuleConfig, RuleDecision};
pub(crate) use selection::{Effect, Pattern, ToolSelection, reaches};
use serde::Deserialize;
use service::Settings;
pub(crate) use sign_in::SignInConfig;
pub(crate) use source::Source;
use toml::Spanned;
pub(crate) use toolset::{ToolsetConfig, ToolsetName};
pub use upstream::{BuiltInServer, is_namespace, is_reserved_header};
pub(crate) use upstream::{Changes, CommandTarget, HttpTarget, Namespace, Target, UpstreamConfig};
pub(crate) use upstream_oauth::{GrantType, UpstreamOAuth};
pub(crate) use values::{List, Origin, checked_table};
pub(crate) use webhook::WebhookConfig;

/// The configuration file that `countersign init` writes.
pub const TEMPLATE: &str = include_str!("template.toml");

/// These are the keys of `countersign.toml`. [The configuration
/// file](commands.md#the-configuration-file) explains variables, relative paths and errors.
#[derive(Debug, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Config {
    /// The origin that clients use, without a path. If it is not set, the listen address is used.
    pub(crate) public_url: Option<Origin>,
    /// Origins that may call the gateway from a browser, in addition to `public_url` and, if that
    /// uses HTTPS, those of Claude and ChatGPT. A request with any other `Origin` gets 403.
    pub(crate) allowed_origins: Vec<Origin>,
    /// The OpenID Connect provider at which people sign in. Without one, they need a [login
    /// link](sign-in.md#login-links).
    #[cfg_attr(test, schemars(with = "Option<sign_in::SignInTable>"))]
    pub(crate) sign_in: Option<SignInConfig>,
    /// The gateway's OAuth authorization server.
    pub(crate) oauth: OAuthConfig,
    /// Identity providers whose access tokens are accepted, besides the gateway's own.
    #[cfg_attr(test, schemars(with = "Vec<issuer::IssuerTable>"))]
    pub(crate) issuers: Vec<Spanned<IssuerConfig>>,
    /// The MCP servers behind the gateway.
    #[cfg_attr(test, schemars(with = "BTreeMap<String, upstream::UpstreamTable>"))]
    pub(crate) upstreams: BTreeMap<Namespace, UpstreamConfig>,
    /// Chosen sets of tools, each at an endpoint of its own.
    #[cfg_attr(test, schemars(with = "BTreeMap<String, ToolsetConfig>"))]
    pub(crate) toolsets: BTreeMap<ToolsetName, Spanned<ToolsetConfig>>,
    /// What happens when no rule matches.
    pub(crate) policy: PolicyConfig,
    /// Rules that allow or deny calls, or require approval for them.
    #[cfg_attr(test, schemars(with = "Vec<rule::RuleConfig>"))]
    pub(crate) rules: Vec<Spanned<CheckedRule>>,
    /// Settings for calls that wait for approval.
    pub(crate) approvals: ApprovalsConfig,
    /// Receivers of signed events.
    #[cfg_attr(test, schemars(with = "Vec<WebhookConfig>"))]
    pub(crate) webhooks: Vec<Spanned<WebhookConfig>>,
    /// Limits on rates, sizes, concurrency and time.
    pub(crate) limits: Limits,
    /// Settings for the audit trail.
    pub(crate) audit: AuditConfig,
    /// The namespaces that are turned off. Their tables are not in `upstreams`.
    #[serde(skip)]
    pub(crate) disabled: BTreeSet<Namespace>,
    /// The tables that have only `enabled`, with its value. They are not in `upstreams` either.
    #[serde(skip)]
    pub(crate) built_in_switches: BTreeMap<String, bool>,
    /// Slack's Web API, if there is an `[approvals.slack]`.
    #[serde(skip)]
    pub(crate) slack_api_url: Option<url::Url>,
    #[serde(skip)]
    pub(crate) source: Source,
    /// The file before its variables are expanded, for comparing two versions.
    #[serde(skip)]
    as_written: toml::Table,
}

impl Config {
    /// Parses and checks a configuration file. `settings` gives the values for `${NAME}`.
    pub(crate) fn parse(source: Source, settings: &Settings) -> anyhow::Result<Self> {
        let as_written = source.table()?;
        let disabled = enabled::disabled(&as_written);
        let built_in_switches = enabled::built_in_switches(&as_written);
        let config: Self = source.deserialize(settings, |name| {
            built_in_switches.contains_key(name) || disabled.contains(&Namespace(name.to_owned()))
        })?;
        let slack_api_url =
            config.approvals.slack.as_ref().map(|_| slack_api::api_url(settings)).transpose()?;
        let config =
            Self { disabled, built_in_switches, slack_api_url, source, as_written, ..config };
        config.cross_check()?;
        Ok(config)
    }

    /// Lists the realms of the sign-in provider and the other issuers.
    pub(crate) fn outside_realms(&self) -> Vec<&str> {
        let issuers = self.issuers.iter().map(|issuer| issuer.get_ref().name());
        let realms = self.sign_in.iter().map(|table| &*table.issuer).chain(issuers);
        let mut seen = BTreeSet::new();
        realms.filter(|realm| seen.insert(*realm)).collect()
    }

    /// Returns a rule's name, or else "line N".
    pub(crate) fn label(&self, rule: &Spanned<CheckedRule>) -> String {
        let line = || format!("line {}", self.source.line(&rule.span()));
        rule.get_ref().0.name.clone().unwrap_or_else(line)
    }

    /// Returns what happens to an upstream's changes, or `None` for one without a table, which is a
    /// built-in server.
    pub(crate) fn changes_of(&self, namespace: &str) -> Option<Changes> {
        let table = self.upstreams.get(&Namespace(namespace.to_owned()))?;
        let covers = |rule: &RuleConfig| reaches(rule.selection(), &rule.prompts, namespace);
        let mut rules = self.rules.iter().map(|rule| &rule.get_ref().0);
        let mut selections = self.toolsets.values().map(|toolset| toolset.get_ref().selection());
        let is_restricted = self.policy.default != RuleDecision::Allow
            || rules.any(|rule| rule.restricts() && covers(rule))
            || selections.any(|tools| !tools.effects.is_empty() && tools.may_cover(namespace));
        table.changes.or(Some(if is_restricted { Changes::Hold } else { Changes::Report }))
    }

    /// Lists the ask and deny rules that are in force, and the default if it is one of those.
    pub(crate) fn restrictions(&self) -> Vec<Restriction> {
        let written = self.as_written.get("rules").and_then(toml::Value::as_array);
        let rules = self.rules.iter().zip(written.into_iter().flatten());
        let rules = rules
            .filter(|(rule, _)| rule.get_ref().0.restricts())
            .map(|(rule, written)| Restriction::new(self.label(rule), written));
        let default = Some(self.policy.default).filter(|default| *default != RuleDecision::Allow);
        rules
            .chain(default.map(|default| Restriction::new(DEFAULT_LABEL.into(), &default)))
            .collect()
    }

    /// Returns the labels of the `earlier` rules that this configuration has removed or changed.
    pub(crate) fn ended(&self, earlier: Vec<Restriction>) -> Vec<String> {
        changes::ended(&self.restrictions(), earlier)
    }

    /// Checks whether any setting of `old` is missing here, as it would be from a half-written file.
    pub(crate) fn lacks_settings_of(&self, old: &Self) -> bool {
        changes::lacks_keys(&self.as_written, &old.as_written)
    }

    /// Checks that each table with only `enabled` names one of the `built_in` servers, and that no
    /// toolset does.
    pub(crate) fn check_built_in_names(&self, built_in: &[&str]) -> anyhow::Result<()> {
        self.check_toolset_names(|name| built_in.contains(&name))?;
        let is_unknown = |&(name, &enabled): &(&String, &bool)| {
            // A gateway without built-in servers may share its file with one that has them.
            !built_in.contains(&name.as_str()) && (enabled || !built_in.is_empty())
        };
        let Some((name, _)) = self.built_in_switches.iter().find(is_unknown) else { return Ok(()) };
        let hint = crate::util::did_you_mean(name, built_in.iter().copied());
        anyhow::bail!(
            "`[upstreams.{name}]` has no `url` or `command`, and no built-in server has that name{hint}"
        )
    }

    fn check_toolset_names(&self, is_server: impl Fn(&str) -> bool) -> anyhow::Result<()> {
        match self.toolsets.iter().find(|(ToolsetName(name), _)| is_server(name)) {
            Some((ToolsetName(name), table)) => {
                let advice = format!(
                    "`/mcp/{name}` is the endpoint of the server `{name}`; rename the toolset"
                );
                Err(self.source.error(&table.span(), advice))
            }
            None => Ok(()),
        }
    }

    fn check_notices(&self) -> anyhow::Result<()> {
        match (
            &self.approvals.slack,
            self.rules.iter().find(|rule| rule.get_ref().0.slack.is_some()),
        ) {
            (Some(app), _) => app.check()?,
            (None, Some(rule)) => {
                let advice = "`slack` needs the app's tokens, in `[approvals.slack]`";
                return Err(self.source.error(&rule.span(), advice));
            }
            (None, None) => {}
        }
        let mut urls = BTreeSet::new();
        for webhook in &self.webhooks {
            webhook.get_ref().check().map_err(|error| self.source.error(&webhook.span(), error))?;
            if !urls.insert(&webhook.get_ref().url.0) {
                let advice = "two webhooks have this `url`; keep one, with the `events` of both";
                return Err(self.source.error(&webhook.span(), advice));
            }
        }
        Ok(())
    }

    /// Makes the checks that involve more than one table.
    fn cross_check(&self) -> anyhow::Result<()> {
        if let Some(name) = &self.oauth.advertise
            && self.issuers.iter().all(|issuer| issuer.get_ref().name() != name.get_ref())
        {
            let advice = "`advertise` must be the `issuer` of one of the `[[issuers]]`";
            return Err(self.source.error(&name.span(), advice));
        }
        let callback = self.upstreams.get(&Namespace("callback".into()));
        anyhow::ensure!(
            callback.is_none_or(|upstream| !upstream.target.needs_connections()),
            "`[upstreams.callback]` has `oauth`, and its page would be the redirect URI; rename it"
        );
        let realms = self.outside_realms();
        for rule in &self.rules {
            let checked = rule.get_ref().check_roles(&realms);
            checked.map_err(|error| self.source.error(&rule.span(), error))?;
        }
        self.check_notices()?;
        self.check_toolset_names(|name| {
            self.upstreams.keys().chain(&self.disabled).any(|namespace| namespace.0 == name)
        })?;
        let mut ids = BTreeSet::new();
        match self.oauth.clients.iter().find(|client| !ids.insert(client.client_id.get_ref())) {
            Some(duplicate) => Err(self
                .source
                .error(&duplicate.client_id.span(), "two clients have this id; keep one")),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
impl Config {
    pub(crate) fn from_text(text: &str) -> anyhow::Result<Self> {
        let settings = [("TOKEN", "s3cret")].into_iter().collect();
        Self::parse(Source::new("/etc/countersign.toml".into(), text.into()), &settings)
    }
}

#[cfg(test)]
mod tests {
    use identity::{Caller, Profile};
    use proptest::prelude::*;

    use super::*;
    use crate::policy::{Arguments, Decision, Kind, Policy};

    #[test]
    fn the_template_is_valid_as_written_and_with_every_example_switched_on() {
        assert!(Config::from_text(TEMPLATE).unwrap().upstreams.is_empty());

        let uncommented = TEMPLATE
            .replace("\n# ", "\n")
            .replace("WIKI_TOKEN", "TOKEN")
            .replace("SIGN_IN_SECRET", "TOKEN");
        let config = Config::from_text(&uncommented).unwrap();
        assert_eq!((config.upstreams.len(), config.issuers.len(), config.rules.len()), (4, 1, 3));
        assert_eq!(config.limits, Limits::default(), "the template shows the defaults");
    }

    #[test]
    fn a_mistake_is_reported_with_its_line_and_its_fix() {
        for (text, line, advice) in [
            ("\npublic_ur = 'x'", 2, "did you mean `public_url`?"),
            ("public_url = 'https://h/mcp'", 1, "without a path, such as `https://h`"),
            ("[limits]\ncalls_per_minute = -1", 2, "expected u32"),
            ("[limits]\n\nbody_bytes = 0", 3, "nonzero"),
            ("\n[upstreams.my_wiki]\nurl = 'http://h'", 2, "lower-case letters and digits"),
            ("[upstreams.gateway]\nurl = 'http://h'", 1, "reserved"),
            ("\n[upstreams.a]\ntrusted = true", 2, "either `url` or `command`"),
            ("[upstreams.a]\nurl = 'h:80'", 2, "starts with `http://`"),
            (
                "[upstreams.a]\nurl = 'http://h'\nheaders = { A = '${UNSET}' }",
                3,
                "`UNSET` is not set",
            ),
            ("[upstreams.a]\ncommand = ['x']\ntrusted = true", 1, "only with `url`"),
            ("[upstreams.a]\nurl = 'http://h'\nshared = true", 1, "only with `command`"),
            ("[upstreams.a]\nurl = 'http://h'\nca_file = 'ca.pem'", 1, "`https://`"),
            ("[upstreams.a]\nurl = 'http://h/${person.dir}'", 2, "only in an upstream's `args`"),
            ("[upstreams.a]\ncommand = ['x', '${person.home}']", 2, "did you mean `person.dir`?"),
            (
                "[upstreams.a]\ncommand = ['x', '${person.dir}']\nshared = true",
                1,
                "remove `shared`",
            ),
            ("[upstreams.a]\ncommand = 'x'\nenabled = 'no'", 3, "expected a boolean"),
            ("[[issuers]]\nissuer = 'https://h'", 1, "set `audiences`"),
            ("[[rules]]\ntool = 'a'\ndecision = 'deny'", 2, "did you mean `tools`?"),
            ("[[rules]]\ntools = 'a'\ndecision = 'denny'", 3, "did you mean `deny`?"),
            (
                "[[rules]]\ntools = 'a'\ndecision = 'deny'\n[[rules]]\ndecision = 'deny'",
                4,
                "`tools`",
            ),
            ("[[rules]]\ntools = 'a'\nroles = []\ndecision = 'deny'", 3, "empty list"),
            ("[sign_in]\nissuer = 'https://h'\nclient_id = 'c'", 1, "say who may sign in"),
            ("[oauth]\nadvertise = 'https://h'", 2, "one of the `[[issuers]]`"),
            ("[[oauth.clients]]\nclient_id = 'c'\nredirect_uris = 'http://h/'", 3, "use HTTPS"),
            ("[[rules]]\nprompts = 'a'\ndecision = 'ask'", 1, "only tool calls"),
            (
                "[[rules]]\ntools = 'a'\ndecision = 'allow'\napprover = 'others'",
                1,
                "need `decision",
            ),
            (
                "[[rules]]\ntools = 'a'\ndecision = 'deny'\nwhen = { argument = 'n', equals = 9223372036854775808 }",
                4,
                "too large",
            ),
            ("[policy]\ndefault = 'dney'", 2, "did you mean `deny`?"),
            ("[[rules]]\neffect = 'writes'\ndecision = 'ask'", 1, r#"add `tools = "*"`"#),
            (
                "[[rules]]\ntools = '*'\neffect = 'write'\ndecision = 'ask'",
                3,
                "did you mean `writes`?",
            ),
            ("[toolsets.a]\nsearch = true", 1, "`tools`"),
            ("[toolsets.'a b']\ntools = '*'", 1, "cannot name a toolset"),
            ("[upstreams.a]\ncommand = 'x'\n[toolsets.a]\ntools = '*'", 3, "rename the toolset"),
            ("a = [", 1, "unclosed array"),
        ] {
            let error = Config::from_text(text).unwrap_err().to_string();
            let place = format!("`/etc/countersign.toml`, line {line}: ");
            assert!(error.starts_with(&place) && error.contains(advice), "{text}\n{error}");
        }
    }

    #[test]
    fn a_plain_role_is_refused_only_where_several_outside_realms_could_use_it_to_gain_access() {
        let config = |rule: &str, issuers: &[&str]| {
            let table = |name| format!("[[issuers]]\nissuer = '{name}'\naudiences = 'us'\n");
            let sign_in = "issuer = 'https://a'\nclient_id = 'c'\nallow.subjects = 'u'";
            let issuers: String = issuers.iter().map(table).collect();
            Config::from_text(&format!(
                "rules = [{{ tools = '*', {rule} }}]\n[sign_in]\n{sign_in}\n{issuers}"
            ))
        };
        for (rule, widens) in [
            ("decision = 'deny', except_roles = 'admin'", true),
            ("decision = 'ask', except_roles = [{ realm = 'local', role = 'x' }, 'admin']", true),
            ("decision = 'ask', approver_roles = 'admin'", true),
            ("decision = 'allow', roles = 'admin'", true),
            ("decision = 'deny', roles = 'guest'", false),
            ("decision = 'ask', roles = 'guest'", false),
            ("decision = 'deny', except_roles = { realm = 'https://b', role = 'admin' }", false),
        ] {
            config(rule, &["https://a"]).unwrap();
            match config(rule, &["https://b", "https://a"]) {
                Ok(config) => {
                    assert!(!widens, "{rule}");
                    assert_eq!(config.outside_realms(), ["https://a", "https://b"]);
                }
                Err(error) => {
                    let fix = r#"[{ realm = "https://a", role = "admin" }]"#;
                    assert!(widens && error.to_string().contains(fix), "{rule}: {error}");
                }
            }
        }
    }

    #[test]
    fn changes_are_held_where_a_rule_in_force_could_ask_or_deny() {
        for (rest, holds) in [
            ("", false),
            ("changes = 'hold'", true),
            ("[toolsets.a]\ntools = '*'", false),
            ("[toolsets.a]\ntools = '*'\neffect = 'reads'", true),
            ("[policy]\ndefault = 'ask'", true),
            ("changes = 'report'\n[policy]\ndefault = 'deny'", false),
            ("[[rules]]\ntools = '*_delete_*'\ndecision = 'deny'", true),
            ("[[rules]]\nprompts = 'crm_a'\ndecision = 'deny'", true),
            ("[[rules]]\ntools = 'crm_*'\ndecision = 'allow'", false),
            ("[[rules]]\ntools = 'crm2_*'\ndecision = 'ask'", false),
            ("[[rules]]\ntools = '*'\nexcept_tools = 'crm_*'\ndecision = 'ask'", false),
            ("[[rules]]\ntools = '*'\nmode = 'watch'\ndecision = 'ask'", false),
        ] {
            let config =
                Config::from_text(&format!("[upstreams.crm]\ncommand = 'x'\n{rest}")).unwrap();
            assert_eq!(config.changes_of("crm") == Some(Changes::Hold), holds, "{rest}");
            assert_eq!(config.changes_of("feedback"), None);
        }
    }

    #[test]
    fn an_error_never_shows_a_variables_value() {
        let error = Config::from_text("[upstreams.a]\nheaders = 'Bearer ${TOKEN}'").unwrap_err();
        assert!(error.to_string().contains("Bearer ${TOKEN}"), "{error}");
    }

    #[test]
    fn variables_are_expanded_in_values_unless_escaped() {
        let table = "command = ['x', '${TOKEN}$${HOME}$']\nargs = ['${person.dir}/$${person.dir}']";
        let config = Config::from_text(&format!("[upstreams.a]\n{table}")).unwrap();
        let Some(Target::Command(target)) = config.upstreams.into_values().next().map(|u| u.target)
        else {
            panic!("not a command");
        };
        assert_eq!(
            target.with_person_dir("/own").arguments,
            ["s3cret${HOME}$", "/own/${person.dir}"]
        );
    }

    #[test]
    fn a_disabled_upstream_needs_no_variables() {
        let config = Config::from_text(
            "[upstreams]\na = { enabled = false, url = '${UNSET}' }\nb.enabled = false\n\
             c.enabled = true\nd = { enabled = true, command = 'x' }",
        )
        .unwrap();
        let namespace = |name: &str| Namespace(name.into());
        assert_eq!(config.disabled, ["a", "b"].map(namespace).into());
        assert_eq!(config.built_in_switches, [("b".into(), false), ("c".into(), true)].into());
        assert_eq!(config.upstreams.into_keys().collect::<Vec<_>>(), [namespace("d")]);
    }

    proptest! {
        #![proptest_config(testkit::seeded())]

        #[test]
        fn any_rule_is_refused_with_its_line_or_decides_any_call(
            argument in r"(a|b|é|)(\.(a|b|))?",
            test in "present|equals|one_of|starts_with|contains|matches|within|greater_than|less_than",
            operand in r"true|-?[0-9]|nan|1e99|\[\]|\['a', 1\]|'[/a.é*(\[\\]{0,4}'",
            value in r#"null|true|1e999|-[0-9]|"[/a.é]{0,4}"|"\\ud800"|\[1\]|\{"a":("/a"|1|null)\}"#,
        ) {
            let when = format!("{{ argument = '{argument}', {test} = {operand} }}");
            let config = match Config::from_text(&format!("[[rules]]\ntools = '*'\ndecision = 'deny'\nwhen = {when}")) {
                Ok(config) => config,
                Err(error) => {
                    prop_assert!(error.to_string().contains(", line 4: "), "{error}");
                    return Ok(());
                }
            };
            let caller = Caller::assumed(Profile { scopes: ["n".into()].into(), ..Profile::default() });
            let arguments = format!(r#"{{"a":{value}}}"#);
            let arguments = wire::RawJson::parse(arguments).unwrap();
            let arguments = Arguments::Given(Some(&arguments));
            let policy = Policy::new(&config);
            let offer = policy.offer(Kind::Tool, "n", "n_t", Effect::Destroys);
            let decision = policy.decide(&caller, &offer, arguments).decision;
            // No argument is named `b`, so any test on it but `present` must refuse.
            let must_refuse = argument.starts_with('b') && test != "present";
            prop_assert!(matches!(decision, Decision::Deny { .. }) || !must_refuse, "{decision:?}");
        }
    }
}
