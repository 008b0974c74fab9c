//! The one feed of outcomes and drift.

use serde_json::{Value, json};
use sinter_harness::{Server, http_client, wait_until};

use crate::client::{Exchange, Watch, body, converge, delete, each, outcome, text, thing, values};
use crate::stores::{in_a_folder, in_postgres, on_each_store};

fn feed(server: &Server, query: &str) -> Value {
    server.get(&format!("/v1/feed?{query}")).expect(200)
}

/// Each entry in a few words.
fn told(page: &Value) -> Vec<String> {
    let entry = |entry: &Value| match &entry["drift"] {
        Value::Null => ["stack", "operation", "outcome"].map(|field| text(&entry[field])).join(" "),
        drift => format!("{} drift {}", text(&entry["stack"]), drift["count"]),
    };
    page["entries"].as_array().unwrap().iter().map(entry).collect()
}

fn failing() -> Value {
    body(json!({"a": {"type": "test::Resource", "properties": {"fail_on": "create"}}}))
}

#[test]
fn the_feed_tells_each_outcome_once_and_resumes_after_a_kill() {
    on_each_store(|project, _| {
        let mut server = project.serve("");
        let mut labelled = body(values(["a"]));
        labelled["labels"] = json!({"team": "shop"});
        converge(&server, "web", &labelled);
        outcome(&server, &server.put("/v1/stacks/db").json(&failing()).expect(202));
        let first = feed(&server, "limit=1");
        assert_eq!(told(&first), ["web up complete"]);
        assert_eq!(first["next"], first["cursor"]);

        server.restart();
        server.post("/v1/stacks/web/runs").expect(201);
        delete(&server, "web");
        let rest = feed(&server, &format!("after={}", text(&first["entries"][0]["id"])));
        assert_eq!(told(&rest), ["db up failed", "web program superseded", "web delete complete"]);
        assert!(text(&rest["entries"][0]["reason"]).starts_with("a: "));
        assert_eq!(rest["entries"][2]["labels"], json!({"team": "shop"}));
        assert_eq!(rest["cursor"], feed(&server, "after=now")["cursor"]);

        assert_eq!(told(&feed(&server, "label=team=shop&outcome=complete")).len(), 2);
        let printed = server.client_project().run("feed --outcome failed --json").succeeds().json_lines();
        assert_eq!(printed, [rest["entries"][0].clone()]);
    });
}

#[test]
fn drift_is_told_when_it_appears_changes_and_ends_and_with_no_value() {
    on_each_store(|project, rest| {
        let server = project.serve("");
        converge(&server, "web", &body(json!({"a": thing("a"), "b": thing("b")})));
        let check =
            |repair: bool| server.post("/v1/stacks/web/drift").json(&json!({"repair": repair})).expect(200);
        let path = |index: usize| format!("/things/{}", text(&rest.objects("/things")[index]["id"]));
        check(false);
        rest.edit(&path(0), |object| object["name"] = "meddled".into());
        check(false);
        check(false);
        rest.remove(&path(1));
        outcome(&server, &check(true));
        check(false);
        check(false);

        let page = feed(&server, "");
        assert_eq!(told(&page)[1..], ["web drift 1", "web drift 2", "web repair complete", "web drift 0"]);
        assert_eq!(page["entries"][1]["drift"]["resources"][0]["properties"], json!(["/body/name"]));
        assert!(!page.to_string().contains("meddled"));
        assert_eq!(told(&feed(&server, "outcome=drift")).len(), 3);
    });
}

#[test]
fn a_cursor_from_one_host_follows_on_another_what_the_first_does() {
    in_postgres(|project, _| {
        let (first, second) = (project.serve(""), project.serve(""));
        let cursor = feed(&first, "after=now")["cursor"].clone();
        let following = second.client_project();
        let printing = following.spawn(&format!("feed --follow --after {}", text(&cursor)));
        for stack in ["web", "db"] {
            converge(&first, stack, &body(values(["a"])));
            wait_until("the entry", || printing.stdout().contains(&format!("{stack}  #1  up complete")));
        }
        assert_eq!(printing.stdout().lines().count(), 2);
    });
}

#[test]
fn a_token_gets_only_its_stacks_entries_and_its_cursor_moves_past_the_others() {
    let (_project, server) = crate::tokens::serve();
    let as_team = |query: &str| {
        http_client().get(format!("{}/v1/feed?{query}", server.url)).bearer_auth("team").expect(200)
    };
    let page = as_team("");
    assert_eq!(told(&page), ["a-web up complete"]);
    assert_eq!(page["cursor"], feed(&server, "")["cursor"]);
    assert!(told(&as_team("prefix=b-")).is_empty());
}

#[test]
fn a_cursor_of_another_history_has_expired() {
    let [(one, _), (other, _)] = [in_a_folder(), in_a_folder()];
    let (one, other) = (one.serve(""), other.serve(""));
    converge(&one, "web", &body(values(["a"])));
    let path = format!("/v1/feed?after={}", text(&feed(&one, "")["cursor"]));
    other.get(&path).expect(410);
    for stack in ["web", "db"] {
        converge(&other, stack, &body(values(["a"])));
    }
    assert!(text(&other.get(&path).expect(410)["detail"]).contains("`after=now`"));
    let mut watch = Watch::open(one.get("/v1/watch"), None).unwrap();
    watch.next();
    other.get("/v1/watch").header("Last-Event-ID", watch.cursor.unwrap()).expect(410);
    // As release 0.1.0 gave them.
    assert_eq!(
        Watch::open(other.get("/v1/watch"), Some("1".into())).unwrap().next().unwrap()[0]["name"],
        "db"
    );
    other.get("/v1/feed?after=yesterday").expect(400);
    assert_eq!(each(&feed(&other, "")["entries"], "stack"), ["web", "db"]);
}
