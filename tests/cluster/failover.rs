//! Hosts that die or stall, and a database that does.

use std::fs;

use sinter_harness::rest::Match;
use sinter_harness::{repository, wait_until};

use crate::deployment::{Deployment, Host, pair};

#[test]
fn three_hosts_converge_300_stacks_through_a_kill_a_pause_and_a_restart_of_the_database() {
    let Some(deployment) = Deployment::start() else { return };
    let rest = &deployment.rest;
    let mut hosts = ["killed", "paused", "steady"].map(|name| deployment.host(name));
    let stacks: Vec<_> = (0..300).map(|number| format!("stack-{number:03}")).collect();

    let networks = rest.hold(Match::new("POST", "/networks"));
    let (early, late) = stacks.split_at(270);
    for (stack, host) in early.iter().zip(hosts.iter().cycle()) {
        host.put(stack, &pair(stack));
    }
    wait_until("calls of each host", || {
        ["killed", "paused", "steady"].iter().all(|name| deployment.calls_by(name).len() >= 32)
    });
    hosts[0].server.process.kill();
    hosts[1].server.process.pause();
    let servers = rest.hold(Match::new("POST", "/servers"));
    networks.release();
    wait_until("both to lose their leases", || deployment.count("sinter_hosts") == 1);
    hosts[1].server.process.unpause();
    wait_until("the paused host to notice", || hosts[1].metric("leases_lost_total") > 0);
    for stack in late {
        hosts[1].put(stack, &pair(stack));
    }

    servers.wait_for(1);
    deployment.postgres.crash();
    servers.release();
    wait_until("a commit to fail", || hosts[2].metric("store_failures_total") > 0);
    deployment.postgres.resume();

    for (stack, host) in stacks.iter().zip(hosts[1..].iter().cycle()) {
        host.completes(stack, "1");
    }
    assert_eq!((rest.names("/networks"), rest.names("/servers")), (stacks.clone(), stacks.clone()));
    assert_eq!((rest.made(), rest.refusals()), (600, vec![]));

    // Whatever the state did not know of would be left over.
    let deletes: Vec<_> = stacks.iter().map(|stack| hosts[1].delete(stack)).collect();
    stacks.iter().zip(deletes).for_each(|(stack, traversal)| hosts[2].completes(stack, &traversal));
    assert_eq!((rest.objects("").len(), rest.refusals()), (0, vec![]));
}

#[test]
fn a_dead_hosts_operation_is_carried_on_with_its_key_and_its_build() {
    let Some(deployment) = Deployment::start() else { return };
    // An empty custom section makes a build that only the first host has.
    let build =
        [fs::read(repository().join("providers/dist/rest.wasm")).unwrap(), vec![0, 2, 1, b'x']].concat();
    let project = deployment.project("first");
    project
        .write("own.wasm", build)
        .write("sinter.toml", project.read("sinter.toml").replace("builtin:rest", "./own.wasm"));
    let mut first = Host::start(project);
    let second = deployment.host("second");

    let create = deployment.rest.hold(Match::new("POST", "/networks"));
    let traversal = first.put("web", &pair("web"));
    create.wait_for(1);
    first.server.process.kill();
    create.release();
    second.completes("web", &traversal);

    let key = |host| deployment.calls_by(host)[0].header("idempotency-key").unwrap().to_owned();
    assert_eq!(key("first"), key("second"));
    assert_eq!((deployment.rest.made(), deployment.count("sinter_components")), (2, 2));
}

#[test]
fn a_host_that_was_paused_past_its_lease_starts_none_of_the_calls_that_it_had_queued() {
    let Some(deployment) = Deployment::start() else { return };
    let project = deployment.project("paused");
    project.write("sinter.toml", project.read("sinter.toml") + "limits = { parallel = 1 }\n");
    let mut paused = Host::start(project);

    let creates = deployment.rest.hold(Match::new("POST", "/networks"));
    let stacks = ["a", "b", "c"].map(|stack| (stack, paused.put(stack, &pair(stack))));
    creates.wait_for(1);
    wait_until("two calls to queue behind the first", || {
        let is_calling = |stack| {
            let events = paused.server.get(&format!("/v1/stacks/{stack}/events")).send().unwrap();
            events.text().unwrap().contains(r#""operation":"create","status":"started""#)
        };
        stacks.iter().all(|(stack, _)| is_calling(stack))
    });
    paused.server.process.pause();
    creates.release();
    let other = deployment.host("other");
    stacks.iter().for_each(|(stack, traversal)| other.completes(stack, traversal));
    assert_eq!(deployment.calls_by("paused").len(), 1, "it went on before it was stopped");

    paused.server.process.unpause();
    wait_until("it to notice", || paused.metric("leases_lost_total") == 3);
    assert_eq!(deployment.calls_by("paused").len(), 1);
    paused.completes("later", &paused.put("later", &pair("later")));
}

#[test]
fn an_answer_that_comes_while_the_database_is_down_is_not_lost() {
    let Some(deployment) = Deployment::start() else { return };
    // Without keys, a create whose answer was lost would be undecided.
    let project = deployment.project("only");
    project.write(
        "sinter.toml",
        project.read("sinter.toml").replace(", idempotency_header = \"Idempotency-Key\"", ""),
    );
    let host = Host::start(project);

    let create = deployment.rest.hold(Match::new("POST", "/networks"));
    let traversal = host.put("web", &pair("web"));
    create.wait_for(1);
    deployment.postgres.crash();
    create.release();
    wait_until("several attempts", || host.metric("store_failures_total") > 5);
    assert_eq!(host.server.get("/readyz").send().unwrap().status(), 503);
    assert_eq!(deployment.rest.count(&Match::new("POST", "/servers")), 0);

    deployment.postgres.resume();
    host.completes("web", &traversal);
    assert_eq!(deployment.rest.count(&Match::new("POST", "/")), 2);
}
