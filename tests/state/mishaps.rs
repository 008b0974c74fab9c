//! What happens around a host, and is no fault of a stack: each gets a message that names it.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::json;
use sinter_harness::rest::{Fault, Match};
use sinter_harness::{Finished, Project, Rest, Running, Server, project, wait_until};

const THING: &str = "resources: {a: {type: api::Resource, properties: {path: /things, body: {name: a}}}}";

fn with_rest() -> (Project, Rest) {
    let (project, rest) = (project!(), Rest::start());
    project.write("sinter.toml", rest.provider_table("api")).write("thing.yaml", THING);
    (project, rest)
}

fn under_ulimit(project: &Project, limit: &str, line: &str) -> Finished {
    let mut shell = project.program("bash");
    shell.args(["-c", &format!("ulimit {limit}; exec \"$0\" {line}")]).arg(project.binary());
    Running::start(&mut shell).wait()
}

#[test]
fn a_sidecar_whose_folder_is_gone_makes_nothing_until_it_is_back() {
    let (project, rest) = with_rest();
    let server = project.serve("");
    fs::rename(project.path(".sinter"), project.path("elsewhere")).unwrap();
    let ready = server.get("/readyz").send().unwrap();
    assert_eq!(ready.status(), 503);
    assert!(ready.text().unwrap().contains("state.redb was removed or moved"));
    let put = || server.put("/v1/stacks/web").json(&json!({"template": THING})).send().unwrap().status();
    assert_eq!(put(), 503);
    assert_eq!(rest.made(), 0);
    let rescuer = server.client_project();
    rescuer.run("backup rescued").succeeds();

    project.write(".sinter/state.redb", fs::read(project.path("elsewhere/state.redb")).unwrap());
    assert!(server.get("/readyz").send().unwrap().text().unwrap().contains("was replaced"));
    fs::remove_dir_all(project.path(".sinter")).unwrap();
    fs::rename(project.path("elsewhere"), project.path(".sinter")).unwrap();
    wait_until("the server to take a change", || put() == 202);
    rescuer.run("wait web").succeeds();
    assert_eq!(rest.names("/things"), ["a"]);
}

#[test]
fn a_command_says_that_its_host_is_stopped_and_goes_on_when_it_wakes() {
    let project = project!();
    let mut server = project.serve("");
    server.process.pause();
    let remote = server.client_project();
    let mut commands = [project.spawn("list"), remote.spawn("list")];
    wait_until("both to say why they wait", || {
        commands.iter().all(|it| it.stderr().contains("does not answer"))
    });
    server.process.unpause();
    for command in &mut commands {
        command.wait().succeeds();
    }
}

#[test]
fn a_backup_whose_client_stops_reading_is_given_up() {
    let project = project!();
    let large = |index: u8| {
        (format!("r{index}"), json!({"type": "test::None", "properties": {"v": "x".repeat(1 << 20)}}))
    };
    project.write(
        "large.json",
        json!({"resources": (0..12).map(large).collect::<serde_json::Value>()}).to_string(),
    );
    project.up("large", "large.json");
    let server = project.serve("");
    let mut client = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    let request =
        format!("GET /v1/backup HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {}\r\n\r\n", Server::TOKEN);
    client.write_all(request.as_bytes()).unwrap();
    wait_until("the log to say so", || server.process.stderr().contains("the client has stopped reading"));
    let mut received = Vec::new();
    client.read_to_end(&mut received).unwrap();
    assert!(
        received.starts_with(b"HTTP/1.1 200") && !received.ends_with(b"0\r\n\r\n"),
        "it must not look whole"
    );
}

#[test]
fn a_backup_removes_what_a_killed_one_left_and_not_what_another_is_writing() {
    let (project, _rest) = with_rest();
    project.up("web", "thing.yaml");
    project.write("file.sinter-partial", "half");
    let draft = fs::File::open(project.path("file.sinter-partial")).unwrap();
    draft.lock().unwrap();
    project.run("backup file").exits(2).says("another backup is writing it");
    assert_eq!(project.read("file.sinter-partial"), "half");
    draft.unlock().unwrap();
    project.run("backup file").succeeds();
    assert!(project.exists("file") && !project.exists("file.sinter-partial"));
}

#[test]
fn a_low_ulimit_is_named_and_no_provider_is_blamed() {
    let (project, _rest) = with_rest();
    let up = "up web -t thing.yaml --yes";
    project.run("preview web -t thing.yaml").succeeds();
    let small_files =
        under_ulimit(&project, "-f 8", up).says("`ulimit -f` allows 0 MiB").says("File too large");
    assert!(small_files.status.is_some(), "{small_files}");
    let little_room = under_ulimit(&project, "-v 700000", up).says("`ulimit -v` allows 683 MiB");
    little_room.never_says("its author").never_says("misconfigured");
    under_ulimit(&project, "-n 100", up).says("`ulimit -n` allows 100 open files");
    under_ulimit(&project, "-S -n 16", up).succeeds().never_says("ulimit");
}

#[test]
fn neither_a_service_nor_an_argument_can_forge_a_line() {
    let (project, rest) = with_rest();
    let reply = sinter_harness::rest::Reply::new(400, "no\nweb  complete");
    rest.inject(Match::new("POST", "/things"), Fault::Answer(reply), 1);
    project.run("up web -t thing.yaml --yes").exits(1).never_says("\nweb  complete");
    project.run("show web").says("web  complete").never_says("\nweb  complete");
    let refused = project.run_args(["show", "a\u{9b}2J\r\nweb  complete"]).exits(2).says("invalid value");
    refused.never_says("\u{9b}").never_says("\r").never_says("\nweb");
}
