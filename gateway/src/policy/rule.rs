//! One `[[rules]]` table.

use std::time::Duration;

use anyhow::{bail, ensure};
use identity::{LOCAL_REALM, Profile};
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use url::Url;
use wildmatch::WildMatch;

use super::{Arguments, Kind, Offer, Survey, Terms, condition::Condition};
use crate::config::{List, Role, Seconds, checked_table};

#[derive(Clone, Debug)]
pub(crate) struct Rule(Fields);

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Fields {
    name: Option<String>,
    decision: Effect,
    /// Told to the caller, and to whoever is asked.
    reason: Option<String>,
    #[serde(default)]
    tools: List<Pattern>,
    #[serde(default)]
    prompts: List<Pattern>,
    #[serde(default)]
    resources: List<Pattern>,
    #[serde(default)]
    roles: List<Role>,
    #[serde(default)]
    subjects: List<Person>,
    #[serde(default)]
    except_roles: List<Role>,
    #[serde(default)]
    except_subjects: List<Person>,
    #[serde(default)]
    when: List<Condition>,
    #[serde(default)]
    unless: List<Condition>,
    approver: Option<Approver>,
    #[serde(default)]
    approver_roles: List<Role>,
    expiry_seconds: Option<Seconds>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Effect {
    Allow,
    Ask,
    Deny,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Approver {
    Caller,
    Others,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(from = "String")]
struct Pattern(WildMatch);

impl From<String> for Pattern {
    fn from(text: String) -> Self {
        Self(WildMatch::new(&text))
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
#[serde(expecting = r#"write a local subject, or `{ realm = "<issuer>", subject = "<id>" }`"#)]
enum Person {
    Local(String),
    Of { realm: String, subject: String },
}

pub(super) enum Verdict {
    Silent,
    Allow,
    Ask,
    Deny(String),
}

impl<'de> Deserialize<'de> for Rule {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        checked_table(deserializer, |rule: Fields| {
            ensure!(
                !(rule.tools.is_empty() && rule.prompts.is_empty() && rule.resources.is_empty()),
                r#"say what the rule covers with `tools`, `prompts` or `resources`; "*" is all"#
            );
            ensure!(
                rule.resources.is_empty() || (rule.when.is_empty() && rule.unless.is_empty()),
                "resources have no arguments; give them a rule without `when` and `unless`"
            );
            let asks = rule.decision == Effect::Ask;
            ensure!(
                !asks || (rule.prompts.is_empty() && rule.resources.is_empty()),
                "only tool calls can wait for approval; give `prompts` and `resources` their own rule"
            );
            ensure!(
                asks || (rule.approver.is_none()
                    && rule.approver_roles.is_empty()
                    && rule.expiry_seconds.is_none()),
                r#"`approver`, `approver_roles` and `expiry_seconds` need `decision = "ask"`"#
            );
            ensure!(
                rule.approver != Some(Approver::Caller) || rule.approver_roles.is_empty(),
                r#"keep either `approver = "caller"` or `approver_roles`"#
            );
            Ok(Self(rule))
        })
    }
}

impl Rule {
    pub(crate) fn name(&self) -> Option<&str> {
        self.0.name.as_deref()
    }

    pub(super) fn asks(&self) -> bool {
        self.0.decision == Effect::Ask
    }

    /// Refuses a plain role that gives more access, if several outside issuers could each assign it.
    pub(crate) fn check_roles(&self, outside_realms: &[&str]) -> anyhow::Result<()> {
        let [first, _, ..] = outside_realms else { return Ok(()) };
        let widening = match self.0.decision {
            Effect::Allow => ("roles", &self.0.roles),
            Effect::Ask | Effect::Deny => ("except_roles", &self.0.except_roles),
        };
        for (key, roles) in [widening, ("approver_roles", &self.0.approver_roles)] {
            for role in roles.iter() {
                if let Role::Plain(name) = role {
                    bail!(
                        "`{key}` would take the role `{name}` from any of several issuers; name its \
                         realm, as in `{key} = [{{ realm = {first:?}, role = {name:?} }}]`, with one \
                         entry for each realm that you mean: {}, {LOCAL_REALM}",
                        outside_realms.join(", ")
                    );
                }
            }
        }
        Ok(())
    }

    /// For a caller of `realm`, which is also where its approvers come from.
    pub(super) fn terms(&self, realm: &str, usual_expiry: Duration) -> Terms {
        let Fields { approver, approver_roles, expiry_seconds, reason, .. } = &self.0;
        let names = approver_roles.iter().filter_map(|role| role.name_in(realm)).map(str::to_owned);
        Terms {
            not_the_caller: *approver == Some(Approver::Others),
            roles: if approver_roles.is_empty() { Vec::new() } else { vec![names.collect()] },
            expiry: expiry_seconds.map_or(usual_expiry, Seconds::get),
            reason: reason.clone(),
        }
    }

    pub(super) fn concerns(&self, caller: &Profile, offer: Offer) -> bool {
        let has_role = |roles: &[Role]| roles.iter().any(|role| role.is_held_by(caller));
        let is_among = |people: &[Person]| people.iter().any(|person| person.is(caller));
        let Fields { roles, subjects, except_roles, except_subjects, .. } = &self.0;
        self.covers(offer)
            && (roles.is_empty() || has_role(roles))
            && (subjects.is_empty() || is_among(subjects))
            && !(has_role(except_roles) || is_among(except_subjects))
    }

    fn patterns(&self, kind: Kind) -> &[Pattern] {
        match kind {
            Kind::Tool => &self.0.tools,
            Kind::Prompt => &self.0.prompts,
            Kind::Resource => &self.0.resources,
        }
    }

    fn covers(&self, offer: Offer) -> bool {
        let patterns = self.patterns(offer.kind);
        let matches = |name: &str| patterns.iter().any(|Pattern(pattern)| pattern.matches(name));
        matches(offer.name)
            || (offer.kind == Kind::Resource
                && !patterns.is_empty()
                && other_spellings(offer.name).iter().any(|uri| matches(uri)))
    }

    pub(super) fn judge(&self, arguments: Arguments) -> Verdict {
        let Fields { when, unless, reason, .. } = &self.0;
        let applies = match arguments {
            Arguments::NotYetKnown => Ok(when.is_empty() && unless.is_empty()),
            Arguments::Given(given) => Condition::all_hold(when, given).and_then(|holds| {
                Ok(holds && (unless.is_empty() || !Condition::all_hold(unless, given)?))
            }),
        };
        match (applies, self.0.decision) {
            (Err(why), _) => Verdict::Deny(why),
            (Ok(false), _) => Verdict::Silent,
            (Ok(true), Effect::Allow) => Verdict::Allow,
            (Ok(true), Effect::Ask) => Verdict::Ask,
            (Ok(true), Effect::Deny) => Verdict::Deny(
                reason.as_deref().unwrap_or("Only the operator can change that.").to_owned(),
            ),
        }
    }

    pub(super) fn doubts(&self, survey: &Survey) -> Vec<String> {
        let mut doubts = Vec::new();
        for (kind, noun) in [(Kind::Tool, "tool"), (Kind::Prompt, "prompt")] {
            for Pattern(pattern) in self.patterns(kind) {
                if !survey.may_match(kind, pattern) {
                    let hint = crate::util::did_you_mean(&pattern.to_string(), survey.names(kind));
                    doubts.push(format!("matches no {noun} with `{pattern}`{hint}"));
                }
            }
        }

        for Pattern(pattern) in self.0.resources.iter().filter(|_| survey.unseen.is_empty()) {
            let text = pattern.to_string();
            let start = text.split('*').next().unwrap_or_default();
            let may_match = |uri: &&str| match uri.split_once('{') {
                Some((fixed, _)) => fixed.starts_with(start) || start.starts_with(fixed),
                None => pattern.matches(uri),
            };
            if !survey.uris.iter().any(may_match) {
                doubts.push(format!("matches no listed resource or template with `{pattern}`"));
            }
        }

        let conditions = self.0.when.iter().chain(self.0.unless.iter());
        for argument in conditions.map(Condition::outer_argument) {
            let mut covered = survey.offers.iter().filter(|(offer, _)| self.covers(*offer));
            let lacks =
                |known: &Option<Vec<&str>>| known.as_ref().is_some_and(|k| !k.contains(&argument));
            if let Some((offer, _)) = covered.find(|(_, known)| lacks(known)) {
                doubts.push(format!(
                    "tests the argument `{argument}`, which `{}` does not take",
                    offer.name
                ));
            }
        }

        doubts.extend(self.doubts_about_realms(&survey.outside_realms));
        doubts
    }

    fn doubts_about_realms(&self, outside_realms: &[&str]) -> Vec<String> {
        let (mut doubts, mut named) = (Vec::new(), Vec::new());
        for person in self.0.subjects.iter().chain(self.0.except_subjects.iter()) {
            match (person, outside_realms) {
                (Person::Local(subject), [realm, ..]) => doubts.push(format!(
                    r#"means `{subject}` of the realm `local`; for a provider's user write `{{ realm = "{realm}", subject = "{subject}" }}`"#
                )),
                (Person::Local(_), []) => {}
                (Person::Of { realm, .. }, _) => named.push(realm.as_str()),
            }
        }
        let Fields { roles, except_roles, approver_roles, .. } = &self.0;
        for role in roles.iter().chain(except_roles.iter()).chain(approver_roles.iter()) {
            if let Role::Of { realm, .. } = role {
                named.push(realm.as_str());
            }
        }
        for realm in named {
            if realm != LOCAL_REALM && !outside_realms.contains(&realm) {
                doubts.push(format!("names the realm `{realm}`, which is not among the issuers"));
            }
        }
        doubts
    }
}

impl Person {
    fn is(&self, caller: &Profile) -> bool {
        match self {
            Self::Local(subject) => caller.realm == LOCAL_REALM && caller.subject == *subject,
            Self::Of { realm, subject } => caller.realm == *realm && caller.subject == *subject,
        }
    }
}

/// What a server may take a URI to mean, once it has decoded it and resolved its path.
fn other_spellings(uri: &str) -> Vec<String> {
    let decoded = percent_decode_str(uri).decode_utf8_lossy().into_owned();
    let resolved = [uri, &decoded].map(Url::parse).into_iter().flatten().flat_map(|mut url| {
        let as_parsed = url.to_string();
        let mut path = url.path().to_owned();
        while path.contains("//") {
            path = path.replace("//", "/");
        }
        url.set_path(path.strip_suffix('/').unwrap_or(&path));
        let _ = url.host_str().map(str::to_lowercase).map(|host| url.set_host(Some(&host)));
        url.set_query(None);
        url.set_fragment(None);
        [as_parsed, percent_decode_str(url.as_str()).decode_utf8_lossy().into_owned(), url.into()]
    });
    let mut spellings: Vec<_> = resolved.collect();
    spellings.push(decoded);
    spellings
}
