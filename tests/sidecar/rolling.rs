//! Three hosts of one state, whose configs are changed one at a time.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use serde_json::{Value, json};
use sinter_harness::{Postgres, Project, Rest, Server, wait_until};

use crate::client::{Exchange, body, converge, metrics, outcome, text, thing_of};
use crate::reload::{pending, slow_service};
use crate::suite::in_database;

/// Each has its config in a folder of its own.
fn hosts(project: &Project, config: &str) -> [Server; 3] {
    [0, 1, 2].map(|host| {
        project.write(format!("{host}/sinter.toml"), config);
        project.serve(&format!("--config {host}/sinter.toml"))
    })
}

fn reconfigure(project: &Project, hosts: &[Server], host: usize, config: &str) -> Value {
    project.write(format!("{host}/sinter.toml"), config);
    hosts[host].post("/v1/reload").expect(200)
}

fn sees_others(host: &Server, count: usize) {
    let line = format!("sinter_hosts_with_other_config {count}\n");
    wait_until(&line, || metrics(host).contains(&line));
}

/// Lets the load end even if the test fails.
struct Stop<'a>(&'a AtomicBool);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

#[test]
fn under_a_steady_load_a_hundred_reloads_and_a_rolling_change_fail_no_request_and_no_stack() {
    let Some(postgres) = Postgres::start() else { return };
    let (project, rest) = (in_database(&postgres.database()), Rest::start());
    let config = |round: usize| {
        let limits = format!("limits.parallel = {}\n", 4 + round % 5);
        let tenant = "[tenants.acme]\nstacks = 'acme-*'\nproviders.api = 'own'\n";
        format!("{}{limits}{tenant}limits.parallel = {}\n", rest.provider_table("own"), 3 + round % 2)
    };
    let hosts = hosts(&project, &config(0));
    let (stopped, rounds) = (AtomicBool::new(false), AtomicUsize::new(0));
    let load = |worker: usize| {
        for round in (0..).take_while(|_| !stopped.load(Ordering::Relaxed)) {
            let mut last = thing_of("api", &format!("{worker} {round}"));
            last["depends_on"] = json!(["pause"]);
            let pause = json!({"type": "test::Resource", "properties": {"value": round, "delay": "50ms"}});
            let template = body(json!({"pause": pause, "last": last}));
            converge(&hosts[(worker + round) % 3], &format!("acme-{worker}"), &template);
            rounds.fetch_add(1, Ordering::Relaxed);
        }
    };

    std::thread::scope(|scope| {
        let (_stop, workers) = (Stop(&stopped), [0, 1, 2].map(|worker| scope.spawn(move || load(worker))));
        for round in 1..=100 {
            let has_ended = || workers.iter().any(std::thread::ScopedJoinHandle::is_finished);
            wait_until("the load to go on", || rounds.load(Ordering::Relaxed) > round / 2 || has_ended());
            reconfigure(&project, &hosts, round % 3, &config(round));
        }
        let last = config(0) + &rest.provider_table("added");
        let answers = [0, 1, 2].map(|host| {
            let answer = reconfigure(&project, &hosts, host, &last);
            converge(
                &hosts[host],
                &format!("new-{host}"),
                &body(json!({"a": thing_of("added", &host.to_string())})),
            );
            answer
        });
        assert!(answers.iter().all(|answer| *answer == answers[0]), "{answers:?}");
    });
    assert_eq!(rest.objects("/things").len(), 6);
}

#[test]
fn a_host_never_takes_a_stack_whose_providers_it_lacks_and_hosts_that_differ_say_so() {
    let Some(postgres) = Postgres::start() else { return };
    let (project, rest) = (in_database(&postgres.database()), Rest::start());
    let operators = Rest::start();
    let old = operators.provider_table("api");
    let mut hosts = hosts(&project, &old);
    let new =
        old + &rest.provider_table("added") + "[tenants.acme]\nstacks = 'acme-*'\nproviders.api = 'added'\n";
    reconfigure(&project, &hosts, 0, &new);
    [2, 1, 1].into_iter().zip(&hosts).for_each(|(others, host)| sees_others(host, others));
    assert!(hosts[1].process.stderr().contains("the config of other hosts differs"));

    let early = hosts[1].put("/v1/stacks/acme-early").json(&body(json!({}))).expect(202);
    assert!(text(&early["warnings"][0]["message"]).contains("no tenant's here"), "{early}");

    // An old host holds the stack when the request for the new provider comes.
    let endless = json!({"type": "test::HeatResource", "properties": {"action_wait_secs": {"create": -1}}});
    hosts[1].put("/v1/stacks/held").json(&body(json!({"a": endless}))).expect(202);
    converge(&hosts[0], "held", &body(json!({"b": thing_of("added", "held")})));

    // Nothing that these hold yet tells of the provider that a member of their group will need.
    let accepted: Vec<_> = (0..12)
        .map(|n| {
            let gate = json!({"type": "test::Resource", "properties": {"delay": "3s"}});
            // The old hosts have a provider `api` too, but not the tenant for which that is another.
            let (stack, provider) = if n % 2 == 0 { ("ops", "added") } else { ("acme", "api") };
            let member = thing_of(provider, &n.to_string());
            let group = json!({"type": "stack::Group", "depends_on": ["gate"], "properties": {"resource_def": member}});
            hosts[0].put(&format!("/v1/stacks/{stack}-{n}")).json(&body(json!({"gate": gate, "group": group}))).expect(202)
        })
        .collect();
    hosts[0].process.terminate();
    hosts[0].process.wait().succeeds();
    for old in &hosts[1..] {
        wait_until("an old host to look", || old.process.stderr().contains("no provider named `added`"));
    }

    reconfigure(&project, &hosts, 1, &new);
    for accepted in &accepted {
        let report = outcome(&hosts[2], accepted);
        assert_eq!(report["outcome"], "complete", "{}: {report}", text(&accepted["stack"]));
    }
    assert_eq!((rest.made(), operators.calls().len()), (13, 0));
    reconfigure(&project, &hosts, 2, &new);
    hosts[1..].iter().for_each(|host| sees_others(host, 0));
}

#[test]
fn a_host_whose_config_gives_a_stack_to_another_tenant_does_not_take_its_run_over() {
    let Some(postgres) = Postgres::start() else { return };
    let (project, former, present) = (in_database(&postgres.database()), Rest::start(), slow_service());
    let config = |tenant: &str, rest: &Rest| {
        rest.provider_table(tenant)
            + &format!("[tenants.{tenant}]\nstacks = 'web'\nproviders.api = '{tenant}'\n")
    };
    let (mut hosts, new) = (hosts(&project, &config("former", &former)), config("present", &present));
    reconfigure(&project, &hosts, 0, &new);
    sees_others(&hosts[0], 2);
    let accepted = pending(&present, &hosts[0]);
    hosts[0].process.terminate();
    hosts[0].process.wait().succeeds();
    wait_until("an old host to look", || hosts[1].process.stderr().contains("another tenant's"));

    present.settle();
    reconfigure(&project, &hosts, 1, &new);
    assert_eq!(outcome(&hosts[2], &accepted)["outcome"], "complete");
    assert_eq!((present.made(), former.calls().len()), (2, 0));
}
