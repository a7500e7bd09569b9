use futures::future::join_all;
use serde_json::json;
use testkit::assert_contains;

use crate::drupal::{Author, KINDS, TestApp, minimal, unique, with};

#[tokio::test]
async fn two_users_and_an_admin_at_once_each_get_their_own_rights() {
    let app = TestApp::start(&[]).await;
    let (bob, admin) = (app.author("bob").await, app.author("editor").await);
    let people = [&app.alice, &bob, &admin];
    let pairs = (0..3).flat_map(|owner| (0..3).map(move |actor| (owner, actor)));
    for kind in KINDS {
        let check = async |(owner, actor): (usize, usize)| {
            let title = unique(&format!("Of {owner} for {actor}"));
            let uuid = people[owner].draft(kind, &title).await;
            assert_eq!(people[actor].count(kind, &title).await, usize::from(owner == actor));
            try_everything(people[owner], people[actor], kind, &uuid, owner == actor || actor == 2)
                .await;
        };
        join_all(pairs.clone().map(check)).await;
    }
}

async fn try_everything(
    owner: &Author,
    actor: &Author,
    kind: &str,
    uuid: &serde_json::Value,
    may: bool,
) {
    let (item, renamed) = (json!({ "uuid": uuid }), unique("Renamed"));
    let edit = json!({ "uuid": uuid, "title": renamed });
    let [get, update, delete] = ["get", "update", "delete"].map(|verb| format!("{verb}_{kind}"));
    if may {
        actor.write(&update, edit).await;
        assert_eq!(actor.fields(kind, uuid).await["title"], renamed);
        assert_eq!(owner.count(kind, &renamed).await, 1, "an edit keeps the owner");
        actor.write("submit_for_review", item.clone()).await;
        assert_eq!(actor.write(&delete, item).await["status"], "deleted");
    } else {
        for (tool, arguments) in
            [(&*get, &item), (&update, &edit), ("submit_for_review", &item), (&delete, &item)]
        {
            assert_contains(
                actor.call(tool, arguments.clone()).await.tool_error(),
                "with that uuid",
            );
        }
        let borrowed = owner.preview(&delete, item).await;
        assert_contains(
            actor.call(&delete, borrowed).await.tool_error(),
            "not from a preview of this call",
        );
    }
}

#[tokio::test]
async fn drupal_decides_who_is_a_user_and_who_is_an_admin() {
    let app = TestApp::start(&[]).await;
    for name in ["nobody", "blocked"] {
        let reply = app.author(name).await.call("list_tags", json!({})).await;
        assert_contains(
            reply.tool_error(),
            &format!("no active account `{name}@example.org`. Sign in to the site"),
        );
    }
    let shared =
        with(minimal("announcement", "Shared"), &json!({ "affinity_groups": ["GPU Users"] }));
    let our_admin =
        Author(app.stack.client(testkit::Era::Modern, "--sub bob@example.org --role admin").await);
    assert_contains(
        our_admin.call("create_announcement", shared.clone()).await.tool_error(),
        "not a coordinator",
    );
    assert_eq!(
        app.author("editor").await.write("create_announcement", shared).await["status"],
        "saved"
    );
}

#[tokio::test]
async fn a_confirmation_is_for_one_write_of_what_was_previewed() {
    let app = TestApp::start(&[]).await;
    for kind in KINDS {
        let (title, create, update) =
            (unique("Once"), format!("create_{kind}"), format!("update_{kind}"));
        let confirming = app.alice.preview(&create, minimal(kind, &title)).await;
        let other =
            app.alice.call(&create, with(confirming.clone(), &json!({ "title": "Other" }))).await;
        assert_contains(other.tool_error(), "with these arguments");

        let before = app.relay.writes();
        let replies = join_all((0..8).map(|_| app.alice.call(&create, confirming.clone()))).await;
        let firsts = replies.iter().filter(|reply| reply.structured()["repeated"] == false).count();
        assert_eq!(
            (firsts, app.relay.writes() - before, app.alice.count(kind, &title).await),
            (1, 1, 1)
        );

        let uuid = &replies[0].structured()["uuid"];
        let early = app.alice.preview(&update, json!({ "uuid": uuid, "title": "Early" })).await;
        app.alice.write(&update, json!({ "uuid": uuid, "body": "Meanwhile" })).await;
        assert_contains(
            app.alice.call(&update, early).await.tool_error(),
            "has changed since the preview",
        );

        let late = app.alice.preview(&update, json!({ "uuid": uuid, "title": "Late" })).await;
        app.stack
            .sandbox
            .storage
            .execute("drupal", "UPDATE confirmations SET deadline = deadline - 600000")
            .await;
        assert_contains(app.alice.call(&update, late).await.tool_error(), "has expired");
        assert_eq!(app.alice.fields(kind, uuid).await["title"], title);
    }
}
