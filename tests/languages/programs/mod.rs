//! The clients for programs, run by `sinter up --program`. Each story is told in both languages.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

use serde_json::{Value, json};
use sinter_harness::rest::{Fault, Match};
use sinter_harness::{Finished, Project, Rest, Running, Server, repository, require, wait_for, wait_until};

use crate::toolchain::installed;

struct Programs {
    project: Project,
    rest: Rest,
    /// The commands of the probe and of the example.
    probe: String,
    example: String,
}

impl Programs {
    fn new(language: &str) -> Option<Self> {
        let (interpreter, extension) = match language {
            "python" => (format!("'{}' -B", require("python3")?.display()), "py"),
            _ => (format!("'{}'", installed("node/node_modules/.bin/tsx")?.display()), "ts"),
        };
        let examples = repository().join("examples/programs").join(language);
        let probes = repository().join("tests/languages/programs");
        let (project, rest) = (sinter_harness::project!().env("PYTHONPATH", &examples), Rest::start());
        project.write("sinter.toml", rest.provider_table("api"));
        let probe = format!("{interpreter} '{}/probe.{extension}'", probes.display());
        let example = format!("{interpreter} '{}/pages.{extension}'", examples.display());
        Some(Self { project, rest, probe, example })
    }

    fn start(&self, verb: &str, program: &str, arguments: &str) -> Running {
        self.project.spawn_args([
            verb,
            "app",
            "--yes",
            "--json",
            "--program",
            &format!("{program} {arguments}"),
        ])
    }

    fn up(&self, mode: &str) -> Finished {
        self.start("up", &self.probe, mode).wait()
    }

    /// Runs the probe by itself, as software that has opened a run through the API would.
    fn start_alone(&self, mode: &str, server: &str, run: &Value) -> Running {
        let text = |field: &str| run[field].as_str().expect("an opened run");
        let variables =
            [("SINTER_SERVER", server), ("SINTER_RUN", text("id")), ("SINTER_TOKEN", text("token"))];
        Running::start(
            self.project.program("sh").args(["-c", &format!("{} {mode}", self.probe)]).envs(variables),
        )
    }
}

macro_rules! in_both_languages {
    ($($story:ident),* $(,)?) => {
        in_both_languages!(@ python: $($story)*);
        in_both_languages!(@ typescript: $($story)*);
    };
    (@ $language:ident: $($story:ident)*) => {
        mod $language {
            $(#[test]
            fn $story() {
                if let Some(programs) = super::Programs::new(stringify!($language)) {
                    super::$story(programs);
                }
            })*
        }
    };
}

in_both_languages![
    the_example_converges_and_keeps_its_secret,
    a_program_that_stops_halfway_deletes_nothing,
    a_preview_changes_nothing,
    independent_resources_are_under_way_at_once,
    a_failed_resource_stops_its_dependents_and_gives_its_reason,
    data_stays_data,
    a_secret_cannot_be_taken_out,
    a_program_marks_a_value_as_secret,
    an_unmanaged_object_is_read,
    a_program_that_is_busy_elsewhere_sends_heartbeats,
    a_server_is_reached_by_its_socket,
];

fn the_example_converges_and_keeps_its_secret(it: Programs) {
    it.project.write("sinter.toml", include_str!("../../../examples/programs/sinter.toml"));
    it.start("preview", &it.example, "home about").wait().succeeds();
    let first = it.start("up", &it.example, "home about").wait().succeeds();
    let settings = it.project.read("public/.env");
    let token = settings.trim_start_matches("TOKEN=").trim_end();
    assert_eq!(token.len(), 32);
    assert_eq!(first.never_says(token).json()["outputs"]["token"], "(secret)");
    it.project.run("show app --json").succeeds().never_says(token);
    assert_eq!(it.project.read("public/index.txt"), "Pages:\nhome.html?v=25bd9226\nabout.html?v=32568fb9\n");

    let changes = it.start("up", &it.example, "home").wait().succeeds().json()["changes"].take();
    assert_eq!(
        changes,
        json!({"token": "kept", "env": "kept", "page-home": "kept", "page-about": "deleted", "index": "updated"})
    );
}

fn a_program_that_stops_halfway_deletes_nothing(it: Programs) {
    assert_eq!(it.up("whole").succeeds().json()["outputs"]["network"], "id-1");
    assert_eq!(it.rest.names("/hosts"), ["NET-0", "NET-1"]);

    let failed = it.up("raise").exits(1).json();
    assert!(failed["reason"].as_str().is_some_and(|reason| reason.contains("halfway")), "{failed}");
    it.up("crash").exits(1);
    it.up("quit").exits(1);
    assert_eq!(it.rest.count(&Match::new("DELETE", "/")), 0);

    assert_eq!(it.up("fewer").succeeds().json()["changes"]["host1"], "deleted");
    let graph = it.project.run("graph app").succeeds().stdout;
    let joins = |line: &str| ["->", "last", "network"].iter().all(|word| line.contains(word));
    assert!(graph.lines().any(joins), "`last` was made from a value that the program fetched: {graph}");
    it.project.delete("app");
    assert_eq!((it.rest.objects(""), it.rest.refusals()), (vec![], vec![]));
}

fn a_preview_changes_nothing(it: Programs) {
    let preview = || it.start("preview", &it.probe, "whole").wait().succeeds().json()["changes"].take();
    assert_eq!(preview(), json!({"network": "created", "host0": "created", "last": "created"}));
    assert_eq!(it.rest.made(), 0);
    it.up("whole").succeeds();
    assert_eq!(preview(), json!({"network": "kept", "host0": "kept", "host1": "kept", "last": "kept"}));
}

fn independent_resources_are_under_way_at_once(it: Programs) {
    let hold = it.rest.hold(Match::new("POST", "/wide"));
    let mut up = it.start("up", &it.probe, "wide");
    hold.wait_for(20);
    hold.release();
    up.wait().succeeds();
}

fn a_failed_resource_stops_its_dependents_and_gives_its_reason(it: Programs) {
    it.rest.inject(Match::new("POST", "/nets"), Fault::Refuse(400, "no addresses left".into()), 1);
    let failed = it.up("whole").exits(1).json();
    assert!(failed["reason"].as_str().is_some_and(|reason| reason.contains("no addresses left")), "{failed}");
    assert_eq!(it.rest.made(), 0);
}

fn awkward_data() -> Value {
    let data = r#"["${a.b} $${c}", {"get_file": "x"}, {"if": {"get_param": "${y}"}}, 123456789012345678901234567890]"#;
    data.parse().expect("JSON")
}

fn data_stays_data(it: Programs) {
    let data = awkward_data();
    assert_eq!(
        it.up("data").succeeds().json()["outputs"],
        json!({"referred": data, "fetched": data, "joined": "$${a.b} $${c}<0>", "keyed": 1})
    );
}

fn a_secret_cannot_be_taken_out(it: Programs) {
    it.up("peek").exits(1).says("token.value is or holds a secret");
}

fn a_program_marks_a_value_as_secret(it: Programs) {
    it.start("preview", &it.probe, "secret").wait().succeeds().never_says("hunter2");
    let (hidden, up) = ("(secret)", it.up("secret").succeeds().never_says("hunter2"));
    assert_eq!(
        up.json()["outputs"],
        json!({"passed": hidden, "data": hidden, "joined": hidden, "made": [hidden, hidden, hidden], "open": "seen"})
    );
    for command in ["show app", "events app"] {
        it.project.run(&format!("{command} --json")).succeeds().never_says("hunter2");
    }
    let password = "hunter2 \"$${a}\" %{b} \\ \n\u{1} é😀";
    assert_eq!(
        it.project.json("outputs app --show-secrets"),
        json!({
            "passed": password,
            "data": awkward_data(),
            "joined": format!("password={password}"),
            "made": ["seen", "seen!", "SEEN"],
            "open": "seen",
        })
    );
}

fn an_unmanaged_object_is_read(it: Programs) {
    it.rest.insert("/nets", json!({"name": "theirs"}));
    assert_eq!(it.up("read").succeeds().json()["outputs"]["name"], "theirs");
    it.project.delete("app");
    assert_eq!(it.rest.names("/nets"), ["theirs"]);
}

/// The REST service stands in for the server, because it counts requests.
fn a_program_that_is_busy_elsewhere_sends_heartbeats(it: Programs) {
    let heartbeat = Match::new("POST", "/v1/runs/7/heartbeat");
    it.rest.inject(heartbeat.clone(), Fault::Throttle(1), 1);
    let mut program = it.start_alone("idle", &it.rest.url(), &json!({"id": "7", "token": "for-this-run"}));
    wait_until("a heartbeat is sent again", || it.rest.count(&heartbeat) >= 2);
    it.project.write("wake", "");
    program.wait().succeeds();
    assert!(it.rest.calls().iter().all(|call| call.header("authorization") == Some("Bearer for-this-run")));
}

fn a_server_is_reached_by_its_socket(it: Programs) {
    let socket = it.project.path("api.sock");
    let address = format!("unix://{}", socket.display());
    let mut serve = it.project.command();
    let _server =
        Running::start(serve.args(["serve", "--listen", &address]).env("SINTER_TOKEN", Server::TOKEN));
    let mut connection = wait_for("the server's socket", || UnixStream::connect(&socket).ok());
    let request = format!(
        "POST /v1/stacks/app/runs HTTP/1.0\r\nAuthorization: Bearer {}\r\n\
         Content-Type: application/json\r\nContent-Length: 2\r\n\r\n{{}}",
        Server::TOKEN
    );
    let mut response = String::new();
    connection
        .write_all(request.as_bytes())
        .and_then(|()| connection.read_to_string(&mut response))
        .expect("HTTP");
    let run = response.split_once("\r\n\r\n").and_then(|(_, body)| body.parse().ok()).expect("a JSON body");

    it.start_alone("whole", &address, &run).wait().succeeds();
    assert_eq!(it.rest.names("/hosts"), ["NET-0", "NET-1"]);
}
