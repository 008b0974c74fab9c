//! What only Go, TypeScript or C has to show. The first two are built from their packages, away from the checkout.
//! A build is slow, so one test has all of a language.

mod network;
mod plans;

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};
use sinter_harness::{Project, Running, free_port, repository, require, wait_until};

use crate::toolchain::{assert_no_path_of_this_machine, build, finish, installed, project_for, run_in};

const COMPONENT: &str = "specimen/provider.wasm";
const VERSION: &str = env!("CARGO_PKG_VERSION");
const TABLE: &str = "[providers.specimen]\nsource = \"specimen/provider.wasm\"\n";
const GO_MODULE: &str = "github.com/sinter-sdk/sinter";
const TOKEN: &str = "a-token-for-tests";

/// A new project with the specimen's source, and with no SDK of its own.
fn specimen(project: &Project, language: &str) {
    project.run(&format!("provider new specimen --lang {language}")).succeeds();
    project.copy(format!("tests/languages/specimens/{language}"), "specimen");
    fs::remove_dir_all(project.path("specimen/sdk")).expect("the project's SDK");
    project.write("sinter.toml", TABLE);
}

fn pack(project: &Project, language: &str) {
    let script = repository().join(format!("scripts/packages/{language}.sh"));
    finish(project.program(script).arg("packages").env("SINTER", project.binary())).succeeds();
}

/// Runs a command in the specimen's folder, and gives its output.
#[track_caller]
fn shell(project: &Project, line: &str) -> String {
    finish(project.program("sh").args(["-c", line]).current_dir(project.path("specimen"))).succeeds().stdout
}

#[test]
fn a_go_provider_from_the_modules_zip_reaches_services_through_the_standard_library() {
    let Some((project, vault)) = project_for(&["go"]).zip(require("vault")) else { return };
    let (proxy, cache) =
        (format!("file://{}", project.path("packages/go").display()), project.path("modules"));
    let project = project
        .env("GOPROXY", proxy)
        .env("GONOSUMDB", GO_MODULE)
        .env("GOMODCACHE", cache)
        .env("GOFLAGS", "-modcacherw");
    pack(&project, "go");
    specimen(&project, "go");
    shell(&project, &format!("rm go.mod *_test.go && go mod init specimen && go get {GO_MODULE}@v{VERSION}"));
    // A module in a folder of this machine, whose path `build` must not find in the component.
    project.write("beside/go.mod", "module example.test/beside\n").write("beside/it.go", "package beside\n");
    project.write("specimen/beside.go", "package main\n\nimport _ \"example.test/beside\"\n");
    let replacement = format!("example.test/beside={}", project.path("beside").display());
    shell(&project, &format!("go mod edit -require example.test/beside@v0.0.0 -replace '{replacement}'"));
    build(&project, "specimen", "go");
    assert!(!project.exists("specimen/sdk"));

    let address = format!("127.0.0.1:{}", free_port());
    let mut command = project.program(vault);
    command.args(["server", "-dev", "-dev-no-store-token", "-dev-root-token-id", TOKEN]);
    let server = Running::start(command.args(["-dev-listen-address", &address]).env("HOME", project.root()));
    wait_until("Vault", || server.stdout().contains("Root Token"));
    let table = format!("{TABLE}config.address = \"http://{address}\"\n");
    let grant = format!(r#"{{ origin = "http://{address}", headers.X-Vault-Token.file = "token" }}"#);
    project.write("token", TOKEN);
    project.write("sinter.toml", format!("{table}allow.http = [{grant}]\n"));
    a_client_with_its_own_transport_passes_the_kit_and_never_sees_its_token(&project);
    a_renamed_property_is_not_taken_for_empty(&project);

    plans::agree_with_the_hosts(&project);
    network::is_reached_as_far_as_granted(&project, &table);
}

fn a_client_with_its_own_transport_passes_the_kit_and_never_sees_its_token(project: &Project) {
    let policy =
        |name, may| json!({"name": name, "rules": format!("path \"kv/*\" {{ capabilities = [\"{may}\"] }}")});
    let samples = json!([{
        "type": "Policy",
        "create": policy("app", "read"),
        "updates": [policy("app", "list"), policy("renamed", "list")],
        "refused": [policy("renamed", "fly")],
    }]);
    project.write("samples.json", samples.to_string());
    project.run("provider test specimen --strict").succeeds().says("pass Policy");

    let template = json!({
        "resources": {"it": {"type": "specimen::Policy", "properties": policy("app", "read")}},
        "outputs": {"seen": {"value": "${it.seen}"}},
    });
    project.write("policy.json", template.to_string());
    let seen = project.up("policy", "policy.json")["outputs"]["seen"].to_string();
    let hex = |text: &str| text.bytes().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().concat();
    assert!(seen.contains(&hex("\"policies\":[\"root\"]")), "Vault did not describe the token: {seen}");
    assert!(!seen.contains(&hex(TOKEN)));
    project.delete("policy");
}

fn a_renamed_property_is_not_taken_for_empty(project: &Project) {
    project.up("renamed", "policy.json");
    let built = fs::read(project.path(COMPONENT)).expect("a component");
    let (mut later, tag) = (built.clone(), br#"json:"rules""#);
    for (at, _) in built.windows(tag.len()).enumerate().filter(|(_, bytes)| bytes == tag) {
        later[at..][..tag.len()].copy_from_slice(br#"json:"terms""#);
    }
    project.write(COMPONENT, later);
    run_in(project, ".", "delete renamed --yes").exits(1).says("the stored properties lack `terms`");
    project.write(COMPONENT, built).delete("renamed");
}

/// Installs a package's file with npm, and borrows the tools that are installed already.
fn install(project: &Project, package: &str) {
    project.write("specimen/package.json", r#"{"type": "module"}"#);
    shell(
        project,
        &format!("npm install --offline --no-audit --no-fund ../packages/{package}-{VERSION}.tgz"),
    );
    for tools in [".bin", "@types"] {
        let (from, to) =
            (installed("node/node_modules").expect("tools"), project.path("specimen/node_modules"));
        symlink(from.join(tools), to.join(tools)).expect("the project is writable");
    }
}

#[test]
fn a_typescript_provider_from_the_npm_package_plans_and_uses_files() {
    let Some(project) = project_for(&["typescript"]) else { return };
    pack(&project, "typescript");
    specimen(&project, "typescript");
    fs::remove_file(project.path("specimen/provider.test.ts")).expect("the scaffold's test");
    install(&project, "sinter-sdk");
    finish(project.command().args(["provider", "build", "specimen"])).succeeds();
    assert_no_path_of_this_machine(&project, "specimen");
    assert!(!project.exists("specimen/sdk"));
    plans::agree_with_the_hosts(&project);

    for folder in ["granted", "native"] {
        fs::create_dir(project.path(folder)).expect("the project is writable");
    }
    let grant = r#"allow.dirs = [{ host = "granted", guest = "/data", write = true }]"#;
    project.write("sinter.toml", format!("{TABLE}{grant}\n"));
    let use_files = |stack: &str, root: &str| {
        let resources = json!({"it": {"type": "specimen::Files", "properties": {"root": root}}});
        let template = json!({"resources": resources, "outputs": {"steps": {"value": "${it.steps}"}}});
        project.write("files.json", template.to_string());
        project.run(&format!("up {stack} -t files.json --yes --json"))
    };
    let script =
        "import { useFiles } from './provider.js'; console.log(JSON.stringify(useFiles('../native')))";
    project.write("specimen/native.ts", script);
    let in_node: Value = shell(&project, "node_modules/.bin/tsx native.ts").parse().expect("JSON");
    assert_eq!(use_files("files", "/data").succeeds().json()["outputs"]["steps"], in_node);
    for (path, mode) in [("granted/key", 0o600), ("granted/a", 0o700)] {
        assert_eq!(fs::metadata(project.path(path)).expect("it was made").permissions().mode() & 0o777, mode);
    }
    use_files("beside", "/database").exits(1).says("EACCES").says("allow.dirs").says("provider.ts:");
}

#[test]
fn a_typescript_program_runs_with_the_client_from_its_npm_package() {
    let Some(project) = project_for(&["typescript"]) else { return };
    pack(&project, "typescript");
    install(&project, "sinter-program");
    let source = include_str!("../../../examples/programs/typescript/pages.ts");
    project.write("specimen/pages.ts", source.replace("./sinter-program.js", "sinter-program"));
    shell(&project, "node_modules/.bin/tsc --strict --skipLibCheck --module nodenext --types node pages.ts");
    project.write("sinter.toml", include_str!("../../../examples/programs/sinter.toml"));
    project.run_args(["up", "site", "--yes", "--program", "node specimen/pages.js home"]).succeeds();
    assert_eq!(project.read("public/home.html"), "<h1>home</h1>\n");
}

#[test]
fn a_c_provider_plans_as_the_host_does() {
    let Some(project) = project_for(&["c"]) else { return };
    specimen(&project, "c");
    build(&project, "specimen", "c");
    plans::agree_with_the_hosts(&project);
}
