//! What only Python has: ordinary libraries in the sandbox, the refusal of native code, and its wheels.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use serde_json::{Value, json};
use sinter_harness::rest::{Fault, Match};
use sinter_harness::{Finished, Project, Rest, Running, free_port, repository, require, wait_until};

use crate::toolchain::{build, installed, project_for, run_in};

const TOKEN: &str = "a-token-for-tests";
const LIBRARIES: [&str; 3] = ["requests", "httpx", "urllib"];

/// One build of python/provider, granted a Vault and a REST service.
struct Libraries {
    project: Project,
    rest: Rest,
    port: u16,
    _vault: Running,
}

impl Libraries {
    fn build() -> Option<Self> {
        let (project, vault) = (project_for(&["python"])?.env("VAULT_TOKEN", TOKEN), require("vault")?);
        project.copy("tests/languages/python/provider", ".").write(".env", "KEY=not-for-the-component");
        build(&project, ".", "python");

        let (rest, port) = (Rest::start(), free_port());
        project.write("tls/.keep", "").write("files/.keep", "");
        let mut command = project.program(vault);
        command.args(["server", "-dev-tls", "-dev-no-store-token", "-dev-root-token-id", TOKEN]);
        command.args(["-dev-tls-cert-dir", "tls", "-dev-listen-address", &format!("127.0.0.1:{port}")]);
        let vault = Running::start(command.env("HOME", project.root()));
        wait_until("Vault", || vault.stdout().contains("Root Token"));
        let config = format!(
            r#"[providers.libraries]
source = "./provider.wasm"
config.vault = "https://127.0.0.1:{port}"
limits.call = "10m"
allow.http = [
  {{ origin = "https://127.0.0.1:{port}", ca_bundle = "tls/vault-ca.pem", headers = {{ X-Vault-Token = {{ env = "VAULT_TOKEN" }} }} }},
  {{ origin = "{}" }},
]
"#,
            rest.url()
        );
        // The kit makes the service fail only for a provider that has nothing but HTTP.
        project.write("kit.toml", &config);
        let dirs = r#"allow.dirs = [{ host = "files", guest = "/", write = true }]"#;
        project.write("sinter.toml", format!("{config}{dirs}\nallow.tcp = [\"127.0.0.1:{port}\"]\n"));
        Some(Self { project, rest, port, _vault: vault })
    }

    /// Calls a function of checks.py, as the create of a new stack.
    fn call(&self, stack: &str, function: &str, arguments: Value) -> Finished {
        let properties = json!({"function": function, "arguments": arguments});
        let template = json!({
            "resources": {"it": {"type": "libraries::Check", "properties": properties}},
            "outputs": {"result": {"value": "${it.result}"}},
        });
        self.project.write("stack.json", template.to_string());
        run_in(&self.project, ".", &format!("up {stack} -t stack.json --yes --json"))
    }

    #[track_caller]
    fn result(&self, function: &str, arguments: Value) -> Value {
        self.call("check", function, arguments).succeeds().json()["outputs"]["result"].take()
    }

    fn both_pass_the_kit_and_none_sees_the_token(&self) {
        let kit = run_in(&self.project, ".", "provider test --strict --config kit.toml").succeeds();
        kit.says("pass ByRequests").says("pass ByHttpx").never_says(TOKEN);
        for library in LIBRARIES {
            let seen =
                self.result("token_seen", json!([library, format!("https://127.0.0.1:{}", self.port)]));
            assert_eq!(seen, "*".repeat(TOKEN.len()), "{library}");
        }
    }

    fn bodies_arrive_whole(&self) {
        let text = "é".repeat(50_000);
        for library in LIBRARIES.into_iter().chain(["chunks", "async"]) {
            let url = format!("{}/{library}", self.rest.url());
            assert_eq!(self.result("send", json!([library, "POST", url, {"text": text}]))["text"], text);
            assert_eq!(self.rest.objects(&format!("/{library}")).len(), 1);
        }
        self.rest.insert("/often", json!({}));
        assert_eq!(self.result("many_requests", json!([format!("{}/often", self.rest.url())])), 600);
    }

    fn an_uncaught_error_fails_by_what_the_request_may_have_done(&self) {
        for library in LIBRARIES {
            let post = |case: &str, faults: &[Fault]| {
                let path = format!("/{case}-{library}");
                faults.iter().for_each(|it| self.rest.inject(Match::new("POST", &path), it.clone(), 1));
                let url = format!("{}{path}?signature=hush", self.rest.url());
                self.call(&path[1..], "send", json!([library, "POST", url, {"a": 1}]))
            };
            post("throttled", &[Fault::Throttle(0)]).succeeds();
            let refusal = || Fault::Refuse(400, "quota exceeded".into());
            let refused = post("refused", &[refusal()]).exits(1).json()["reason"].to_string();
            assert!(refused.contains("quota exceeded") && refused.contains("checks.py:"), "{refused}");
            assert!(!refused.contains("hush") && !refused.contains("sinter resolve"), "{refused}");
            // Were the first answer taken for a refusal, the second would end the create.
            post("doubted", &[Fault::FailAfter(503), refusal()]).succeeds();

            let absent = json!([library, format!("{}/absent/1", self.rest.url())]);
            let handled = self.call(&format!("handled-{library}"), "crash_in_handler", absent).exits(1);
            assert!(handled.json()["reason"].to_string().contains("JSONDecodeError"), "{library}");
        }
    }

    fn each_library_raises_its_own_errors(&self) {
        let ungranted = Rest::start();
        let _hold = self.rest.hold(Match::new("GET", "/slow"));
        let slow = format!("{}/slow", self.rest.url());
        let names = [["ConnectionError", "ReadTimeout"], ["ConnectError", "ReadTimeout"], ["URLError"; 2]];
        for (library, [unsent, late]) in LIBRARIES.into_iter().zip(names) {
            assert_eq!(self.result("error_caught", json!([library, ungranted.url(), 600])), unsent);
            assert_eq!(self.result("error_caught", json!([library, slow, 0.01])), late);
        }
        assert!(ungranted.calls().is_empty());
    }

    fn late_imports_and_data_are_there(&self) {
        assert_eq!(
            self.result("late_imports", json!([])),
            json!(["2024-02-29", "82", true, true, "packaged\n", ["data.txt"]])
        );
        let absent: Vec<_> = include_str!("python/unimportable.txt").split_whitespace().collect();
        assert_eq!(self.result("unimportable", json!([])), json!(absent));
    }

    fn tls_is_the_hosts(&self) {
        let authorities = self.project.read("tls/vault-ca.pem");
        for in_clear_first in [false, true] {
            let health = |name| self.result("health", json!([self.port, authorities, name, in_clear_first]));
            assert_eq!(health("localhost"), "HTTP/1.0 200 OK");
            assert_eq!(health("another.example.test"), "untrusted");
        }
    }

    fn a_crash_after_a_write_over_tcp_stays_in_doubt(&self) {
        for held in [false, true] {
            let crash = |stack, text| {
                let arguments = json!([self.port, text, held]);
                self.call(&format!("{stack}-{held}"), "crash_after", arguments).exits(1).says("no answer")
            };
            crash("silent", "").never_says("sinter resolve");
            crash("spoken", "CREATE").says("sinter resolve");
        }
    }

    fn a_secret_that_is_in_no_state_yet_is_masked(&self) {
        self.call("blurt", "blurt", json!(["deussi-tsuj"]))
            .exits(1)
            .says("cannot use (secret)")
            .never_says("just-issued");
        let shown = run_in(&self.project, ".", "up blurt -t stack.json --yes").exits(1);
        shown.says("printed (secret)").says("logged (secret)").never_says("just-issued");
    }

    fn granted_files_are_not_hidden(&self) {
        assert_eq!(self.result("granted_folder", json!([])), json!([false, ["key"], 0o600]));
        let key = fs::metadata(self.project.path("files/python/key")).expect("the provider made it");
        assert_eq!(key.permissions().mode() & 0o777, 0o640);
    }

    fn only_code_and_its_data_are_packed(&self) {
        let packed = fs::read(self.project.path(".sinter-build/bundle")).expect("the build keeps it");
        let has = |name: &str| packed.windows(name.len()).any(|window| window == name.as_bytes());
        assert!(has("/0/checks.py") && has("/2/urllib3/"));
        for name in ["/0/.env", "/0/samples.json", "/2/mypy/", "/2/pip/", ".dist-info/RECORD"] {
            assert!(!has(name), "{name}");
        }
    }

    fn another_build_shares_the_compiled_interpreter(&self) {
        let cache = self.project.path("own-cache");
        let load = |component: &str| {
            let mut command = self.project.command();
            command.args(["provider", "inspect", component]).env("SINTER_CACHE", &cache);
            assert!(command.output().expect("the binary runs").status.success());
            let entries = cache.join("providers").read_dir().expect("a cache").flatten().map(|it| it.path());
            let is_code = |path: &PathBuf| path.extension().is_some_and(|it| it == "cwasm");
            entries.filter(|path| is_code(path) && !path.with_extension("json").exists()).collect::<Vec<_>>()
        };
        let written = |paths: &[PathBuf]| -> Vec<_> {
            paths
                .iter()
                .map(|path| fs::metadata(path).and_then(|it| it.modified()).expect("a file"))
                .collect()
        };
        let mut libraries = load("./provider.wasm");
        libraries.sort_by_key(|path| fs::metadata(path).expect("a file").len());
        let before = written(&libraries);
        assert!(libraries.len() > 1, "{libraries:?}");

        // An empty custom section named `x` gives it another digest.
        let mut other = fs::read(self.project.path("provider.wasm")).expect("a component");
        other.extend([0, 2, 1, b'x']);
        self.project.write("other.wasm", other);
        assert_eq!(load("./other.wasm").len(), libraries.len());
        assert_eq!(written(&libraries), before);

        fs::write(&libraries[0], "damaged").expect("the cache is writable");
        load("./other.wasm");
        assert_ne!(fs::read(&libraries[0]).expect("a file"), b"damaged");
    }
}

#[test]
fn ordinary_python_libraries_work_in_a_provider() {
    let Some(it) = Libraries::build() else { return };
    it.both_pass_the_kit_and_none_sees_the_token();
    it.bodies_arrive_whole();
    it.an_uncaught_error_fails_by_what_the_request_may_have_done();
    it.each_library_raises_its_own_errors();
    it.late_imports_and_data_are_there();
    it.tls_is_the_hosts();
    it.a_crash_after_a_write_over_tcp_stays_in_doubt();
    it.a_secret_that_is_in_no_state_yet_is_masked();
    it.granted_files_are_not_hidden();
    it.only_code_and_its_data_are_packed();
    it.another_build_shares_the_compiled_interpreter();
}

/// Runs the Python that has the tools.
#[track_caller]
fn python(project: &Project, arguments: &[&str]) -> Finished {
    let python = installed("python/bin/python").expect("the project was made for Python");
    let output = Running::start(project.program(python).arg("-B").args(arguments)).wait();
    output.succeeds()
}

#[test]
fn a_package_with_native_code_is_refused_by_name() {
    let Some(project) = project_for(&["python"]) else { return };
    project.run("provider new native --lang python").succeeds();
    symlink(installed("python").expect("it was found before"), project.path("native/.venv")).expect("a link");
    // mypy is compiled from Python that comes with it, and needs librt, which is C.
    project.write("native/requirements.txt", "componentize-py\nmypy\n");
    let refusal = run_in(&project, "native", "provider build").exits(1);
    refusal
        .says("`librt`, which `mypy` needs, has native code")
        .says("pure Python")
        .never_says("package `mypy`");
    assert!(!project.exists("native/provider.wasm"));
}

#[test]
fn the_build_finds_what_a_project_needs() {
    let Some(project) = project_for(&["python"]) else { return };
    project.copy("providers/sdk/python", ".").copy("tests/languages/python/build", "tests");
    python(&project, &["-m", "pytest", "tests"]).says(" passed");
}

#[test]
fn the_wheels_work_outside_the_checkout() {
    let Some(project) = project_for(&["python"]) else { return };
    let sources = ["providers/sdk/python", "examples/programs/python"].map(|it| repository().join(it));
    let mut wheels = vec!["-m", "pip", "wheel", "--quiet", "--no-deps", "-w", "wheels"];
    wheels.extend(sources.iter().map(|it| it.to_str().expect("UTF-8")));
    python(&project, &wheels);

    project.run("provider new hello --lang python").succeeds();
    fs::remove_dir_all(project.path("hello/sdk")).expect("a new project has an SDK");
    let version = env!("CARGO_PKG_VERSION");
    let wheel = |name| format!("../wheels/sinter_{name}-{version}-py3-none-any.whl\n");
    project.write(
        "hello/requirements.txt",
        project.read("hello/requirements.txt") + &wheel("sdk") + &wheel("program"),
    );
    run_in(&project, "hello", "provider build").succeeds();
    assert!(!project.exists("hello/sdk"));
    let pytest = project.path("hello/.venv/bin/pytest");
    Running::start(project.program(pytest).current_dir(project.path("hello")))
        .wait()
        .succeeds()
        .says("1 passed");

    let program = "from sinter_program import run\n\
                   run(lambda it: it.output('said', it.resource('a', 'hello::Greeting', {'name': 'Ann'})['message']))";
    project.write("hello/run", format!("#!/bin/sh\nexec .venv/bin/python -I -c \"{program}\"\n"));
    fs::set_permissions(project.path("hello/run"), fs::Permissions::from_mode(0o755)).expect("a file");
    let up = run_in(&project, "hello", "up demo --program ./run --yes --json").succeeds();
    assert_eq!(up.json()["outputs"]["said"], "Hello, Ann!");
}
