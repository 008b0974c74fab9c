//! The providers in examples/ that use the Rust SDK, built from source.

use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::json;
use sinter_harness::rest::{Fault, Match, Settings};
use sinter_harness::{Project, Rest, project, repository, skip};

use crate::outcome::{changes, text};
use crate::servers::Servers;

/// Builds an example where it is, and copies it into `project`.
fn build(example: &str, project: &Project) -> Option<()> {
    let tools = env::var_os("SINTER_TOOLS")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".cache/sinter/tools")))?;
    let Some(Ok(toolchain)) = tools.join("guest").read_dir().ok().and_then(|mut found| found.next()) else {
        skip("Rust for WebAssembly is not installed");
        return None;
    };
    let path = env::join_paths(
        [toolchain.path().join("bin")].into_iter().chain(env::split_paths(&env::var_os("PATH")?)),
    )
    .ok()?;
    let folder = Path::new("examples/providers").join(example);
    let mut build = project.command();
    build.args(["provider", "build"]).current_dir(repository().join(&folder)).env("PATH", path);
    // The built-in providers' folder has most of the dependencies already.
    let target = env::var_os("SINTER_GUEST_TARGET")
        .map_or_else(|| repository().join("providers/target"), PathBuf::from);
    let output = build.env("CARGO_TARGET_DIR", target).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    project.copy(&folder, ".");
    Some(())
}

#[test]
fn the_rust_example_passes_the_kit_and_survives_a_lost_answer() {
    let rest = Rest::with(Settings { settle: Duration::from_millis(50), ..Settings::default() });
    let project = project!();
    let Some(()) = build("rust", &project) else { return };
    project.write("sinter.toml", project.read("sinter.toml").replace("http://127.0.0.1:8080", &rest.url()));
    project.run("provider test").succeeds();

    rest.inject(Match::new("POST", "/queues"), Fault::LoseAnswer, 1);
    let url = text(&project.up("s", "stack.yaml")["outputs"]["url"]);
    let [queue] = &rest.objects("")[..] else { panic!("expected one queue") };
    assert_eq!(
        (url, &queue["status"]),
        (format!("{}/queues/{}", rest.url(), text(&queue["id"])), &json!("ready"))
    );
    project.delete("s");
    assert!(rest.objects("").is_empty());
}

#[test]
fn the_composite_example_expands_into_a_child_stack_within_its_grant() {
    let Some(servers) = Servers::start(&["postgres"]) else { return };
    let Some(()) = build("composite", &servers) else { return };
    let config = servers
        .read("sinter.toml")
        .replace("../../platform/", "")
        .replace("15432", &servers.postgres_port.to_string());
    let before = servers.catalog();
    servers.write("sinter.toml", config.replace(r#"postgres = "pg", "#, ""));
    servers.run("up s -t stack.yaml --yes").exits(2).says("child_stacks");

    servers.write("sinter.toml", config).run("provider test platform").succeeds();
    let created =
        ["orders/database:created", "orders/password:created", "orders/role:created", "orders:created"];
    assert_eq!(changes(&servers.json("preview s -t stack.yaml")), created);
    assert_eq!(servers.up("s", "stack.yaml")["outputs"], json!({"user": "orders", "password": "(secret)"}));
    let rotated = servers.json("up s -t stack.yaml -p rotation=1 --show-secrets");
    assert_eq!(changes(&rotated), ["orders/password:replaced", "orders/role:updated", "orders:updated"]);
    servers
        .psql_as("orders", &text(&rotated["outputs"]["password"]), "orders", "CREATE TABLE t ()")
        .succeeds();
    servers.json("suspend s");
    servers.json("resume s");
    servers.delete("s");
    assert_eq!(servers.catalog(), before);
}
