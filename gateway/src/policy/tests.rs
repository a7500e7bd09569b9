use identity::Caller;
use wire::RawJson;

use super::*;

fn write(policy: &Policy) -> Offer {
    policy.offer(Kind::Tool, "files", "files_write", Effect::Destroys)
}

fn caller(realm: &str, subject: &str, role: &str) -> Caller {
    let (realm, subject) = (realm.into(), subject.into());
    let (roles, scopes) = ([role.into()].into(), ["files".into()].into());
    Caller::assumed(Profile { realm, subject, roles, scopes, ..Profile::default() })
}

fn policy(rules: &str) -> Policy {
    Policy::new(&Config::from_text(&format!("rules = [\n{rules}\n]")).unwrap())
}

fn with_default(default: &str, rules: &str) -> Policy {
    Policy::new(
        &Config::from_text(&format!("policy.default = '{default}'\nrules = [{rules}]")).unwrap(),
    )
}

fn allows(policy: &Policy, caller: &Caller, arguments: &str) -> bool {
    let arguments = RawJson::parse(arguments).unwrap();
    let arguments = Arguments::Given(Some(&arguments));
    matches!(policy.decide(caller, &write(policy), arguments).decision, Decision::Allow(_))
}

/// The decision on `offer`, and the rule that made it.
fn outcome(policy: &Policy, role: &str, offer: &Offer, arguments: &str) -> String {
    let arguments = RawJson::parse(arguments).unwrap();
    match policy
        .decide(&caller("local", "u", role), offer, Arguments::Given(Some(&arguments)))
        .decision
    {
        Decision::Allow(rule) => format!("allow {}", rule.unwrap_or("-")),
        Decision::Ask { rule, .. } => format!("ask {rule}"),
        Decision::Deny { rule, .. } => format!("deny {rule}"),
        other => format!("{other:?}"),
    }
}

fn terms_for(policy: &Policy, caller: &Caller) -> Option<Terms> {
    match policy.decide(caller, &write(policy), Arguments::Given(None)).decision {
        Decision::Ask { terms, .. } => Some(*terms),
        _ => None,
    }
}

#[test]
fn deny_beats_allow_and_no_rule_replaces_a_scope() {
    let policy = policy(
        "{ tools = '*', decision = 'allow', name = 'all' },
         { tools = 'files_w*', roles = 'guest', decision = 'deny', reason = 'Ask.' },",
    );
    let offer = write(&policy);
    let decide = |role, offer| {
        policy.decide(&caller("local", "u", role), offer, Arguments::Given(None)).decision
    };
    let prompt = policy.offer(Kind::Prompt, "files", "files_write", Effect::Reads);
    let elsewhere = policy.offer(Kind::Tool, "wiki", "wiki_write", Effect::Writes);
    assert_eq!(decide("staff", &offer), Decision::Allow(Some("all")));
    assert_eq!(decide("guest", &offer), Decision::Deny { rule: "line 3", why: "Ask.".into() });
    assert_eq!(decide("guest", &prompt), Decision::Allow(None));
    assert_eq!(decide("staff", &elsewhere), Decision::NoScope);
}

#[test]
fn the_default_decides_only_what_no_rule_in_force_matches() {
    let rules = "{ name = 'small', tools = '*', decision = 'allow', when = { argument = 'n', less_than = 5 } },
        { name = 'large', tools = '*', decision = 'ask', when = { argument = 'n', greater_than = 9 } },
        { tools = '*', decision = 'allow', mode = 'watch' }";
    for (default, unmatched, prompt) in [
        ("allow", "allow -", "allow -"),
        ("ask", "ask policy.default", "deny policy.default"),
        ("deny", "deny policy.default", "deny policy.default"),
    ] {
        let policy = with_default(default, rules);
        let outcomes =
            [1, 7, 10].map(|n| outcome(&policy, "", &write(&policy), &format!(r#"{{"n":{n}}}"#)));
        assert_eq!(outcomes, ["allow small", unmatched, "ask large"]);
        assert!(policy.lists(&caller("local", "u", ""), &write(&policy)));
        assert_eq!(
            outcome(
                &policy,
                "",
                &policy.offer(Kind::Prompt, "files", "files_p", Effect::Reads),
                "{}"
            ),
            prompt
        );
    }
    for rule in ["mode = 'watch'", "roles = 'staff', when = { argument = 'n', equals = 1 }"] {
        let policy =
            with_default("deny", &format!("{{ tools = '*', decision = 'allow', {rule} }}"));
        assert!(!policy.lists(&caller("local", "u", ""), &write(&policy)), "{rule}");
    }
}

#[test]
fn a_rule_covers_tools_by_their_effect_and_the_operator_can_mark_reads() {
    let text = "upstreams.files = { command = 'x', reads = 'get_*' }\nrules = [
        { name = 'r', tools = '*', effect = 'reads', decision = 'allow' },
        { name = 'w', tools = '*', except_tools = '*_note', effect = 'writes', decision = 'ask' },
        { name = 'd', tools = '*', effect = 'destroys', decision = 'deny' }]";
    let policy = Policy::new(&Config::from_text(text).unwrap());
    for (name, declared, expected) in [
        ("files_a", Effect::Reads, "r"),
        ("files_a", Effect::Writes, "w"),
        ("files_a", Effect::Destroys, "wd"),
        ("files_note", Effect::Writes, ""),
        ("files_get_a", Effect::Destroys, "r"),
        ("wiki_get_a", Effect::Destroys, "wd"),
    ] {
        let offer = policy.offer(Kind::Tool, name.split('_').next().unwrap(), name, declared);
        assert_eq!(
            offer.rules.iter().map(|rule| &*rule.label).collect::<String>(),
            expected,
            "{name}"
        );
    }
}

#[test]
fn a_watching_rule_is_recorded_and_changes_nothing() {
    let policy = policy(
        "{ name = 'a', tools = '*', decision = 'ask', mode = 'watch' },
         { name = 'b', tools = '*', decision = 'allow', mode = 'watch', when = { argument = 'n', equals = 1 } },
         { name = 'c', tools = '*', decision = 'deny', roles = 'guest' },
         { name = 'd', tools = '*', decision = 'deny', mode = 'watch' },",
    );
    let offer = write(&policy);
    for (role, expected) in [("", "allow -"), ("guest", "deny c")] {
        assert_eq!(outcome(&policy, role, &offer, "{}"), expected);
        let ruling = policy.decide(&caller("local", "u", role), &offer, Arguments::Given(None));
        let watched = MatchedRule::describe_watched(&ruling.matched).unwrap();
        assert_eq!(watched, "a would ask, b would deny, d would deny");
    }
    assert!(policy.lists(&caller("local", "u", ""), &offer) && !policy.may_ask());
}

#[test]
fn only_a_rule_that_says_no_more_than_that_writes_ask_gives_way() {
    for (keys, gives_way) in [
        ("effect = 'writes'", true),
        ("effect = 'destroys'", false),
        ("effect = 'writes', roles = 'new'", false),
        ("effect = 'writes', approver = 'caller'", false),
        ("name = 'all'", false),
    ] {
        let policy = policy(&format!(
            "{{ tools = '*', decision = 'ask', {keys} }},
         {{ tools = 'files_write', decision = 'ask', standing_seconds = 60, expiry_seconds = 9000 }}"
        ));
        let terms = terms_for(&policy, &caller("local", "u", "new")).unwrap();
        let expected = if gives_way { (true, 9000) } else { (false, 900) };
        assert_eq!((terms.standing.is_some(), terms.expiry.as_secs()), expected, "{keys}");
    }
}

#[test]
fn another_spelling_of_a_uri_is_not_granted_with_its_prefix() {
    let policy = with_default("deny", "{ resources = 'file:///public/*', decision = 'allow' }");
    let listed = |uri| policy.lists(&caller("local", "u", ""), &policy.resource("files", uri));
    assert!(listed("file:///public/a..b") && listed("file:///public/{path}"));
    for uri in [
        "file:///public/../secret",
        "file:///public/%2e%2E%2Fsecret",
        "file:///public/..\\secret",
        "file:///public/.\t./secret",
        "file:///secret/../public/a",
    ] {
        assert!(!listed(uri), "{uri}");
    }
}

#[test]
fn ask_is_between_deny_and_allow_and_an_approver_must_satisfy_every_rule() {
    let policy = policy(
        "{ tools = '*', decision = 'allow' }, { tools = '*', decision = 'ask', name = 'own' },
         { tools = '*', roles = 'new', decision = 'ask', approver_roles = ['lead', 'chief'] },
         { tools = '*', roles = 'new', decision = 'ask', approver = 'others', expiry_seconds = 9 },
         { tools = '*', roles = 'guest', decision = 'deny' },",
    );
    let terms = |role| terms_for(&policy, &caller("local", "u", role));
    assert_eq!(outcome(&policy, "new", &write(&policy), "{}"), "ask own");
    let accepted = |terms: &Terms| {
        [(true, ""), (true, "lead"), (false, ""), (false, "chief")]
            .map(|(is_caller, role)| terms.accept(is_caller, &[role.into()].into()))
    };
    assert_eq!(accepted(&terms("staff").unwrap()), [true, true, false, false]);
    assert_eq!(accepted(&terms("new").unwrap()), [false, false, false, true]);
    assert_eq!(terms("new").unwrap().expiry, Duration::from_secs(9));
    assert_eq!(terms("guest"), None);
    assert!(policy.lists(&caller("local", "u", "new"), &write(&policy)));
}

#[test]
fn a_person_is_a_realm_and_a_subject() {
    let policy = policy(
        "{ tools = '*', decision = 'deny', except_roles = 'admin', \
               except_subjects = ['u1', { realm = 'https://idp', subject = 'u2' }] }",
    );
    let listed =
        |realm, subject, role| policy.lists(&caller(realm, subject, role), &write(&policy));
    assert!(
        listed("local", "u1", "") && listed("https://idp", "u2", "") && listed("x", "y", "admin")
    );
    assert!(!listed("https://idp", "u1", "") && !listed("local", "u2", ""));
}

#[test]
fn a_role_with_a_realm_counts_only_there() {
    let role = "{ realm = 'https://staff', role = 'lead' }";
    let listed = |key: &str| {
        let policy = policy(&format!("{{ tools = '*', decision = 'deny', {key} = {role} }}"));
        ["https://staff", "https://customers", "local"]
            .map(|realm| policy.lists(&caller(realm, "u", "lead"), &write(&policy)))
    };
    assert_eq!(listed("except_roles"), [true, false, false]);
    assert_eq!(listed("roles"), [false, true, true]);

    let policy = policy(&format!("{{ tools = '*', decision = 'ask', approver_roles = {role} }}"));
    let terms = |realm| terms_for(&policy, &caller(realm, "u", "")).unwrap();
    let (staff, customers) = (terms("https://staff"), terms("https://customers"));
    assert!(staff.accept(false, &["lead".into()].into()));
    for is_caller in [true, false] {
        assert!(!customers.accept(is_caller, &["lead".into()].into()));
    }
    assert!(customers.approvers("u").contains("names no role"));
    assert!(policy.warnings(&Inventory::default()).concat().contains("not among the issuers"));
}

#[test]
fn a_rule_with_conditions_refuses_calls_but_hides_nothing() {
    let policy = policy(
        "{ tools = '*', decision = 'deny', when = [{ argument = 'size', present = true }, \
               { argument = 'size', greater_than = 9 }], unless = { argument = 'dry', equals = true } }",
    );
    let caller = caller("local", "u", "");
    assert!(policy.lists(&caller, &write(&policy)));
    for (arguments, allowed) in [
        ("{}", true),
        (r#"{"size":9}"#, true),
        (r#"{"size":10,"dry":true}"#, true),
        (r#"{"size":10,"dry":false}"#, false),
        (r#"{"size":10}"#, false),
        (r#"{"size":"1"}"#, false),
    ] {
        assert_eq!(allows(&policy, &caller, arguments), allowed, "{arguments}");
    }
}

#[test]
fn an_allow_rule_that_cannot_be_evaluated_refuses_too() {
    let policy =
        policy("{ tools = '*', decision = 'allow', when = { argument = 'n', equals = 1 } }");
    assert!(!allows(&policy, &caller("local", "u", ""), r#"{"n":"1"}"#));
}

#[test]
fn another_spelling_of_a_uri_does_not_escape_its_rule() {
    let policy = policy("{ resources = ['file:///secret/*', 'wiki://home'], decision = 'deny' }");
    let listed = |name| policy.lists(&caller("local", "u", ""), &policy.resource("files", name));
    assert!(listed("file:///public/a"));
    for uri in [
        "wiki://Home/",
        "file:///secret/a",
        "FILE:///public/../secret/a",
        "file:///%73ecret/a",
        "file:///public/..%2Fsecret/a",
        "file://localhost/secret/a",
        "file:////secret//a",
    ] {
        assert!(!listed(uri), "{uri}");
    }
}

#[test]
fn likely_mistakes_are_reported() {
    let policy = policy(
            "{ tools = ['files_write', 'files_wirte', 'down_*'], decision = 'deny' },
         { tools = 'files_*', subjects = 'u', decision = 'deny', when = { argument = 'pth', equals = '' } },",
        );
    let inventory = Inventory {
        offers: vec![(write(&policy).into(), Some(vec!["path"]))],
        unseen: vec!["down"],
        outside_realms: vec!["https://idp"],
        ..Inventory::default()
    };
    let warnings = policy.warnings(&inventory);
    assert_eq!(warnings.len(), 3, "{warnings:?}");
    assert_eq!(
        warnings[0],
        "the rule (line 2) matches no tool with `files_wirte`; did you mean `files_write`?"
    );
    assert!(warnings[1].contains("`pth`, which `files_write` does not take"));
    assert!(warnings[2].contains("`u` of the realm `local`"));
}

#[test]
fn what_would_undo_a_default_of_deny_is_reported() {
    let policy = with_default(
        "deny",
        "{ name = 'a', tools = 'files_*', effect = 'writes', decision = 'ask' },
         { name = 'a', tools = 'files_*', except_tools = 'write', decision = 'allow' }",
    );
    let inventory =
        Inventory { offers: vec![(write(&policy).into(), None)], ..Inventory::default() };
    let warnings = policy.warnings(&inventory).join("\n");
    for part in [
        "although the default is `deny`",
        "several rules have the name `a`",
        "no tool with `write`",
    ] {
        testkit::assert_contains(&warnings, part);
    }
}
