//! The Rust SDK as a crate, away from the checkout.

use sinter_harness::repository;

use crate::toolchain::{build, finish, project_for, run_in};

#[test]
fn a_provider_builds_with_the_rust_sdk_from_its_crate_file() {
    let Some(project) = project_for(&["rust"]) else { return };
    finish(project.program(repository().join("scripts/packages/rust.sh")).arg("packages")).succeeds();
    let name = concat!("sinter-sdk-", env!("CARGO_PKG_VERSION"));
    finish(project.program("tar").args(["-xzf", &format!("packages/{name}.crate")])).succeeds();
    assert!(project.exists(format!("{name}/LICENSE-MIT")));

    project.run("provider new hello --lang rust").succeeds();
    std::fs::remove_dir_all(project.path("hello/sdk")).expect("the project's SDK");
    let manifest =
        project.read("hello/Cargo.toml").replace("path = \"sdk\"", &format!("path = \"../{name}\""));
    project.write("hello/Cargo.toml", manifest);
    // The author's own flags must survive those that hide paths.
    project.write("hello/.cargo/config.toml", "[build]\nrustflags = \"--cfg own\"\n");
    let guard = "#[cfg(not(own))]\ncompile_error!(\"a flag was dropped\");\n";
    project.write("hello/src/lib.rs", project.read("hello/src/lib.rs") + guard);
    build(&project, "hello", "rust");
    assert!(!project.exists("hello/sdk"));
    run_in(&project, "hello", "provider test --strict").succeeds();
}
