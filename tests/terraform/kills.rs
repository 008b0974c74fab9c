//! Creates that no key protects, through kills of the host, of the provider and of everything.

use std::time::Duration;

use serde_json::{Value, json};
use sinter_harness::rest::{Fault, Hold, Match, Settings};
use sinter_harness::{Postgres, Project, Rest, Running, Server, wait_until};

use crate::probe::{self, Process, deed, kill_host, wait_until_gone};

const THINGS: &str = "/things";

fn start(settings: Settings) -> Option<(Rest, Project)> {
    let rest = Rest::with(settings);
    let project = probe::project(&grant(&rest))?;
    Some((rest, project))
}

fn grant(rest: &Rest) -> String {
    format!("allow.http = [{{ origin = \"{}\" }}]\n", rest.url())
}

fn make(rest: &Rest, label: &str) -> Value {
    json!({"deed": "make", "target": rest.url() + THINGS, "text": label})
}

fn labels(rest: &Rest) -> Vec<String> {
    let mut labels: Vec<String> =
        rest.objects(THINGS).iter().map(|it| it["label"].as_str().unwrap().into()).collect();
    labels.sort();
    labels
}

#[test]
fn a_create_finishes_without_its_host_and_the_next_command_collects_it() {
    let Some((rest, project)) = start(Settings::default()) else { return };
    let (slow, quick) = (|| ("slow", make(&rest, "correct-horse")), || ("quick", make(&rest, "quick")));
    probe::write(&project, [slow(), quick()]);
    let hold = rest.hold(Match::new("POST", THINGS).with("label", "correct-horse"));
    let mut host = probe::up(&project, "web");
    hold.wait_for(1);
    wait_until("the quick one has passed the slow one", || host.stderr().contains("quick  created"));
    let processes = kill_host(&mut host);

    // A command that comes while the call is under way waits for it, and can be killed too.
    probe::write(&project, [slow(), quick(), ("late", make(&rest, "late"))]);
    let mut second = probe::up(&project, "web");
    wait_until("it has done what it can", || second.stderr().contains("late  created"));
    let later = kill_host(&mut second);
    wait_until_gone(&later);
    assert!(processes.iter().any(|process| process.name.starts_with("terraform") && process.is_alive()));
    hold.release();
    wait_until_gone(&processes);
    for entry in project.path(".sinter/calls").read_dir().unwrap() {
        let kept = std::fs::read(entry.unwrap().path()).unwrap();
        assert!(!String::from_utf8_lossy(&kept).contains("correct-horse"));
    }

    // The answer does not depend on the state's key.
    project.run("rotate-key --yes").succeeds();
    project.up("web", "stack.yaml");
    assert_eq!(labels(&rest), ["correct-horse", "late", "quick"]);
    project.delete("web");
    assert_eq!((rest.made(), labels(&rest).len()), (3, 0));
}

#[test]
fn a_cancel_calls_off_the_creates_that_wait_their_turn() {
    let rest = Rest::start();
    let Some(project) = probe::project(&(grant(&rest) + "limits.parallel = 1")) else { return };
    probe::write(&project, ["a", "b", "c"].map(|name| (name, make(&rest, name))));
    let hold = rest.hold(Match::new("POST", THINGS));
    let mut host = probe::up(&project, "web");
    hold.wait_for(1);
    let events = |text| project.events("web").iter().filter(|it| it.to_string().contains(text)).count();
    host.interrupt();
    wait_until("one is called off", || events("called off before it was sent") > 0);
    hold.release();
    host.wait().exits(3).never_says("undecided");
    assert_eq!(rest.made(), 1);
    project.up("web", "stack.yaml");
    assert_eq!(labels(&rest), ["a", "b", "c"]);
}

/// Kills the host at a seeded moment in a create of six objects. Gives the processes that it had started, and
/// the hold on a seventh call.
fn interrupt(rest: &Rest, project: &Project, seed: u64) -> (Vec<Process>, Hold) {
    let (mut random, stack, before) = (fastrand::Rng::with_seed(seed), format!("s{seed}"), rest.made());
    let deeds = (0..6).map(|index| {
        let mut deed = make(rest, &format!("{stack}-{index}"));
        if index >= 2 {
            deed["text"] = format!("{stack}-{index}-${{r{}.id}}", index - 2).into();
        }
        (format!("r{index}"), deed)
    });
    // This one never ends before the kill.
    let held = rest.hold(Match::new("GET", THINGS));
    probe::write(project, deeds.chain([("held".into(), deed("GET", rest.url() + THINGS))]));

    let mut host = probe::up(project, &stack);
    let made = random.usize(0..6);
    wait_until("some are made", || held.held() > 0 && rest.made() - before >= made);
    std::thread::sleep(Duration::from_micros(random.u64(0..30_000)));
    (kill_host(&mut host), held)
}

/// How many of a seed's six objects there are. None may be there twice.
fn count(rest: &Rest, seed: u64) -> usize {
    let prefix = format!("s{seed}-");
    let indices: Vec<_> =
        labels(rest).iter().filter_map(|it| it.strip_prefix(&prefix)?.chars().next()).collect();
    assert!(indices.is_sorted_by(|left, right| left < right), "seed {seed} made one twice: {indices:?}");
    indices.len()
}

fn slow() -> Settings {
    Settings { latency: Duration::from_millis(15), ..Settings::default() }
}

#[test]
fn fifty_kills_of_the_host_leave_no_duplicate_no_orphan_and_nothing_undecided() {
    let Some((rest, project)) = start(slow()) else { return };
    for seed in 0..50 {
        let ((processes, held), stack) = (interrupt(&rest, &project, seed), format!("s{seed}"));
        held.release();
        // Now and then the next command is the delete.
        if seed % 5 != 0 {
            project.up(&stack, "stack.yaml");
            assert_eq!(count(&rest, seed), 6, "seed {seed}");
        }
        project.delete(&stack);
        wait_until_gone(&processes);
        assert_eq!(labels(&rest), [""; 0], "seed {seed}");
    }
}

#[test]
fn twenty_kills_of_every_process_leave_no_duplicate() {
    let Some((rest, project)) = start(slow()) else { return };
    for seed in 0..20 {
        let (processes, held) = interrupt(&rest, &project, seed);
        processes.iter().for_each(Process::kill);
        wait_until_gone(&processes);
        held.release();
        // The one that was held is undecided, and stays so however often it is asked for.
        let counts = [(); 2].map(|()| {
            probe::up(&project, &format!("s{seed}")).wait().exits(1).says("sinter resolve");
            count(&rest, seed)
        });
        assert_eq!(counts[0], counts[1], "seed {seed}");
    }
}

#[test]
fn a_credential_is_renewed_for_a_call_whose_host_is_gone() {
    let rest = Rest::start();
    let auth = r#"auth.command = ["/bin/sh", "-c", "echo signing in >&2 && echo token-number-$$"]"#;
    let Some(project) = probe::project(&format!("allow.http = [{{ origin = \"{}\", {auth} }}]", rest.url()))
    else {
        return;
    };
    probe::write(&project, [("first", make(&rest, "first")), ("second", make(&rest, "after ${first.id}-"))]);
    let hold = rest.hold(Match::new("POST", THINGS).with("label", "first"));
    let mut host = probe::up(&project, "web");
    hold.wait_for(1);
    rest.inject(Match::new("POST", THINGS), Fault::Refuse(401, "expired".into()), 1);
    let refusal = rest.hold(Match::new("POST", THINGS));
    hold.release();
    refusal.wait_for(1);
    assert!(host.stderr().contains("signing in"));
    let processes = kill_host(&mut host);
    refusal.release();
    wait_until_gone(&processes);
    assert_eq!(rest.made(), 2);
    project.up("web", "stack.yaml");
    assert_eq!(rest.made(), 2);
}

#[test]
fn a_server_that_stops_takes_its_answers_in_before_another_machine_has_the_stack() {
    let (Some(postgres), rest) = (Postgres::start(), Rest::start()) else { return };
    let url = postgres.database();
    let machines = [(); 2].map(|()| {
        let project = probe::project(&grant(&rest))?;
        probe::write(&project, [("it", make(&rest, "it"))]);
        let own = project.path("own");
        Some(
            project
                .env("SINTER_STATE", &url)
                .env("SINTER_KEY", "A".repeat(43) + "=")
                .env("XDG_STATE_HOME", own),
        )
    });
    let [Some(first), Some(second)] = machines else { return };
    let (mut server, hold) = (first.serve(""), rest.hold(Match::new("POST", THINGS)));
    let mut client = first.command();
    client.args(["up", "web", "-t", "stack.yaml", "--yes", "--server", &server.url]);
    let _client = Running::start(client.env("SINTER_TOKEN", Server::TOKEN).env_remove("SINTER_STATE"));
    hold.wait_for(1);
    server.process.terminate();
    wait_until("it is stopping", || server.process.stderr().contains("draining"));
    hold.release();
    server.process.wait().succeeds();
    second.up("web", "stack.yaml");
    assert!(rest.made() == 1 && first.exists("own/sinter/calls"));
}

#[test]
fn a_create_whose_warden_or_record_is_lost_waits_for_a_person() {
    for loses_record in [false, true] {
        let Some((rest, project)) = start(Settings::default()) else { return };
        probe::write(&project, [("it", make(&rest, "it"))]);
        let hold = rest.hold(Match::new("POST", THINGS));
        let mut host = probe::up(&project, "web");
        hold.wait_for(1);
        let processes = kill_host(&mut host);
        if loses_record {
            std::fs::remove_dir_all(project.path(".sinter/calls")).unwrap();
            hold.release();
        } else {
            // A provider does not outlive its warden.
            processes.iter().filter(|process| process.is_child_of(&host)).for_each(Process::kill);
            wait_until_gone(&processes);
            hold.release();
        }
        wait_until_gone(&processes);
        for _ in 0..2 {
            probe::up(&project, "web").wait().exits(1).says("sinter resolve");
        }
        assert_eq!(rest.made(), 1);

        project.json("resolve web it --retry");
        project.up("web", "stack.yaml");
        assert_eq!(rest.made(), 2);
    }
}

#[test]
fn an_update_that_died_with_its_provider_is_sent_again() {
    let Some((rest, project)) = start(Settings::default()) else { return };
    probe::write(&project, [("it", deed("GET", rest.url() + "/others"))]);
    project.up("web", "stack.yaml");
    probe::write(&project, [("it", deed("GET", rest.url() + THINGS))]);
    let hold = rest.hold(Match::new("GET", THINGS));
    let mut host = probe::up(&project, "web");
    hold.wait_for(1);
    let processes = kill_host(&mut host);
    processes.iter().for_each(Process::kill);
    wait_until_gone(&processes);
    hold.release();
    project.up("web", "stack.yaml");
    assert_eq!(rest.count(&Match::new("GET", THINGS)), 2);
}

#[test]
fn a_provider_that_crashes_fails_only_its_own_resources_and_is_started_again() {
    let Some((rest, project)) = start(Settings::default()) else { return };
    probe::configure(&project, &format!("{0}{1}{0}", grant(&rest), probe::table("other")));
    let template = json!({
        "parameters": {"word": {"type": "string", "hidden": true, "default": "correct-horse"}},
        "resources": {
            "crash": {"type": "probe::deed", "properties": {"deed": "crash", "text": "${params.word}"}},
            "bystander": {"type": "other::deed", "properties": make(&rest, "bystander")},
        },
    });
    project.write("crash.yaml", template.to_string());
    probe::write(&project, [("later", make(&rest, "later"))]);
    let mut server = project.serve("");
    let crashed = project.run("up crash -t crash.yaml --yes").exits(1);
    crashed.says("panic: as asked: (secret)").says("sinter resolve").never_says("correct-horse");
    project.up("later", "stack.yaml");
    assert_eq!(labels(&rest), ["bystander", "later"]);

    let processes = Process::below(&server.process);
    assert!(!processes.is_empty());
    server.process.terminate();
    wait_until_gone(&processes);
}
