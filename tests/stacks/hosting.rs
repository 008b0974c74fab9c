//! Several processes on one state folder.

use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use serde_json::json;
use sinter_harness::rest::Settings;
use sinter_harness::{project, wait_until};

use crate::cloud::{self, THINGS, all, creates, things};

const VALUE: &str = "resources: {a: {type: test::Value, properties: {value: 1}}}";

#[test]
fn a_client_takes_over_when_the_host_is_killed() {
    // Too long for a socket's address.
    let state = ["folder"; 20].join("/");
    let (project, rest) = cloud::project();
    let project = project.env("SINTER_STATE", &state);
    project.write("a.json", things(&["a"])).write("b.json", things(&["b"]));
    let hold = rest.hold(all("POST"));
    let mut host = project.spawn("up one -t a.json --yes");
    hold.wait_for(1);
    let socket = project.path(&state).join("host.sock");
    assert_eq!(socket.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let mut client = project.spawn("up two -t b.json --yes --json");
    hold.wait_for(2);

    host.kill();
    hold.release();
    assert_eq!(client.wait().succeeds().json()["changes"], json!({"b": "created"}));
    assert_eq!(project.json("show one")["outcome"], json!(null), "nobody has asked for it to go on");
    project.json("wait one");
    assert_eq!(rest.made(), 2);
    assert!(!socket.exists());
}

#[test]
fn a_host_that_is_done_exits_and_its_client_goes_on() {
    let (project, rest) =
        cloud::project_with(Settings { settle: Duration::from_secs(3600), ..Settings::default() });
    project.write("a.json", things(&["a"])).write("b.json", things(&["b"]));
    let mut host = project.spawn("up one -t a.json --yes");
    wait_until("the host's create", || rest.made() == 1);
    let mut client = project.spawn("up two -t b.json --yes");
    wait_until("the client's create", || rest.made() == 2);

    project.run("cancel one").succeeds();
    host.wait().exits(3);
    assert!(client.is_running());
    rest.settle();
    client.wait().succeeds();
    assert_eq!(rest.count(&creates("b")), 1);
}

#[test]
fn commands_that_start_together_all_complete_exactly_once() {
    let project = project!();
    project.write("stack.yaml", VALUE);
    let mut ups: Vec<_> =
        (0..12).map(|n| project.spawn(&format!("up s{n} -t stack.yaml --yes --json"))).collect();
    for up in &mut ups {
        assert_eq!(up.wait().succeeds().json()["traversal"], "1");
    }
    assert_eq!(project.json("list").as_array().unwrap().len(), 12);
}

#[test]
fn a_change_with_another_config_is_rejected_and_a_read_is_not() {
    let (project, rest) = cloud::project();
    project.write("stack.json", things(&["a"])).write("value.yaml", VALUE).write("other.toml", "");
    let hold = rest.hold(all("POST"));
    let mut host = project.spawn("up web -t stack.json --yes");
    hold.wait_for(1);

    let rejected =
        project.run("up web -t value.yaml --config other.toml --yes --json").exits(2).says("config differs");
    assert_eq!(rejected.json()["outcome"], "rejected");
    project.run("show web --config other.toml").succeeds().says("creating").never_says("No process");
    hold.release();
    host.wait().succeeds();
}

#[test]
fn commands_that_only_read_carry_on_no_work() {
    let (project, rest) = cloud::project();
    project.write("stack.json", things(&["a"]));
    let hold = rest.hold(all("POST"));
    let mut up = project.spawn("up web -t stack.json --yes");
    hold.wait_for(1);
    up.kill();
    hold.release();

    let reads = ["list", "show web", "outputs web", "events web", "graph web", "preview web -t stack.json"];
    for read in reads {
        project.run(read).succeeds();
    }
    assert_eq!(rest.calls().len(), 1);
    assert_eq!(project.json("wait web")["changes"], json!({"a": "created"}));
    assert_eq!(rest.made(), 1);
}

#[test]
fn what_changes_nothing_makes_no_state_folder() {
    let project = project!().env("SINTER_STATE", "var/state");
    project.write("good.yaml", VALUE).write("bad.yaml", "resources: {a: {type: test::Nothing}}");
    for line in ["list", "validate -t good.yaml", "preview web -t good.yaml"] {
        project.run(line).succeeds();
    }
    for line in ["show web", "events web", "wait web", "up web -t bad.yaml --yes", "up web -t good.yaml"] {
        project.run(line).exits(2);
    }
    assert!(!project.exists("var"));

    project.write("mine/notes.txt", "mine").run("up web -t bad.yaml --yes --state new/../mine").exits(2);
    assert!(project.exists("mine/notes.txt"));
}

#[test]
fn a_watch_that_came_first_makes_way_for_changes_and_sees_them() {
    let (project, rest) = cloud::project();
    project.write("stack.json", things(&["a"])).write("empty.toml", "");
    let mut stacks = project.spawn("watch --json --config empty.toml");
    wait_until("the first event", || stacks.stdout() == "{\"changes\":[]}\n");

    project.up("web", "stack.json");
    wait_until("the stack to be seen", || stacks.stdout().contains("alive"));
    let (mut resources, mut events) =
        (project.spawn("watch web"), project.spawn("events web --follow --json"));
    wait_until("the resource to be seen", || resources.stdout().contains("alive  a"));
    project.delete("web");
    wait_until("both to be seen dead", || {
        stacks.stdout().contains("dead") && resources.stdout().contains("dead   a")
    });
    let log = project.run("events web --json").stdout;
    wait_until("every event to be seen once", || events.stdout() == log);

    for stream in [&mut stacks, &mut resources, &mut events] {
        stream.interrupt();
        stream.wait().succeeds();
    }
    assert_eq!(rest.objects(THINGS).len(), 0);
}

#[test]
fn local_commands_find_a_server_and_a_second_server_is_rejected() {
    let project = project!();
    project.write("stack.yaml", VALUE);
    let server = project.serve("");
    project.up("web", "stack.yaml");
    assert_eq!(server.client_project().json("list")[0]["stack"], "web");
    project.run("serve --listen unix:second.sock").exits(2).says("already serves");
}

#[test]
fn detach_needs_a_server_and_a_waiting_client_outlives_its_restart() {
    let (project, rest) = cloud::project();
    project.write("stack.json", things(&["a"]));
    project.run("up web -t stack.json --yes --detach").exits(2).says("needs a server");
    let mut server = project.serve("");
    let client = server.client_project();
    client.write("stack.json", things(&["a"]));
    let hold = rest.hold(all("POST"));
    assert_eq!(client.json("up web -t stack.json --detach")["outcome"], "accepted");
    let mut wait = client.spawn("wait web --json");
    wait_until("the client to follow", || wait.stderr().contains("creating"));

    server.restart();
    hold.release();
    assert_eq!(wait.wait().succeeds().json()["changes"], json!({"a": "created"}));
    assert!(!client.exists(".sinter"));

    client.env("SINTER_TOKEN", "not-the-token").run("list").exits(2).says("SINTER_TOKEN");
    server.process.kill();
    server.client_project().run("list").exits(2).says("cannot reach");
}
