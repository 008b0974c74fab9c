//! Builds the provider in tests/guests, and runs its deeds.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use serde_json::{Value, json};
use sinter_harness::{Project, project, repository, skip};

const TARGET: &str = "wasm32-unknown-unknown";

/// The core module, or `None` if no compiler for it is installed.
static MODULE: LazyLock<Option<Vec<u8>>> = LazyLock::new(|| {
    // The built-in providers' compiler if it is there, and else whichever is on PATH.
    let script = format!(
        "GUEST_TOOLCHAIN_OPTIONAL=1 source providers/toolchain.sh
         [ -d \"$(rustc --print target-libdir --target {TARGET})\" ] || exit 77
         cargo build --quiet --locked --release --target {TARGET} --manifest-path tests/guests/Cargo.toml"
    );
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("guests");
    let mut command = Command::new("bash");
    command.args(["-c", &script]).current_dir(repository()).env("CARGO_TARGET_DIR", &folder);
    let output = command.env_remove("RUSTFLAGS").env_remove("CARGO_ENCODED_RUSTFLAGS").output().unwrap();
    if output.status.code() == Some(77) {
        return None;
    }
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Some(fs::read(folder.join(Path::new(TARGET)).join("release/misfit.wasm")).unwrap())
});

pub fn module() -> &'static [u8] {
    MODULE.as_ref().expect("a project was made first")
}

pub fn component() -> &'static [u8] {
    static COMPONENT: LazyLock<Vec<u8>> = LazyLock::new(|| {
        wit_component::ComponentEncoder::default().module(module()).unwrap().encode().unwrap()
    });
    &COMPONENT
}

/// The component with every `from` overwritten by `to`, which has the same length.
pub fn patched(from: &str, to: &str) -> Vec<u8> {
    let mut bytes = component().to_vec();
    let places: Vec<usize> =
        (0..bytes.len()).filter(|&at| bytes[at..].starts_with(from.as_bytes())).collect();
    assert!(!places.is_empty(), "the component holds no {from}");
    places.into_iter().for_each(|at| bytes[at..at + from.len()].copy_from_slice(to.as_bytes()));
    bytes
}

/// Another build: `2` is the next release, `o` has another name, `s` an invalid schema, and `l` never describes itself.
pub fn edition(mark: char) -> Vec<u8> {
    patched("misfit-edition:1", &format!("misfit-edition:{mark}"))
}

/// A project with the provider as `misfit`. `keys` go into its table, from line 3 on.
pub fn project(keys: &str) -> Option<Project> {
    if MODULE.is_none() {
        skip(&format!("Rust for {TARGET} is not installed"));
        return None;
    }
    // No request of a test may leave by way of the proxy of whoever runs it.
    let proxies = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy"];
    let project = proxies.into_iter().fold(project!(), |project, name| project.env(name, ""));
    project.write("misfit.wasm", component());
    configure(&project, keys);
    Some(project)
}

pub fn configure(project: &Project, keys: &str) {
    project.write("sinter.toml", format!("[providers.misfit]\nsource = \"./misfit.wasm\"\n{keys}\n"));
}

pub fn fetch(method: &str, url: String) -> Value {
    json!({"do": "fetch", "method": method, "url": url})
}

pub fn grant(origin: &str, keys: &str) -> String {
    format!("allow.http = [{{ origin = \"{origin}\", {keys} }}]")
}

pub fn post_form(url: String, form: &str) -> Value {
    let headers = json!({"content-type": "application/x-www-form-urlencoded"});
    json!({"do": "fetch", "method": "POST", "url": url, "headers": headers, "body": form})
}

/// Writes stack.json: the deed, and beside it a resource of the same provider that does no harm.
pub fn plot(project: &Project, deed: Value) {
    let template = json!({
        "parameters": {"hidden": {"type": "string", "hidden": true, "default": ""}},
        "resources": {
            "deed": {"type": "misfit::Deed", "properties": deed},
            "bystander": {"type": "misfit::Deed", "properties": {"do": "nothing"}},
        },
        "outputs": {"result": {"value": "${deed.result}"}},
    });
    project.write("stack.json", template.to_string());
}

fn attempt(project: &Project, deed: Value, status: i32) -> Value {
    plot(project, deed);
    let stack = format!("s{}", fastrand::u64(..));
    project.run(&format!("up {stack} -t stack.json --yes --json")).exits(status).json()
}

/// The result of a deed that must succeed.
#[track_caller]
pub fn done(project: &Project, deed: Value) -> Value {
    attempt(project, deed, 0)["outputs"]["result"].clone()
}

/// A deed must fail its own resource and no other, for a reason that has each of `phrases`.
#[track_caller]
pub fn fails(project: &Project, deed: Value, phrases: &[&str]) -> String {
    let report = attempt(project, deed, 1);
    assert_eq!(report["changes"]["bystander"], "created", "{report}");
    explained(&report, phrases)
}

/// A deed that is done in `plan` must get the whole request rejected.
#[track_caller]
pub fn fails_in_plan(project: &Project, mut deed: Value, phrases: &[&str]) {
    deed["during"] = "plan".into();
    explained(&attempt(project, deed, 2), phrases);
}

#[track_caller]
fn explained(report: &Value, phrases: &[&str]) -> String {
    let reason = report["reason"].as_str().unwrap();
    assert!(
        phrases.iter().all(|phrase| reason.contains(phrase)) && reason.contains("deed"),
        "{phrases:?} in {reason}"
    );
    reason.into()
}
