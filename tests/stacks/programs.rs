//! How the command line runs a program, with nothing but a shell and curl.

use serde_json::json;
use sinter_harness::{Project, Running, require, wait_until};

use crate::cloud::{self, THINGS, all, thing, things};

const PRELUDE: &str = r#"set -e
send() { curl -fsS -H "Authorization: Bearer $SINTER_TOKEN" -d "$2" "$SINTER_SERVER/v1/runs/$SINTER_RUN/$1"; echo; }
"#;

fn register(name: &str) -> String {
    let mut resource = thing(json!({"name": name}));
    resource["name"] = json!(name);
    format!("send resources '{resource}'\n")
}

fn start(project: &Project, command: &str, script: &str) -> Running {
    project.write("program.sh", format!("{PRELUDE}{script}"));
    project.spawn_args([command, "web", "--program", "sh program.sh", "--yes", "--json"])
}

#[test]
fn cancelled_failed_and_failed_in_preview_are_told_apart_and_delete_nothing() {
    let Some(_) = require("curl") else { return };
    let (project, rest) = cloud::project();
    let whole = format!("{}{}send finish '{{}}'", register("a"), register("b"));
    let changes = json!({"a": "created", "b": "created"});
    assert_eq!(start(&project, "preview", &whole).wait().succeeds().json()["changes"], changes);
    assert_eq!(start(&project, "up", &whole).wait().succeeds().json()["changes"], changes);

    for (ending, reason) in [("exit 7", "status 7"), ("exit 0", "without finishing")] {
        let script = register("a") + ending;
        assert_eq!(start(&project, "up", &script).wait().exits(1).says(reason).json()["outcome"], "failed");
        assert_eq!(
            start(&project, "preview", &script).wait().exits(2).says(reason).json()["outcome"],
            "rejected"
        );
    }
    for command in ["up", "preview"] {
        let mut hanging = start(&project, command, &(register("a") + "echo hanging; sleep 600"));
        wait_until("the program to hang", || hanging.stderr().contains("hanging"));
        hanging.interrupt();
        assert_eq!(hanging.wait().exits(3).json()["outcome"], "cancelled");
    }
    assert_eq!(rest.names(THINGS), ["a", "b"]);
}

#[test]
fn a_program_reaches_only_its_own_run() {
    let Some(_) = require("curl") else { return };
    let (project, _rest) = cloud::project();
    let script = r#"status() { curl -s -o /dev/null -w '%{http_code} ' "$@"; }
status -X POST "$SINTER_SERVER/v1/runs/$SINTER_RUN/heartbeat"
status -H "Authorization: Bearer $SINTER_TOKEN" "$SINTER_SERVER/v1/stacks"
status -H "Authorization: Bearer $SINTER_TOKEN" --path-as-is "$SINTER_SERVER/v1/runs/$SINTER_RUN/../../backup"
echo "key:$SINTER_KEY."
send finish '{}'"#;
    let project = project.env("SINTER_KEY", format!("{}=", "A".repeat(43)));
    start(&project, "up", script).wait().succeeds().says("401 403 403 key:.");
}

#[test]
fn a_program_does_not_notice_that_its_host_was_killed() {
    let Some(_) = require("curl") else { return };
    let (project, rest) = cloud::project();
    project.write("other.json", things(&["other"]));
    let hold = rest.hold(all("POST"));
    let mut host = project.spawn("up other -t other.json --yes");
    hold.wait_for(1);
    let mut up = start(&project, "up", &format!("{}{}send finish '{{}}'", register("a"), register("b")));
    hold.wait_for(2);
    host.kill();
    hold.release();
    assert_eq!(up.wait().succeeds().json()["changes"], json!({"a": "created", "b": "created"}));
    assert_eq!(rest.made(), 3);
}
