//! The one suite that every SDK is held to. docs/writing-providers.md has it as a table.

mod interface;

use std::fs;
use std::net::TcpListener;

use serde_json::{Value, json};
use sinter_harness::rest::{Fault, Match};
use sinter_harness::{Finished, Project, Rest, free_port};

use crate::probe;

struct Probe {
    project: Project,
    rest: Rest,
}

impl Probe {
    fn build(language: &str) -> Option<Self> {
        let probe = Self { project: probe::project(language, "")?, rest: Rest::start() };
        probe.grant("");
        Some(probe)
    }

    fn grant(&self, more: &str) {
        let http = format!("allow.http = [{{ origin = \"{}\" }}]", self.rest.url());
        probe::configure(
            &self.project,
            &format!("allow.child_stacks = {{ test = \"test\" }}\n{http}\n{more}"),
        );
    }

    fn up(&self, stack: &str, resource_type: &str, properties: Value, attribute: &str) -> Finished {
        let template = json!({
            "resources": {"it": {"type": format!("probe::{resource_type}"), "properties": properties}},
            "outputs": {"result": {"value": {"get_attr": ["it", attribute]}}},
        });
        self.project.write("stack.json", template.to_string());
        self.project.run(&format!("up {stack} -t stack.json --yes --json"))
    }

    /// Converges a `Probe`, in a stack that is named for its mode.
    fn try_mode(&self, mode: &str, value: Value) -> Finished {
        self.up(mode, "Probe", json!({"mode": mode, "value": value}), "result")
    }

    fn result(&self, mode: &str, value: Value) -> Value {
        self.try_mode(mode, value).succeeds().json()["outputs"]["result"].take()
    }

    fn data_passes_unchanged(&self) {
        let huge: Value = "-123456789012345678901234567890".parse().expect("a number");
        let large = "x".repeat(200_000);
        let value = json!(["\"é\\\n\u{1}😀", "", huge, 1.5, null, true, {"a": ["]}", {}], "b/~": 1}, large]);
        assert_eq!(self.result("echo", value.clone()), value);
    }

    fn answers_reach_the_host(&self) {
        assert_eq!(self.result("steps", json!([])), "a++");
        assert_eq!(self.result("lost", json!([])), "found again");

        self.try_mode("half", json!([])).exits(1).says("half made");
        assert_eq!(self.project.delete("half")["changes"]["it"], "deleted");

        for (mode, number, change) in [("a", 1, "created"), ("a", 2, "updated"), ("b", 2, "replaced")] {
            let result = self.up("changing", "Probe", json!({"mode": mode, "value": [number]}), "result");
            assert_eq!(result.succeeds().json()["changes"]["it"], change);
        }
    }

    fn requests_fail_by_what_they_may_have_done(&self) {
        let url = |path: &str| json!(format!("{}{path}", self.rest.url()));
        self.rest.inject(Match::new("POST", "/large"), Fault::Throttle(0), 2);
        assert_eq!(self.result("post", url("/large"))["text"], "é".repeat(50_000));
        assert_eq!(self.rest.objects("/large").len(), 1);

        let post = |stack, url| self.up(stack, "Probe", json!({"mode": "post", "value": url}), "result");
        self.rest.inject(Match::new("POST", "/full"), Fault::Refuse(400, "quota exceeded".into()), 1);
        let reason = |finished: Finished| finished.exits(1).json()["reason"].to_string();
        let refused = reason(post("refused", url("/full?signature=hush")));
        assert!(["/full", " 400", "quota exceeded"].iter().all(|part| refused.contains(part)), "{refused}");
        let denied =
            reason(post("denied", json!(format!("http://127.0.0.1:{}/?signature=hush", free_port()))));
        assert!(denied.contains("allow.http") && !denied.contains("hush"), "{denied}");
        self.project.delete("refused");
        self.project.delete("denied");
    }

    fn an_exception_fails_the_call_and_forgets_no_write(&self) {
        self.try_mode("crash", json!("nothing")).exits(1).says("out of cheese").never_says("trapped");
        // The object exists and the host has no id for it, so it must not be forgotten.
        self.try_mode("post-and-crash", json!(format!("{}/orphans", self.rest.url())))
            .exits(1)
            .says("absent")
            .says("sinter resolve");
        assert_eq!(self.rest.objects("/orphans").len(), 1);
    }

    fn a_write_stays_in_doubt_until_its_key_settles_it(&self) {
        let post = |stack: &str, faults: &[Fault]| {
            let path = format!("/{stack}");
            faults.iter().for_each(|fault| self.rest.inject(Match::new("POST", &path), fault.clone(), 1));
            let url = format!("{}{path}", self.rest.url());
            self.up(stack, "Probe", json!({"mode": "post", "value": url}), "result")
        };
        // Were the first answer taken for "nothing changed", the refusal of the repeat would drop the object.
        for (first, second) in [(503, 400), (502, 422), (303, 401)] {
            let stack = format!("after-{first}");
            post(&stack, &[Fault::FailAfter(first), Fault::Refuse(second, "not now".into())]).succeeds();
            assert_eq!(self.rest.objects(&format!("/{stack}")).len(), 1);
        }
        post("page", &[Fault::FailAfter(204), Fault::Refuse(425, "too early".into())]).succeeds();

        let moved = post("moved", &[Fault::Redirect("/elsewhere/?signature=hush".into())]).exits(1);
        moved.says("307, ").says("/elsewhere/").never_says("hush").never_says("sinter resolve");
        assert!(self.rest.calls().iter().all(|call| call.header("accept-encoding") == Some("identity")));
    }

    fn a_read_that_compares_nothing_is_not_in_sync(&self) {
        self.result("unseen", json!([]));
        let drift = self.project.json("drift unseen");
        assert_eq!((&drift["unchecked"], &drift["in_sync"]), (&json!(1), &json!(0)), "{drift}");
    }

    fn an_action_gets_its_arguments_and_the_private_state(&self) {
        self.result("acting", json!([]));
        self.project.run("act acting it recall -p word=given --yes").exits(1).says("kept and given");
    }

    fn a_composite_is_previewed_converged_and_deleted(&self) {
        let up = |user, attribute| self.up("team", "Account", json!({"user": user}), attribute).succeeds();
        let first = up("$${ann}", "user").json();
        assert_eq!(first["outputs"]["result"], "${ann}");
        assert_eq!(first["nested_changes"]["it/line"], "created");
        assert_eq!(self.project.json("preview team -t stack.json")["changes"]["it"], "kept");

        let second = up("bob", "line").never_says("token-of-bob").json();
        assert_eq!(second["nested_changes"]["it/line"], "updated");
        self.project.run("outputs team --show-secrets").succeeds().says("token-of-bob");
        assert_eq!(self.project.delete("team")["changes"]["it"], "deleted");
    }

    fn each_call_has_its_own_randomness(&self) {
        let draw = |stack| self.up(stack, "Greeting", json!({"addressee": "a"}), "message").succeeds().json();
        assert_ne!(draw("first")["outputs"], draw("second")["outputs"]);
    }

    fn stored_state_is_upgraded(&self) {
        let rename =
            |from, to| fs::rename(self.project.path(from), self.project.path(to)).expect("a component");
        rename("probe.wasm", "later.wasm");
        rename("earlier.wasm", "probe.wasm");
        self.up("old", "Greeting", json!({"name": "Ann"}), "message").succeeds();

        rename("probe.wasm", "earlier.wasm");
        rename("later.wasm", "probe.wasm");
        let result = self.up("old", "Greeting", json!({"addressee": "Ann"}), "message").succeeds().json();
        assert_eq!(result["changes"]["it"], "kept");
        assert_eq!(result["outputs"]["result"], "Hello, Ann!");
    }
}

/// The lifecycle, plans, reads, upgrades and stack traces.
fn check_small_sdk(language: &str, crashed: &str, source: &str) -> Option<Probe> {
    let probe = Probe::build(language)?;
    probe.data_passes_unchanged();
    probe.answers_reach_the_host();
    probe.a_failure_names_its_property();
    probe.a_plan_is_told_what_is_unknown();
    probe.a_read_that_compares_nothing_is_not_in_sync();
    probe.stored_state_is_upgraded();
    probe.a_crash_names_the_authors_function(language, crashed, source);
    Some(probe)
}

fn check_full_sdk(language: &str, crashed: &str, source: &str) -> Option<Probe> {
    let probe = check_small_sdk(language, crashed, source)?;
    probe.requests_fail_by_what_they_may_have_done();
    probe.a_write_stays_in_doubt_until_its_key_settles_it();
    probe.an_action_gets_its_arguments_and_the_private_state();
    probe.a_composite_is_previewed_converged_and_deleted();
    probe.each_call_has_its_own_randomness();
    probe.a_look_up_finds_one_object_and_marks_its_secret();
    probe.a_secret_is_marked_at_run_time();
    probe.logs_keep_their_levels();
    probe.it_passes_the_kit();
    probe.files_are_written_read_and_removed();
    Some(probe)
}

#[test]
fn the_rust_sdk_has_the_whole_interface() {
    let Some(probe) = check_full_sdk("rust", "deliberate_crash", "src/lib.rs") else { return };
    probe.tcp_has_the_hosts_tls();
}

#[test]
fn the_python_sdk_has_the_whole_interface() {
    let Some(probe) = check_full_sdk("python", "deliberate_crash", "provider.py") else { return };
    probe.an_exception_fails_the_call_and_forgets_no_write();
    probe.tcp_has_the_hosts_tls();
}

#[test]
fn the_go_sdk_has_the_whole_interface() {
    let Some(probe) = check_full_sdk("go", "deliberateCrash", "provider.go") else { return };
    probe.an_exception_fails_the_call_and_forgets_no_write();
    probe.tcp_has_the_hosts_tls();
}

#[test]
fn the_typescript_sdk_has_the_whole_interface_but_tcp() {
    let Some(probe) = check_full_sdk("typescript", "deliberateCrash", "provider.ts") else { return };
    probe.an_exception_fails_the_call_and_forgets_no_write();

    let url = json!(format!("{}/fetched", probe.rest.url()));
    probe.rest.inject(Match::new("POST", "/fetched"), Fault::Refuse(400, "quota exceeded".into()), 1);
    probe.try_mode("refused-fetch", url.clone()).exits(1).says("answered 400").never_says("sinter resolve");
    probe.try_mode("fetch", url).exits(1).says("answered 20").says("sinter resolve");
}

#[test]
fn the_c_sdk_has_the_lifecycle_plans_reads_and_upgrades() {
    check_small_sdk("c", "deliberate_crash", "provider.c");
}

#[test]
fn the_rust_sdk_does_not_forget_a_write_when_the_next_request_fails() {
    let Some(probe) = Probe::build("rust") else { return };
    let second_gets = |mode: &str, fault| {
        let urls = ["first", "second"].map(|path| format!("{}/{path}", probe.rest.url()));
        probe.rest.inject(Match::new("POST", "/second"), fault, 1);
        probe.try_mode(mode, json!(urls))
    };
    assert_eq!(second_gets("throttled", Fault::Throttle(0)).succeeds().json()["outputs"]["result"], true);
    let refusal = || Fault::Refuse(400, "quota exceeded".into());
    second_gets("refused", refusal()).exits(1).says("quota exceeded").says("sinter resolve");
    second_gets("search", refusal()).exits(1).says("quota exceeded").never_says("sinter resolve");

    for (mode, first) in [("heedless", Fault::FailAfter(503)), ("heedless-again", Fault::LoseAnswer)] {
        probe.rest.inject(Match::new("POST", "/first"), first, 1);
        second_gets(mode, refusal()).exits(1).says("quota exceeded").says("sinter resolve");
    }

    let jobs = json!(format!("{}/jobs", probe.rest.url()));
    probe.try_mode("misread", jobs.clone()).exits(1).says("expected u8").says("sinter resolve");
    probe.rest.inject(Match::new("GET", "/jobs"), refusal(), 1);
    assert_eq!(probe.result("polled", jobs), 200);

    let listener = TcpListener::bind("127.0.0.1:0").expect("a port");
    let ports = [listener.local_addr().expect("an address").port(), free_port()];
    probe.grant(&format!("allow.tcp = {}", json!(ports.map(|port| format!("127.0.0.1:{port}")))));
    assert_eq!(probe.result("reconnect", json!(ports)), true);
}
