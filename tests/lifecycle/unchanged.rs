//! What stays as it is costs no call of its provider.

use serde_json::json;

use crate::world::{World, named};

#[test]
fn a_type_that_plans_on_change_is_asked_only_about_what_changes() {
    let World { project, rest } = World::new();
    let world = World { project: project.env("SINTER_LOG", "sinter=debug"), rest };
    let plans = |content: &str| {
        let page = json!({"type": "files::File", "properties": {"path": "/page", "content": content}});
        let up =
            world.resources(json!({"db": named("db"), "page": page})).run("up web -t stack.json").succeeds();
        let calls = up
            .stderr
            .lines()
            .filter(|it| it.contains("the call has ended") && it.contains("method=\"plan\""));
        ["db", "page"]
            .map(|name| calls.clone().filter(|it| it.contains(&format!("resource=\"{name}\""))).count())
    };
    assert!(plans("a").iter().all(|count| *count > 0));
    assert_eq!(plans("a"), [0, 0]);
    assert!(matches!(plans("b"), [0, count] if count > 0));
}
