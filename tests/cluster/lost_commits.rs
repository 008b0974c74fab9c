//! A failover to a replica that lagged. No object may be made a second time by a request that succeeds unwarned.

use serde_json::{Value, json};
use sinter_harness::rest::{Fault, Match};
use sinter_harness::wait_until;

use crate::deployment::{Deployment, Host, pair};

const LOSS: &str = "the database has lost commits";

#[test]
fn a_command_fails_and_says_why_and_what_was_made_in_the_lag_can_be_imported() {
    let Some(deployment) = Deployment::start() else { return };
    let (postgres, rest, project) = (&deployment.postgres, &deployment.rest, deployment.project("only"));
    let (network, server) =
        (rest.hold(Match::new("POST", "/networks")), rest.hold(Match::new("POST", "/servers")));
    let mut up = project.write("stack.json", pair("web")).spawn("up web -t stack.json --yes --rollback");
    network.wait_for(1);
    postgres.leave_replica_behind();
    network.release();
    server.wait_for(1);
    postgres.fail_over();
    server.release();

    up.wait().exits(1).says(LOSS);
    project.run("wait web").exits(1).says(LOSS);
    // The replica knew the network's key, so the repeated create made no second one.
    assert_eq!((rest.count(&Match::new("POST", "/networks")), rest.names("/networks").len()), (2, 1));
    assert_eq!(rest.count(&Match::new("POST", "/servers")), 1);

    wait_until("the server of the lag", || rest.made() == 2);
    project.json("import web server id-2 -t stack.json");
    assert_eq!(project.up("web", "stack.json")["outcome"], "complete");
    project.delete("web");
    assert_eq!((rest.made(), rest.objects("").len()), (2, 0));
}

#[test]
fn a_server_notices_the_loss_for_stacks_that_it_had_finished() {
    let Some(deployment) = Deployment::start() else { return };
    let (postgres, rest, host) = (&deployment.postgres, &deployment.rest, deployment.host("only"));
    host.completes("whole", &host.put("whole", &pair("whole")));
    let network = rest.hold(Match::new("POST", "/networks"));
    let half = host.put("half", &pair("half"));
    network.wait_for(1);
    postgres.leave_replica_behind();
    network.release();
    host.completes("half", &half);
    host.completes("gone", &host.put("gone", &pair("gone")));
    wait_until("the leases to be free", || deployment.count("sinter_roots WHERE holder IS NOT NULL") == 0);
    postgres.fail_over();

    // Nobody has to ask for this.
    wait_until("the stack to be stopped", || deployment.count("sinter_roots WHERE running") == 0);
    let report = host.report("half", &half);
    assert!(report["outcome"] == "failed" && report["reason"].as_str().unwrap().contains(LOSS), "{report}");
    let again = host.server.put("/v1/stacks/gone").json(&json!({"template": pair("gone")})).send().unwrap();
    assert!(again.status().is_client_error() && again.text().unwrap().contains(LOSS));
    host.completes("whole", &host.put("whole", &pair("whole")));
    assert_eq!(rest.made(), 6);
    ["/servers/id-6", "/networks/id-5"].into_iter().for_each(|path| rest.remove(path));
    host.completes("gone", &host.put("gone", &pair("gone")));
}

#[test]
fn no_stack_that_has_lost_commits_is_tried_again_unasked() {
    let Some(deployment) = Deployment::start() else { return };
    let (postgres, rest) = (&deployment.postgres, &deployment.rest);
    let host = Host::with(deployment.project("only"), "--repair *=1h");
    let latest = |stack: &str| -> Value {
        host.server.get(&format!("/v1/stacks/{stack}")).send().unwrap().json().unwrap()
    };
    let refuse = |name: &str| {
        let creates = Match::new("POST", "/networks").with("name", name);
        rest.inject(creates, Fault::Refuse(400, "no".into()), usize::MAX);
    };
    let network = rest.hold(Match::new("POST", "/networks").with("name", "running"));
    let running = host.put("running", &pair("running"));
    network.wait_for(1);
    refuse("idle");
    host.put("idle", &pair("idle"));
    // Its fourth try is at least 4 seconds after its third.
    wait_until("three tries", || {
        let report = latest("idle");
        report["traversal"].as_str().is_some_and(|it| it >= "3") && report["next_try"].is_string()
    });
    postgres.leave_replica_behind();
    rest.heal();
    network.release();
    host.completes("running", &running);
    wait_until("the retry", || latest("idle")["outcome"] == "complete");
    wait_until("the leases to be free", || deployment.count("sinter_roots WHERE holder IS NOT NULL") == 0);
    postgres.fail_over();

    let has_stopped = |stack: &str| {
        let report = latest(stack);
        report["outcome"] == "failed" && report["next_try"].is_null()
    };
    wait_until("the tries to stop", || has_stopped("idle") && has_stopped("running"));
    // By its second retry, this one has waited longer than they would have.
    refuse("clock");
    host.put("clock", &pair("clock"));
    wait_until("two retries", || rest.count(&Match::new("POST", "/networks").with("name", "clock")) >= 3);
    assert!(has_stopped("idle") && has_stopped("running"));
    assert_eq!((rest.made(), &latest("running")["traversal"]), (4, &json!(running)));
    // On a slow machine the replica may have caught it in a try, whose failure then tells of the loss.
    if !latest("idle")["reason"].to_string().contains(LOSS) {
        let again = host.server.post("/v1/stacks/idle/retry").send().unwrap();
        assert!(again.status().is_client_error() && again.text().unwrap().contains(LOSS));
    }
}
