//! `kill -9` at random moments. `SINTER_KILLS` sets how many, and `SINTER_SEED` which.

use std::time::Duration;

use serde_json::{Value, json};
use sinter_harness::rest::{Match, Rest, Settings};
use sinter_harness::{Project, wait_until};

use crate::cloud::{self, THINGS, template, thing};

struct Killer {
    random: fastrand::Rng,
    kills: u64,
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect("a number"))
}

impl Killer {
    fn new() -> Self {
        Self { random: fastrand::Rng::with_seed(setting("SINTER_SEED", 1)), kills: 0 }
    }

    /// Runs a command, and then it or `wait`, until one of them has survived. Each is killed after at most
    /// `calls` calls to the service, or while it starts.
    fn see_through(&mut self, project: &Project, rest: &Rest, command: &str, calls: usize) {
        let received = || rest.count(&Match::new("*", ""));
        let mut accepted = false;
        loop {
            let line = if accepted && self.random.bool() { "wait web" } else { command };
            let (before, allowed) = (received(), self.random.usize(0..=calls).saturating_sub(calls / 5));
            let mut process = project.spawn(&format!("{line} --yes"));
            wait_until("the moment to kill", || received() >= before + allowed || !process.is_running());
            std::thread::sleep(Duration::from_micros(
                self.random.u64(0..if allowed == 0 { 100_000 } else { 5_000 }),
            ));
            let ended = process.kill();
            if ended.status.is_some() {
                ended.succeeds();
                return;
            }
            self.kills += 1;
            accepted |= received() > before;
        }
    }
}

fn slow() -> (Project, Rest) {
    let (latency, settle) = (Duration::from_millis(10), Duration::from_millis(30));
    cloud::project_with(Settings { latency, settle, ..Settings::default() })
}

/// The second half uses the first. A new `generation` replaces every other thing.
fn layers(count: usize, size: u32, generation: u32) -> (String, Vec<String>) {
    let name = |n: usize| format!("r{n}-{}", if n.is_multiple_of(2) { generation } else { 0 });
    let resource = |n: usize| {
        let uses = n.checked_sub(count / 2).map(|below| format!("${{r{below}.id}}"));
        (format!("r{n}"), thing(json!({"name": name(n), "size": size, "uses": uses})))
    };
    let mut names: Vec<_> = (0..count).map(name).collect();
    names.sort();
    (template((0..count).map(resource)), names)
}

#[test]
fn kills_across_create_update_replace_and_delete_leave_no_orphan_and_no_duplicate() {
    let ((project, rest), mut killer) = (slow(), Killer::new());
    let mut made = 0;
    while killer.kills < setting("SINTER_KILLS", 24) {
        for (size, generation, new) in [(1, 0, 16), (2, 0, 0), (2, 1, 8)] {
            let (template, names) = layers(16, size, generation);
            project.write("stack.json", template);
            killer.see_through(&project, &rest, "up web -t stack.json", 24);
            made += new;
            assert_eq!((rest.names(THINGS), rest.made()), (names, made));
            assert!(rest.objects(THINGS).iter().all(|it| it["size"] == size && it["status"] == "ready"));
        }
        killer.see_through(&project, &rest, "delete web", 24);
        assert_eq!((rest.objects(THINGS).len(), rest.made()), (0, made));
    }
    assert_eq!(rest.refusals(), [""; 0]);
    println!("{} kills, {made} objects made and deleted", killer.kills);
}

#[test]
fn two_hundred_things_are_made_and_deleted_exactly_in_spite_of_kills() {
    let ((project, rest), mut killer) = (slow(), Killer::new());
    let (template, names) = layers(200, 1, 0);
    project.write("stack.json", template);
    while killer.kills < 4 {
        let made = rest.made() + 200;
        killer.see_through(&project, &rest, "up web -t stack.json", 250);
        assert_eq!((&rest.names(THINGS), rest.made()), (&names, made));
        killer.see_through(&project, &rest, "delete web", 250);
        assert_eq!((rest.objects(THINGS).len(), rest.made()), (0, made));
    }
    assert_eq!(rest.refusals(), [""; 0]);
}

#[test]
fn a_nested_stack_that_is_killed_ends_as_one_that_is_not() {
    let mut killer = Killer::new();
    let [disturbed, calm] = [slow(), slow()];
    let state = |(project, rest): &(Project, Rest)| {
        let shown = project.run("show web --json").json();
        let resources = shown["resources"].as_array().into_iter().flatten();
        let resources: Vec<Value> =
            resources.map(|it| json!([it["name"], it["status"], it["outgoing"]])).collect();
        (resources, shown["outputs"].clone(), rest.names(THINGS), rest.made(), rest.refusals())
    };
    for (project, _) in [&disturbed, &calm] {
        project.write("stack.yaml", include_str!("templates/clusters.yaml"));
        project.write("node.yaml", include_str!("templates/node.yaml"));
    }
    while killer.kills < 6 {
        for command in ["up web -t stack.yaml", "up web -t stack.yaml -p release=2 -p nodes=2", "delete web"]
        {
            killer.see_through(&disturbed.0, &disturbed.1, command, 12);
            calm.0.json(command);
            assert_eq!(state(&disturbed), state(&calm), "after `{command}`");
        }
    }
}

#[test]
fn whichever_of_several_processes_is_killed_the_others_are_carried_out_exactly_once() {
    let ((project, rest), mut killer) = (slow(), Killer::new());
    let stacks = ["a", "b", "c", "d"];
    for round in 0..setting("SINTER_KILLS", 24) / 4 {
        let up = |stack: &str| {
            let name = format!("{stack}{round}");
            project.write(format!("{name}.json"), cloud::things(&[&name]));
            project.spawn(&format!("up {name} -t {name}.json --yes --json"))
        };
        let mut processes = Vec::from(stacks.map(up));
        // The first to start is most often the host.
        for _ in 0..2 {
            std::thread::sleep(Duration::from_millis(killer.random.u64(0..120)));
            processes.remove(0).kill();
        }
        for survivor in &mut processes {
            assert_eq!(survivor.wait().succeeds().json()["traversal"], "1");
        }
        stacks[..2].iter().for_each(|stack| _ = up(stack).wait().succeeds());
        assert_eq!(rest.made() as u64, 4 * (round + 1));
    }
}
