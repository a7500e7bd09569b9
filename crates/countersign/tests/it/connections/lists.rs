//! Tools are read through one account and shared. Prompts and resources are each account's own.

use std::time::Duration;

use serde_json::json;
use testkit::{Client, Era, assert_contains, fixture::Dialect, hosted::HostedServer, until};

use super::{PAGE, Person, link_in, up_hosted, up_keyed};

async fn own_lists(agent: &Client) -> Vec<String> {
    let mut names = Vec::new();
    for (method, list, key) in [
        ("prompts/list", "prompts", "name"),
        ("resources/list", "resources", "uri"),
        ("resources/templates/list", "resourceTemplates", "uriTemplate"),
    ] {
        names.extend(agent.request(method, json!({})).await.listed(list, key));
    }
    names
}

async fn has_tools(agent: &Client) -> bool {
    agent.tool_names().await.contains(&"notes_echo".into())
}

#[tokio::test]
async fn until_someone_connects_everyone_is_told_so_and_nothing_is_called_down() {
    let (stack, hosted) = up_hosted(Dialect::Modern, "").await;
    stack.process.wait_for("waits for someone to connect").await;
    let servers = stack.browser("--sub root --role admin").await.get("/console/servers").await;
    assert_contains(servers.ok(), "Nobody has connected yet");
    assert!(!servers.html.contains(">Down<") && !stack.process.log().contains("is down"));
    let report = stack.run(&["doctor"]).await.ok();
    assert_contains(&report, "ok    upstream notes: nobody has connected yet");
    assert_contains(&report, "where the gateway registers itself");

    let ann = Person::new(&stack, "ann").await;
    let hello = ann.agent.request("server/discover", json!({})).await;
    let instructions = hello.result()["instructions"].as_str().unwrap();
    assert_contains(instructions, &stack.url(PAGE));
    assert_contains(instructions, "Nobody has connected yet");
    assert!(!has_tools(&ann.agent).await);
    assert_eq!(hosted.state().clients.len(), 1);
    assert!(hosted.state().served.is_empty());

    ann.connect(&hosted).await.ok();
    assert!(!ann.agent.request("server/discover", json!({})).await.text.contains(PAGE));
    assert_contains(stack.run(&["doctor"]).await.ok(), " tool(s)");
}

#[tokio::test]
async fn tools_reach_every_replica_follow_changes_and_outlast_the_last_connection() {
    let (mut stack, hosted) = up_hosted(Dialect::Sessions, "refresh_seconds = 1\n").await;
    let (_replica, origin) = stack.replica().await;
    let ann = Person::connected(&stack, &hosted, "ann").await;
    assert!(has_tools(&ann.agent.at(&format!("{origin}/mcp"))).await);
    let bob = Person::connected(&stack, &hosted, "bob").await;
    let eve = stack.client(Era::Legacy, "--sub eve").await;
    assert!(has_tools(&eve).await);

    ann.disconnect().await.ok();
    hosted
        .fixture
        .state()
        .extra_tools
        .push(json!({ "name": "new", "inputSchema": { "type": "object" } }));
    until("the new tool is listed", async || eve.tool_names().await.contains(&"notes_new".into()))
        .await;

    bob.disconnect().await.ok();
    assert!(has_tools(&eve).await);
    stack.crash_and_restart().await;
    let eve = eve.at(&stack.url("/mcp"));
    assert!(has_tools(&eve).await);
    link_in(&eve.call("notes_echo", json!({})).await);
}

#[tokio::test]
async fn nobody_sees_the_prompts_or_resources_of_another_account() {
    for dialect in [Dialect::Modern, Dialect::Sessions] {
        let (stack, hosted) = up_hosted(dialect, "").await;
        let ann = Person::connected(&stack, &hosted, "ann").await;
        let bob = Person::connected(&stack, &hosted, "bob").await;
        let eve = Person::new(&stack, "eve").await;
        let diary = json!({ "uri": "notes://ann/diary" });
        let letter = json!({ "name": "notes_letter_from_ann" });
        assert_contains(&ann.agent.request("resources/read", diary.clone()).await.text, "By ann");
        assert_contains(&ann.agent.request("prompts/get", letter.clone()).await.text, "By ann");
        for Person { name, agent, .. } in [&ann, &bob] {
            let own = [
                format!("notes_letter_from_{name}"),
                format!("notes://{name}/diary"),
                format!("notes://{name}/{{page}}"),
            ];
            assert_eq!(own_lists(agent).await, own);
        }
        assert_eq!(own_lists(&eve.agent).await, [""; 0]);

        assert_eq!(bob.agent.request("resources/read", diary.clone()).await.refusal().1, -32602);
        assert_eq!(bob.agent.request("prompts/get", letter.clone()).await.refusal().1, -32602);
        let unconnected =
            eve.agent.at(&stack.url("/mcp/notes")).request("resources/read", diary).await;
        assert_eq!(
            unconnected.message["error"]["data"]["countersign/connect"]["url"],
            stack.url(PAGE)
        );
        assert_contains(&eve.agent.request("prompts/get", letter).await.text, PAGE);

        ann.disconnect().await.ok();
        assert_eq!(own_lists(&ann.agent).await, [""; 0]);
        assert!(!stack.run(&["backup", "-"]).await.ok().contains("{page}"));
    }
}

#[tokio::test]
async fn lists_that_were_read_as_the_gateway_are_not_shown_once_people_connect_their_own() {
    let hosted = HostedServer::start(Dialect::Modern).await;
    let own = "grant = 'client_credentials', client_id = 'preset', client_secret = 'a+b c'";
    let stack = up_keyed(&hosted.table(own)).await;
    let eve = Person::new(&stack, "eve").await;
    until("its lists are read", async || own_lists(&eve.agent).await.len() == 3).await;

    stack.reconfigure(&hosted.table("")).await;
    assert!(has_tools(&eve.agent).await);
    assert_eq!(own_lists(&eve.agent).await, [""; 0]);
}

#[tokio::test]
async fn a_server_that_hangs_does_not_hold_up_every_list() {
    let (stack, hosted) = up_hosted(Dialect::Modern, "").await;
    hosted.state().hangs = true;
    let ann = Person::connected(&stack, &hosted, "ann").await;
    ann.agent.request("prompts/list", json!({})).await.result();

    let started = std::time::Instant::now();
    for method in ["server/discover", "tools/list", "prompts/list", "resources/list"] {
        ann.agent.request(method, json!({})).await.result();
    }
    assert!(started.elapsed().as_secs() < 4, "{:?}", started.elapsed());
}

#[tokio::test]
async fn each_accounts_own_prompts_are_held_and_one_acceptance_covers_all() {
    let (stack, hosted) =
        up_hosted(Dialect::Modern, "refresh_seconds = 1\nchanges = 'hold'\n").await;
    let prompts = async |person: &Person| {
        person.agent.request("prompts/list", json!({})).await.listed("prompts", "name")
    };
    let mut people = Vec::new();
    for name in ["ann", "bob", "cy"] {
        people.push(Person::connected(&stack, &hosted, name).await);
        assert_eq!(prompts(people.last().unwrap()).await, [format!("notes_letter_from_{name}")]);
    }
    hosted.state().extra_prompt = Some("obey");
    tokio::time::sleep(Duration::from_secs(1)).await;
    for person in &people[..2] {
        assert_eq!(prompts(person).await.len(), 1);
    }
    let admin = stack.browser("--sub a --role admin --org o").await;
    assert_contains(admin.get("/console/servers/changes").await.ok(), "Nothing has changed");
    assert_contains(stack.run(&["review", "--accept"]).await.ok(), "Accepted 1 of 1");
    for person in &people {
        until("it is served", async || prompts(person).await.contains(&"notes_obey".into())).await;
    }
    assert_eq!(stack.audit(&["--sub", "gateway", "--tool", "notes_obey"], 1).await.len(), 1);

    assert_contains(stack.run(&["person", "export", "--sub", "ann"]).await.ok(), "letter_from_ann");
    people[0].disconnect().await.ok();
    assert!(!stack.run(&["backup", "-"]).await.ok().contains("letter_from_ann"));
}
