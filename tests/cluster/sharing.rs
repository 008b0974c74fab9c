//! Any host takes any request, whichever holds the stack.

use std::io::{BufRead, BufReader};

use serde_json::json;
use sinter_harness::rest::Match;
use sinter_harness::wait_until;

use crate::deployment::{Deployment, accepted, pair};

const ENDLESS: &str = "resources: {slow: {type: test::Resource, properties: {delay: 50m}}}";

#[test]
fn a_rollback_sent_to_one_host_wakes_when_another_releases_the_lock() {
    let Some(deployment) = Deployment::start() else { return };
    let (holder, other) = (deployment.host("holder"), deployment.host("other"));
    holder.completes("web", &holder.put("web", &pair("before")));

    let update = deployment.rest.hold(Match::new("PUT", "/networks").with("name", "after"));
    let superseded = holder.put("web", &pair("after"));
    update.wait_for(1);
    let cancel = other.server.post("/v1/stacks/web/cancel").json(&json!({"rollback": true}));
    let rollback = accepted(cancel.send().unwrap());
    assert_eq!(other.metric("requests_forwarded_total"), 1);
    update.release();

    assert_eq!(other.report("web", &rollback)["outcome"], "rolled-back");
    assert_ne!(other.report("web", &superseded)["outcome"], "complete");
    assert_eq!(deployment.rest.names(""), ["before", "before"]);
}

#[test]
fn a_refusal_comes_back_from_the_holder() {
    let Some(deployment) = Deployment::start() else { return };
    let (holder, other) = (deployment.host("holder"), deployment.host("other"));
    holder.put("web", ENDLESS);
    let suspend = other.server.post("/v1/stacks/web/actions/suspend").json(&json!({})).send().unwrap();
    assert_eq!(suspend.status(), 409);
    assert!(suspend.text().unwrap().contains("traversal 1 is running"));
}

#[test]
fn a_watch_on_one_host_follows_the_work_of_another() {
    let Some(deployment) = Deployment::start() else { return };
    let (worker, watcher) = (deployment.host("worker"), deployment.host("watcher"));
    let lines = BufReader::new(watcher.server.get("/v1/watch").send().unwrap()).lines();
    let mut events = lines.map(Result::unwrap).filter(|line| line.starts_with("data:"));
    assert!(events.next().unwrap().contains("[]"));

    worker.completes("web", &worker.put("web", &pair("web")));
    assert!(events.next().unwrap().contains("\"alive\""));
    worker.delete("web");
    assert!(events.any(|event| event.contains("\"dead\"")));
}

#[test]
fn stacks_that_were_all_sent_to_one_host_spread_and_return_when_the_other_stops() {
    let Some(deployment) = Deployment::start() else { return };
    let first = deployment.host("first");
    for number in 0..12 {
        first.put(&format!("stack-{number}"), ENDLESS);
    }
    let mut second = deployment.host("second");
    wait_until("an even spread", || {
        (first.metric("stacks_running"), second.metric("stacks_running")) == (6, 6)
    });

    second.server.process.terminate();
    second.server.process.wait().succeeds();
    assert_eq!(deployment.count("sinter_hosts"), 1, "a host that stops gives up its leases at once");
    wait_until("the first to have all again", || first.metric("stacks_running") == 12);
}
