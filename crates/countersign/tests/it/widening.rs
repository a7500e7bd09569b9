//! No change of a catalog, no toolset and no search lets a call run that was refused or held.

use std::fmt::Write;

use futures::future::join_all;
use proptest::{prelude::*, strategy::ValueTree, test_runner::TestRunner};
use serde_json::{Value, json};
use testkit::{
    Client, Era, Stack,
    fixture::{Dialect, Fixture},
};

use crate::{
    changes::{refreshed, tool},
    up,
};

/// The fixture answers any tool whose name starts like these. The last two get the same canonical name.
const NAMES: [&str; 5] = ["added_get", "added_put", "added_drop", "added_a_b", "added_a.b"];
/// The servers behind each gateway, each of which is one case.
const SERVERS: usize = 12;

/// One server's settings, in which `NS` stands for its namespace, and its lists before and after.
#[derive(Debug)]
struct Case {
    settings: String,
    before: Vec<Value>,
    after: Vec<Value>,
}

fn tools() -> impl Strategy<Value = Vec<Value>> {
    let hints = any::<[Option<bool>; 2]>();
    prop::array::uniform5(prop::option::weighted(0.75, hints)).prop_map(|all| {
        let listed = NAMES.into_iter().zip(all).filter_map(|(name, hints)| Some((name, hints?)));
        let define = |(name, hints): (_, [_; 2])| {
            let hints = ["readOnlyHint", "destructiveHint"].into_iter().zip(hints);
            let mut tool = tool(name);
            tool["annotations"] = hints.filter_map(|(key, hint)| Some((key, hint?))).collect();
            tool
        };
        listed.map(define).collect()
    })
}

fn case() -> impl Strategy<Value = Case> {
    const SELECTION: &str = r"tools = 'NS_(\*|\*|added_get|\*_\?_\?|\*p\*)'\n(except_tools = 'NS_added_(get|put)'\n)?(effect = '(reads|writes|destroys)'\n)?";
    let rule = |rest| format!(r"\[\[rules\]\]\n{SELECTION}{rest}\n");
    let settings = format!(
        r"(reads = 'added_(get|\*p\*)'\n)?\[toolsets\.NS-set\]\n{SELECTION}search = true\n{}({}){{0,3}}",
        rule("decision = '(ask|deny)'"),
        rule(r"decision = '(allow|allow|ask|deny)'(\nmode = 'watch')?")
    );
    let settings = prop::string::string_regex(&settings).unwrap();
    (settings, tools(), tools()).prop_map(|(settings, before, after)| Case {
        settings,
        before,
        after,
    })
}

/// The ways in which a call of `name` reaches the fixture, of all that there are.
async fn ways_that_run(
    stack: &Stack,
    client: &Client,
    fixture: &Fixture,
    namespace: &str,
    name: &str,
) -> Vec<&'static str> {
    let (canonical, toolset) = (format!("{namespace}_{name}"), format!("/mcp/{namespace}-set"));
    let (inner, mut ways) = (json!({ "name": canonical }), Vec::new());
    for (way, path, tool, arguments) in [
        ("merged", "/mcp", &*canonical, json!({})),
        ("server", &format!("/mcp/{namespace}"), name, json!({})),
        ("toolset", &toolset, &canonical, json!({})),
        ("read", &toolset, "gateway_call_read_tool", inner.clone()),
        ("write", &toolset, "gateway_call_write_tool", inner.clone()),
    ] {
        client.at(&stack.url(path)).call(tool, arguments).await;
        ways.extend(fixture.state().calls.pop().map(|_| way));
    }
    ways
}

/// Checks one case, and returns how many of its calls ran at first, and how many did not.
async fn check(
    stack: &Stack,
    clients: &[Client],
    fixture: &Fixture,
    namespace: String,
    case: &Case,
) -> [usize; 2] {
    let (mut first, mut counts) = (Vec::new(), [0, 0]);
    for is_changed in [false, true] {
        if is_changed {
            fixture.state().extra_tools.clone_from(&case.after);
        }
        refreshed(fixture).await;
        let calls = clients.iter().flat_map(|client| NAMES.map(|name| (client, name)));
        for (place, (client, name)) in calls.enumerate() {
            let ways = ways_that_run(stack, client, fixture, &namespace, name).await;
            if is_changed {
                let allowed: &Vec<_> = &first[place];
                assert!(
                    ways.iter().all(|way| allowed.contains(way)),
                    "{name} ran by {ways:?}: {case:#?}"
                );
            } else {
                assert!(
                    ways.is_empty() || ways.contains(&"merged"),
                    "{name} ran by {ways:?}: {case:#?}"
                );
                counts[usize::from(ways.is_empty())] += 1;
                first.push(ways);
            }
        }
    }
    counts
}

#[tokio::test]
async fn nothing_turns_a_refused_or_held_call_into_an_allowed_one() {
    let mut runner = TestRunner::new(testkit::seeded());
    for default in ["allow", "ask", "deny"] {
        let mut config = format!("policy.default = '{default}'\nlimits.calls_per_minute = 0\n");
        let (mut servers, mut read_scopes) = (Vec::new(), Vec::new());
        for number in 0..SERVERS {
            let (case, namespace) =
                (case().new_tree(&mut runner).unwrap().current(), format!("s{number}"));
            let fixture = Fixture::start(Dialect::Modern).await;
            fixture.state().extra_tools.clone_from(&case.before);
            writeln!(
                config,
                "[upstreams.{namespace}]\nurl = '{}'\nrefresh_seconds = 1",
                fixture.url()
            )
            .unwrap();
            config += &case.settings.replace("NS", &namespace);
            read_scopes.push(format!("{namespace}:read"));
            servers.push((fixture, namespace, case));
        }
        let stack = up(&config).await;
        for (_, namespace, _) in &servers {
            stack.process.wait_for(&format!("is up namespace={namespace:?}")).await;
        }
        let reader = format!("--sub reader --scope {}", read_scopes.join(","));
        let clients = [
            stack.client(Era::Modern, "--sub writer").await,
            stack.client(Era::Legacy, &reader).await,
        ];
        let checks = servers.iter().map(|(fixture, namespace, case)| {
            check(&stack, &clients, fixture, namespace.clone(), case)
        });
        let counts = join_all(checks).await;
        for side in 0..2 {
            assert!(
                counts.iter().any(|counts| counts[side] > 0),
                "with `{default}`, the cases prove nothing"
            );
        }
    }
}
