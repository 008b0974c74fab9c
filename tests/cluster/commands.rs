//! Commands with no server, each a host of its own.

use sinter_harness::rest::Match;
use sinter_harness::wait_until;

use crate::deployment::{Deployment, pair};

#[test]
fn a_second_up_supersedes_the_first_and_takes_over_when_that_exits() {
    let Some(deployment) = Deployment::start() else { return };
    let [first, second] = ["first", "second"].map(|name| {
        let project = deployment.project(name);
        project.write("stack.json", pair(name));
        project
    });
    let create = deployment.rest.hold(Match::new("POST", "/networks"));
    let mut loser = first.spawn("up web -t stack.json --yes");
    create.wait_for(1);
    let mut winner = second.spawn("up web -t stack.json --yes");
    wait_until("the second to be accepted", || deployment.count("sinter_inbox WHERE reply IS NOT NULL") == 1);
    create.release();

    loser.wait().exits(3);
    winner.wait().succeeds();
    assert_eq!(deployment.rest.names(""), ["second", "second"]);
    assert_eq!(deployment.count("sinter_hosts"), 0);
}

#[test]
fn a_request_for_a_dead_hosts_stack_waits_for_its_lease_and_reading_takes_none() {
    let Some(deployment) = Deployment::start() else { return };
    let project = deployment.project("only");
    let create = deployment.rest.hold(Match::new("POST", "/servers"));
    let mut killed = ["web", "left-alone"].map(|stack| {
        project
            .write(format!("{stack}.json"), pair(stack))
            .spawn(&format!("up {stack} -t {stack}.json --yes"))
    });
    create.wait_for(2);
    killed.iter_mut().for_each(|process| drop(process.kill()));
    create.release();

    project.delete("web");
    project.run("show left-alone").succeeds();
    assert_eq!(deployment.rest.names(""), ["left-alone", "left-alone"]);
    assert_eq!(deployment.count("sinter_roots WHERE running"), 1);
    assert_eq!(project.json("wait left-alone")["outcome"], "complete");
    assert_eq!(deployment.rest.made(), 4);
}
