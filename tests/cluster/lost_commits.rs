//! A failover to a replica that lagged. No object may be made a second time by a request that succeeds unwarned.

use serde_json::json;
use sinter_harness::rest::Match;
use sinter_harness::wait_until;

use crate::deployment::{Deployment, pair};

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
