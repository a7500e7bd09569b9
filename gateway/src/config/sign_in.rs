//! `[sign_in]`.

use std::collections::BTreeMap;

use anyhow::{Context, ensure};
use identity::{ClaimRules, Claims, EVERY_NAMESPACE, Profile, Provider};
use serde::Deserialize;

use super::{
    List, checked_table,
    claims::{ClaimMapping, ClaimPaths},
};
use crate::util::Secret;

/// The parameters that the gateway sets itself for each sign-in.
const RESERVED_PARAMETERS: [&str; 8] = [
    "client_id",
    "code_challenge",
    "code_challenge_method",
    "nonce",
    "redirect_uri",
    "response_mode",
    "response_type",
    "state",
];

/// A checked `[sign_in]` table.
#[derive(Clone, Debug)]
pub(crate) struct SignInConfig {
    pub(crate) issuer: String,
    pub(crate) client_id: String,
    pub(crate) client_secret: Option<Secret>,
    pub(crate) provider: Option<Provider>,
    /// Parameters for the authorization request, which override the gateway's own.
    pub(crate) parameters: BTreeMap<String, String>,
    pub(crate) rules: ClaimRules,
    pub(crate) allow: Allow,
}

/// Who may sign in. Set at least one of `domains`, `groups` and `subjects`. A person needs to match
/// only one entry.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Allow {
    /// Email domains, matched exactly. The provider must assert `email_verified` or, for Entra,
    /// `xms_edov`.
    domains: List<String>,
    /// Groups whose members may sign in.
    pub(crate) groups: List<String>,
    /// Individual subjects. A person who is refused is shown their subject.
    subjects: List<String>,
    /// The paths of the claims that hold a person's groups.
    groups_claim: List<String>,
}

impl Default for Allow {
    fn default() -> Self {
        Self {
            domains: List::default(),
            groups: List::default(),
            subjects: List::default(),
            groups_claim: ["groups", "cognito:groups"].map(String::from).into(),
        }
    }
}

/// The OpenID Connect provider at which people [sign in](sign-in.md#a-provider).
#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(test, schemars(extend("required" = ["issuer", "client_id", "allow"])))]
pub(super) struct SignInTable {
    /// The provider's issuer URL.
    issuer: String,
    /// The id that the provider gave Countersign.
    client_id: String,
    /// The secret that the provider gave Countersign. Omit it for a public client. The gateway
    /// always uses PKCE.
    client_secret: Option<String>,
    /// Who may sign in.
    allow: Allow,
    /// Extra parameters for the authorization request. They can also replace `scope` and `prompt`.
    /// The value `""` removes a parameter.
    parameters: BTreeMap<String, String>,
    /// Selects the [claims](identity.md#claims) that hold the subject, organization, scopes and
    /// roles.
    #[cfg_attr(test, schemars(with = "Option<super::reference::Provider>"))]
    provider: Option<Provider>,
    /// Overrides where individual claims are read from.
    claims: ClaimPaths,
    /// Only claimed scopes with this prefix are used, and the prefix is removed.
    scope_prefix: Option<String>,
    /// A fixed organization for everyone from this issuer.
    org: Option<String>,
    /// Scopes to grant to everyone. If none of `scopes`, `scopes_by_role` and `claims.scopes` is
    /// set, everyone gets every namespace.
    scopes: Option<Vec<String>>,
    /// Scopes to grant to the holders of each role, such as `{ editor = ["wiki"] }`.
    scopes_by_role: BTreeMap<String, Vec<String>>,
    /// Claims to pass to trusted upstreams, inside the `ext` claim.
    forward_claims: Vec<String>,
}

impl<'de> Deserialize<'de> for SignInConfig {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        checked_table(deserializer, Self::check)
    }
}

impl SignInConfig {
    fn check(table: SignInTable) -> anyhow::Result<Self> {
        let SignInTable { issuer, client_id, client_secret, allow, parameters, .. } = table;
        let SignInTable {
            provider,
            claims,
            scope_prefix,
            org,
            scopes,
            scopes_by_role,
            forward_claims,
            ..
        } = table;
        service::parse_http_url(&issuer).context("set `issuer` to your provider's issuer URL")?;
        ensure!(
            !client_id.is_empty(),
            "set `client_id` to the id that the provider gave Countersign"
        );
        ensure!(
            !(allow.domains.is_empty() && allow.groups.is_empty() && allow.subjects.is_empty()),
            r#"say who may sign in, such as `allow = {{ domains = ["example.org"] }}`, or with `groups` or `subjects`"#
        );
        ensure!(
            !allow.domains.iter().any(|domain| domain.contains('*')),
            "`allow.domains` takes no patterns; list each domain"
        );
        let own = parameters.keys().find(|name| RESERVED_PARAMETERS.contains(&name.as_str()));
        ensure!(
            own.is_none(),
            "the gateway sets the parameter `{}` itself; remove it",
            own.map_or("", |name| name)
        );

        let grants_nothing = scopes_by_role.is_empty() && claims.scopes.is_empty();
        let scopes = scopes.unwrap_or_else(|| {
            grants_nothing.then(|| EVERY_NAMESPACE.to_owned()).into_iter().collect()
        });
        let rules = ClaimMapping {
            provider,
            claims,
            scope_prefix,
            org,
            scopes,
            scopes_by_role,
            forward_claims,
        }
        .rules()?;
        let client_secret = client_secret.as_deref().map(Secret::from);
        Ok(Self { issuer, client_id, client_secret, provider, parameters, rules, allow })
    }

    /// Returns the profile that `claims` describe, or a message that says why the person may not
    /// sign in.
    pub(crate) fn admit(&self, claims: &Claims) -> Result<Profile, String> {
        let profile =
            self.rules.profile(&self.issuer, claims).map_err(|error| error.to_string())?;
        let Allow { domains, groups, subjects, groups_claim } = &self.allow;

        let held = identity::names_in(claims, groups_claim);
        let email = claims.get("email").and_then(|email| email.as_str()?.rsplit_once('@'));
        let in_domain = email.is_some_and(|(_, own)| {
            domains.iter().any(|domain| domain.trim_start_matches('@').eq_ignore_ascii_case(own))
        });
        // Anyone can type an address into a profile. The second claim is Entra's way to vouch.
        let verified = ["email_verified", "xms_edov"]
            .into_iter()
            .any(|name| claims.get(name).is_some_and(|flag| flag == true || flag == "true"));

        if subjects.contains(&profile.subject)
            || groups.iter().any(|group| held.contains(group))
            || (in_domain && verified)
        {
            Ok(Profile { client_id: None, ..profile })
        } else {
            let cause = self
                .allow
                .what_is_missing(claims, in_domain)
                .unwrap_or("Ask the operator to add it.");
            let (name, subject) =
                (profile.email.as_deref().unwrap_or(profile.display_name()), &profile.subject);
            Err(format!(
                "You signed in as {name}. That account, with the subject `{subject}`, is not on the list of who may sign in. {cause}"
            ))
        }
    }
}

impl Allow {
    /// Says what the provider has left out, if that may be why a person is not admitted.
    fn what_is_missing(&self, claims: &Claims, is_in_domain: bool) -> Option<&'static str> {
        let has_groups = !identity::names_in(claims, &self.groups_claim).is_empty();
        let has_too_many_groups = claims.contains_key("hasgroups")
            || claims.get("_claim_names").is_some_and(|names| names.get("groups").is_some());
        Some(match () {
            () if !self.groups.is_empty() && has_too_many_groups => {
                "The provider left out its groups, because it has too many. The operator can have Entra send \
                 only the groups that are assigned to the application, or allow by app role with `groups_claim = \"roles\"`."
            }
            () if is_in_domain && claims.contains_key("email_verified") => {
                "The provider has not verified its email address. Verify it there if you can. If the provider \
                 verifies nobody's, the operator must have it send `email_verified` as true, or allow by `groups` or `subjects`."
            }
            () if is_in_domain => {
                "The provider does not say whether its email address is verified. The operator must have it \
                 send `email_verified`, or allow by `groups` or `subjects`."
            }
            () if !self.domains.is_empty() && !claims.contains_key("email") => {
                "The provider sent no email address. The operator must have it send `email`, or allow by `groups` or `subjects`."
            }
            () if !self.groups.is_empty() && !has_groups => {
                "The provider sent no groups. If the account has some, the operator must have it send them, and \
                 name that claim in `allow.groups_claim`."
            }
            () => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::config::Config;

    fn admit(rest: &str, mut claims: serde_json::Value) -> Result<Vec<String>, String> {
        let text = format!("[sign_in]\nissuer = 'https://idp'\nclient_id = 'c'\n{rest}");
        claims.as_object_mut().unwrap().entry("sub").or_insert("u".into());
        let profile = Config::from_text(&text)
            .unwrap()
            .sign_in
            .unwrap()
            .admit(claims.as_object().unwrap())?;
        Ok(profile.scopes.into_iter().collect())
    }

    #[test]
    fn only_the_listed_come_in() {
        let allow =
            "allow = { domains = '@Example.org', groups = 'staff', subjects = ['7', 'service:x'] }";
        for (claims, admitted) in [
            (json!({ "email": "a@example.ORG", "email_verified": true }), true),
            (json!({ "email": "a@example.org", "email_verified": "true" }), true),
            (json!({ "email": "a@example.org", "email_verified": false }), false),
            (json!({ "email": "a@example.org" }), false),
            (json!({ "email": "a@example.org@other.org", "email_verified": true }), false),
            (json!({ "email": "a@not-example.org", "email_verified": true }), false),
            (json!({ "email": "a@sub.example.org", "email_verified": true }), false),
            (json!({ "groups": ["x", "staff"] }), true),
            (json!({ "groups": "no staff" }), false),
            (json!({ "sub": "7" }), true),
            (json!({ "sub": "service:x" }), false),
        ] {
            assert_eq!(admit(allow, claims.clone()).is_ok(), admitted, "{claims}");
        }
    }

    #[test]
    fn a_refusal_says_what_the_provider_left_out() {
        for (allow, claims, cause) in [
            ("groups", json!({ "_claim_names": { "groups": "src1" } }), "too many"),
            ("groups", json!({ "hasgroups": true }), "too many"),
            ("groups", json!({}), "sent no groups"),
            ("groups", json!({ "groups": ["other"] }), "Ask the operator to add it"),
            ("domains", json!({ "email": "a@x", "email_verified": false }), "verifies nobody's"),
            ("domains", json!({ "email": "a@x" }), "as a@x. That account, with the subject `u`"),
            ("domains", json!({ "email": "a@x" }), "does not say whether"),
            ("domains", json!({}), "sent no email"),
        ] {
            testkit::assert_contains(
                admit(&format!("allow.{allow} = 'x'"), claims).unwrap_err(),
                cause,
            );
        }
    }

    #[test]
    fn people_get_every_namespace_only_when_nothing_says_otherwise() {
        let scopes = |rest| admit(&format!("allow.subjects = 'u'\n{rest}"), json!({})).unwrap();
        assert_eq!(scopes(""), ["*"]);
        assert_eq!(scopes("scopes = ['wiki']"), ["wiki"]);
        for rest in ["scopes = []", "scopes_by_role.editor = ['wiki']", "claims.scopes = 'grants'"]
        {
            assert!(scopes(rest).is_empty(), "{rest}");
        }
    }
}
