//! The parts of the interface beyond the lifecycle.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::thread;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};
use sinter_harness::{Finished, Running, repository};

use super::Probe;

const HIDDEN: &str = "correct-horse";

impl Probe {
    fn run(&self, line: &str, template: Value) -> Finished {
        self.project.write("stack.json", template.to_string()).run(&format!("{line} -t stack.json"))
    }

    pub(super) fn a_failure_names_its_property(&self) {
        self.try_mode("blame", json!([])).exits(1).says("not this one").says("/value");
    }

    pub(super) fn a_plan_is_told_what_is_unknown(&self) {
        let preview = |value| {
            let it = json!({"type": "probe::Probe", "properties": {"mode": "picky", "value": value}});
            self.run("preview picky", json!({"resources": {"drawn": {"type": "random::Id"}, "it": it}}))
                .exits(2)
        };
        preview(json!({"get_resource": "drawn"})).says("value is unknown");
        preview(json!("given")).says("value is known");
    }

    /// In `up` and in the kit, with the line at which the function crashes.
    pub(super) fn a_crash_names_the_authors_function(&self, language: &str, function: &str, source: &str) {
        let text =
            fs::read_to_string(repository().join("tests/languages/probes").join(language).join(source));
        let text = text.expect("the probe's source");
        let crash = if language == "c" { "abort()" } else { "out of cheese" };
        let line = 1 + text.lines().position(|line| line.contains(crash)).expect("a crash");
        let place = if language == "python" {
            format!("{source}\", line {line}")
        } else {
            format!("{source}:{line}")
        };

        let properties = json!({"mode": "crash", "value": {"get_param": "hidden"}});
        let template = json!({
            "parameters": {"hidden": {"type": "string", "hidden": true, "default": HIDDEN}},
            "resources": {"it": {"type": "probe::Probe", "properties": properties}},
        });
        let up = self.run("up crashing --yes", template).exits(1).says(function).says(&place);
        up.says("out of cheese").says("about to crash with (secret)").never_says(HIDDEN);

        let samples = json!([{"type": "Probe", "create": {"mode": "crash", "value": "a bang"}}]);
        let kit = self.project.write("samples.json", samples.to_string()).run("provider test").exits(1);
        kit.never_says("panicking").says(function).says(&place).says("about to crash with a bang");
    }

    pub(super) fn a_look_up_finds_one_object_and_marks_its_secret(&self) {
        let find = |prefix| {
            let it =
                json!({"type": "probe::Word", "properties": {"text": "one two three", "prefix": prefix}});
            let outputs =
                json!({"word": {"value": "${data.it.word}"}, "token": {"value": "${data.it.token}"}});
            self.run("up words --yes --json", json!({"data": {"it": it}, "outputs": outputs}))
        };
        assert_eq!(find("tw").succeeds().never_says("minted-").json()["outputs"]["word"], "two");
        self.project.run("outputs words --show-secrets").succeeds().says("minted-two");
        find("t").exits(2).says("several objects");
        find("x").exits(2).says("nothing was found");
    }

    pub(super) fn a_secret_is_marked_at_run_time(&self) {
        assert_eq!(self.result("secret", json!([])), json!({"open": "plain", "token": "(secret)"}));
        self.project.run("outputs secret --show-secrets").succeeds().says("minted-");
    }

    pub(super) fn logs_keep_their_levels(&self) {
        let template = json!({"resources": {"it": {"type": "probe::Probe", "properties": {"mode": "log"}}}});
        let up = self.run("up quiet --yes", template).succeeds().says("probe says warn");
        up.never_says("probe says info").never_says("sinter::provider");

        let mut command = self.project.command();
        command.args(["up", "loud", "-t", "stack.json", "--yes"]).env("SINTER_LOG", "sinter::provider=debug");
        let log = Running::start(&mut command).wait().succeeds().stderr;
        for (level, mark) in [("debug", "DEBUG"), ("info", "INFO"), ("warn", "warning:"), ("error", "error:")]
        {
            let message = format!("probe says {level}");
            assert!(
                log.lines().any(|line| line.contains(&message) && line.contains(mark)),
                "{level} in {log}"
            );
        }
    }

    pub(super) fn it_passes_the_kit(&self) {
        let words = |prefix| json!({"text": "one two three", "prefix": prefix});
        let samples = json!([
            {"type": "Probe", "create": {"mode": "echo", "value": 1}, "updates": [{"mode": "steps"}]},
            {"type": "Greeting", "create": {"addressee": "Ann"}, "earlier": {"name": "Ann"},
             "actions": [{"name": "sign", "arguments": {"by": "Bob"}}]},
            {"type": "Word", "look_up": words("tw"), "attributes": {"word": "two"}, "refused": [words("t"), words("x")]},
            {"type": "Account", "create": {"user": "ann"}, "updates": [{"user": "bob"}],
             "child": {"outputs": {"user": "ann", "line": "a line"}}},
        ]);
        self.project.write("samples.json", samples.to_string());
        let report = self.project.json("provider test --strict --from ./earlier.wasm");
        for (sample, rule) in [(1, "upgrades"), (1, "repeat-action"), (2, "look-ups"), (3, "repeat-check")] {
            assert!(
                report["samples"][sample]["held"].as_array().unwrap().contains(&json!(rule)),
                "{report:#}"
            );
        }
    }

    pub(super) fn files_are_written_read_and_removed(&self) {
        self.grant("allow.dirs = [{ host = \"files\", guest = \"/\", write = true }]");
        assert_eq!(self.result("file", json!("/note.txt")), "written");
        assert_eq!(self.project.read("files/note.txt"), "written");

        fs::remove_file(self.project.path("files/note.txt")).expect("the file");
        self.project.run("drift file --check").exits(4);
        self.project.write("files/note.txt", "back again").delete("file");
        assert!(!self.project.exists("files/note.txt"));
    }

    pub(super) fn tcp_has_the_hosts_tls(&self) {
        let (port, authority) = tls_echo();
        let ping = |stack, authorities: &str| {
            let value = json!({"host": "localhost", "port": port, "authorities": authorities});
            self.up(stack, "Probe", json!({"mode": "tls", "value": value}), "result")
        };
        ping("ungranted", &authority).exits(1).says("allow.tcp");
        self.grant(&format!("allow.tcp = [\"localhost:{port}\"]"));
        assert_eq!(ping("trusting", &authority).succeeds().json()["outputs"]["result"], "heard ping");
        ping("distrusting", &tls_echo().1).exits(1).says("certificate");
    }
}

/// A server on loopback that answers one line. Gives its port, and its certificate in PEM.
fn tls_echo() -> (u16, String) {
    let issued = rcgen::generate_simple_self_signed(["localhost".into()]).expect("a certificate");
    let key = PrivateKeyDer::Pkcs8(issued.signing_key.serialize_der().into());
    #[expect(deprecated, reason = "ring is the one back end that is built")]
    let ring = Arc::new(rustls::crypto::ring::default_provider());
    let config =
        ServerConfig::builder_with_provider(ring).with_safe_default_protocol_versions().and_then(|builder| {
            builder.with_no_client_auth().with_single_cert(vec![issued.cert.der().clone()], key)
        });
    let (config, listener) =
        (Arc::new(config.expect("TLS")), TcpListener::bind("127.0.0.1:0").expect("a port"));
    let port = listener.local_addr().expect("an address").port();
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let connection = ServerConnection::new(config.clone()).expect("a connection");
            let (mut stream, mut line) =
                (BufReader::new(StreamOwned::new(connection, socket)), String::new());
            if stream.read_line(&mut line).is_ok() {
                let _ = stream.get_mut().write_all(format!("heard {line}").as_bytes());
            }
        }
    });
    let encoded = STANDARD.encode(issued.cert.der());
    (port, format!("-----BEGIN CERTIFICATE-----\n{encoded}\n-----END CERTIFICATE-----\n"))
}
