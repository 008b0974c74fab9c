//! The contract of a lifecycle watch.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use sinter_harness::Server;
use sinter_harness::rest::Match;

use crate::client::{Exchange, Watch, body, converge, delete, text, thing, values, with_rest};
use crate::suite::project;

/// What a client has been told. It checks each change against the contract.
#[derive(Default)]
pub struct View(BTreeMap<String, (String, usize)>);

const LIVES: [&str; 3] = ["alive", "dying", "dead"];

impl View {
    pub fn apply(&mut self, changes: &[Value]) {
        for change in changes {
            let life = LIVES.iter().position(|life| change["life"] == *life).unwrap();
            let before = self.0.insert(text(&change["id"]).into(), (text(&change["name"]).into(), life));
            assert!(before.is_none_or(|(_, before)| before < life), "{change} is no step forward");
        }
    }

    /// The id, name and life of all that is not dead.
    pub fn present(&self) -> Vec<(String, String, usize)> {
        let present = self.0.iter().filter(|(_, (_, life))| LIVES[*life] != "dead");
        present.map(|(id, (name, life))| (id.clone(), name.clone(), *life)).collect()
    }

    /// What a new watcher is told first.
    pub fn fresh(server: &Server, path: &str) -> Self {
        let mut view = Self::default();
        view.apply(&watch(server, path, None).next().unwrap());
        view
    }
}

fn watch(server: &Server, path: &str, cursor: Option<String>) -> Watch {
    Watch::open(server.get(path), cursor).unwrap()
}

/// The next event, as `name:life` in order.
fn next(watch: &mut Watch) -> Vec<String> {
    let changes = watch.next().unwrap();
    let mut lives: Vec<_> =
        changes.iter().map(|it| format!("{}:{}", text(&it["name"]), text(&it["life"]))).collect();
    lives.sort();
    lives
}

const WEB: &str = "/v1/stacks/web/watch";

#[test]
fn an_event_comes_first_and_then_only_when_a_life_changes() {
    let (_project, rest, server) = with_rest("");
    let (mut stacks, mut resources) = (watch(&server, "/v1/watch", None), watch(&server, WEB, None));
    assert!(next(&mut stacks).is_empty() && next(&mut resources).is_empty());
    converge(&server, "web", &body(json!({"a": thing("one")})));
    assert_eq!(next(&mut stacks), ["web:alive"]);
    assert_eq!(next(&mut resources), ["a:alive"]);

    assert_eq!(converge(&server, "web", &body(json!({"a": thing("two")})))["changes"]["a"], "updated");
    let hold = rest.hold(Match::new("DELETE", "/things"));
    server.delete("/v1/stacks/web").expect(202);
    assert_eq!(next(&mut stacks), ["web:dying"]);
    assert_eq!(next(&mut resources), ["a:dying"]);
    assert_eq!(next(&mut watch(&server, "/v1/watch", None)), ["web:dying"]);
    assert_eq!(next(&mut watch(&server, WEB, None)), ["a:dying"]);
    hold.release();
    assert_eq!(next(&mut stacks), ["web:dead"]);
    assert_eq!(next(&mut resources), ["a:dead"]);
    assert!(next(&mut watch(&server, "/v1/watch", None)).is_empty());
}

#[test]
fn what_was_missed_coalesces_and_a_name_used_again_is_a_new_id() {
    let project = project();
    let mut server = project.serve("");
    converge(&server, "web", &body(values(["kept", "again"])));
    let cursors = ["/v1/watch", WEB].map(|path| {
        let mut watch = watch(&server, path, None);
        watch.next();
        watch.cursor
    });
    converge(&server, "web", &body(values(["kept", "brief"])));
    converge(&server, "web", &body(values(["kept", "again"])));
    converge(&server, "brief", &body(values(["a"])));
    delete(&server, "brief");
    converge(&server, "brief", &body(values(["a"])));
    server.restart();

    let [stacks, resources] = cursors;
    assert_eq!(next(&mut watch(&server, "/v1/watch", stacks)), ["brief:alive", "brief:dead"]);
    let mut resources = watch(&server, WEB, resources);
    assert_eq!(next(&mut resources), ["again:alive", "again:dead", "brief:dead"]);
    converge(&server, "web", &body(values(["kept", "again", "last"])));
    assert_eq!(next(&mut watch(&server, WEB, resources.cursor)), ["last:alive"]);
}

#[test]
fn a_watcher_follows_moves_and_resources_that_are_wanted_again_while_dying() {
    let (_project, rest, server) = with_rest("");
    let (mut watcher, mut view) = (watch(&server, WEB, None), View::default());
    converge(&server, "web", &body(json!({"a": thing("a"), "b": thing("b")})));
    let hold = rest.hold(Match::new("DELETE", "/things"));
    server.put("/v1/stacks/web").json(&body(json!({"a": thing("a")}))).expect(202);
    hold.wait_for(1);
    server.put("/v1/stacks/web").json(&body(json!({"a": thing("a"), "b": thing("b")}))).expect(202);
    hold.release();
    let moved = json!({"resources": {"c": thing("a"), "b": thing("b")}, "moved": {"a": "c"}});
    converge(&server, "web", &json!({"template": moved.to_string()}));

    let expected = View::fresh(&server, WEB).present();
    assert_eq!(expected.len(), 2);
    while view.present() != expected {
        view.apply(&watcher.next().unwrap());
    }
}

#[test]
fn a_cursor_that_the_log_has_left_behind_gets_410() {
    let project = project();
    let server = project.serve("--keep-events 20 --keep-deleted 0s");
    let cursor = || {
        let mut watch = watch(&server, WEB, None);
        watch.next();
        watch.cursor.unwrap()
    };
    converge(&server, "web", &body(values(["a"])));
    let old = cursor();
    converge(&server, "web", &body(values(0..30)));
    server.get(WEB).header("Last-Event-ID", &old).expect(410);
    server.get("/v1/watch").header("Last-Event-ID", "99").expect(410);
    assert!(server.get("/v1/stacks/web/events").expect(200)["events"].as_array().unwrap().len() <= 23);

    // Once its history is purged, a name's numbers start again.
    server.delete("/v1/stacks/web").expect(202);
    sinter_harness::wait_until("the purge", || {
        server.get("/v1/stacks/web/events").send().unwrap().status() == 404
    });
    converge(&server, "web", &body(values(["a"])));
    assert_ne!(cursor(), old);
    server.get(WEB).header("Last-Event-ID", &old).expect(410);
}
