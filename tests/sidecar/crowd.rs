//! Many clients and watchers at once, while the server is killed.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread::{scope, sleep};
use std::time::Duration;

use serde_json::{Value, json};
use sinter_harness::{Server, http_client, wait_until};

use crate::client::{Exchange, Watch, body, converge, each, values};
use crate::suite::project;
use crate::watches::View;

const CLIENTS: usize = 50;
const STACKS: usize = 200;
const WATCHERS: usize = 200;
const ROUNDS: usize = 3;
const PAUSE: Duration = Duration::from_millis(200);

/// Each round keeps one resource, drops one and adds one.
fn template(round: usize) -> Value {
    let slow = json!({"type": "test::Resource", "properties": {"value": round, "delay": "100ms"}});
    let resources = json!({"kept": slow, format!("r{round}"): slow});
    json!({"template": json!({"resources": resources, "outputs": {"round": {"value": "${kept.value}"}}}).to_string()})
}

fn watched(watcher: usize) -> String {
    if watcher.is_multiple_of(10) { "/v1/watch".into() } else { format!("/v1/stacks/s{watcher}/watch") }
}

/// Lets the threads go even if the test fails.
struct Finish<'a>(&'a AtomicBool, Server);

impl Drop for Finish<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::SeqCst);
    }
}

#[test]
fn every_acknowledged_update_and_every_watch_survives_kills() {
    let project = project();
    let (server, client) = (project.serve(""), http_client());
    let url = server.url.clone();
    let (acknowledged, over) = (AtomicUsize::new(0), AtomicBool::new(false));
    let views: Vec<Mutex<View>> = (0..WATCHERS).map(|_| Mutex::default()).collect();

    let watch = |watcher: usize| {
        let mut cursor = None;
        while !over.load(Ordering::SeqCst) {
            let request = client.get(format!("{url}{}", watched(watcher))).bearer_auth(Server::TOKEN);
            if let Some(mut watch) = Watch::open(request, cursor.clone()) {
                watch.by_ref().for_each(|changes| views[watcher].lock().unwrap().apply(&changes));
                cursor = watch.cursor;
            }
            sleep(PAUSE);
        }
    };
    let update = |stack: usize, round: usize| {
        while !over.load(Ordering::SeqCst) {
            let request = client.put(format!("{url}/v1/stacks/s{stack}")).bearer_auth(Server::TOKEN);
            if let Ok(answer) = request.header("Idempotency-Key", round).json(&template(round)).send() {
                assert_eq!(answer.status(), 202, "{:?}", answer.text());
                acknowledged.fetch_add(1, Ordering::SeqCst);
                return;
            }
            sleep(PAUSE);
        }
    };

    scope(|threads| {
        let Finish(_, server) = &mut Finish(&over, server);
        for watcher in 0..WATCHERS {
            threads.spawn(move || watch(watcher));
        }
        for client in 0..CLIENTS {
            let stacks = (client..STACKS).step_by(CLIENTS);
            threads.spawn(move || {
                (1..=ROUNDS).for_each(|round| stacks.clone().for_each(|it| update(it, round)))
            });
        }
        for quarter in 1..=4 {
            wait_until("updates", || acknowledged.load(Ordering::SeqCst) >= STACKS * ROUNDS * quarter / 4);
            server.restart();
        }

        // Nobody asks for this work to go on.
        wait_until("every stack to settle", || {
            let page = server.get("/v1/stacks").expect(200);
            page["stacks"].as_array().unwrap().iter().all(|stack| !stack["outcome"].is_null())
        });
        for stack in 0..STACKS {
            let report = server.get(&format!("/v1/stacks/s{stack}")).expect(200);
            assert_eq!(report["outcome"], "complete", "{report}");
            assert_eq!((&report["outputs"]["round"], &report["traversal"]), (&json!(ROUNDS), &json!("3")));
            let resources = server.get(&format!("/v1/stacks/s{stack}/resources")).expect(200);
            assert_eq!(each(&resources["resources"], "name"), ["kept", "r3"]);
        }
        for (watcher, view) in views.iter().enumerate() {
            let expected = View::fresh(server, &watched(watcher)).present();
            assert!([2, STACKS].contains(&expected.len()));
            wait_until("a watcher to catch up", || view.lock().unwrap().present() == expected);
        }
    });
}

#[test]
fn a_busy_stack_and_a_stalled_watcher_hold_no_other_stack_up() {
    let project = project();
    let server = project.serve("");
    let _unread = Watch::open(server.get("/v1/stacks/busy/watch"), None).unwrap();
    let slow = json!({"type": "test::Resource", "properties": {"delay": "1h"}});
    let resources: Value = (0..2000).map(|index| (format!("r{index}"), slow.clone())).collect();
    server.put("/v1/stacks/busy").json(&body(resources)).expect(202);
    converge(&server, "small", &body(values(["a"])));
    assert_eq!(server.get("/v1/stacks/busy").expect(200)["outcome"], Value::Null);
}
