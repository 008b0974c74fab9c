//! The projects that release 0.1.0 made with `sinter provider new LANGUAGE/hello`. Their archive never changes.

use std::fs;

use sinter_harness::repository;

use crate::toolchain::{build, project_for, run_in};

fn builds_with_its_own_sdk_and_with_todays(language: &str) {
    let Some(project) = project_for(&[language]) else { return };
    let archive = repository().join("tests/languages/scaffolded-0.1.0.tar.gz");
    assert!(project.program("tar").arg("-xzf").arg(archive).arg(language).status().expect("tar").success());
    let folder = format!("{language}/hello");
    build(&project, &folder, language);
    fs::rename(project.path(&folder).join("provider.wasm"), project.path("earlier.wasm"))
        .expect("a component");

    fs::remove_dir_all(project.path(&folder).join("sdk")).expect("the project's SDK");
    run_in(&project, &folder, "provider build").succeeds();
    run_in(&project, &folder, "provider test --strict --from ../../earlier.wasm").succeeds().says("upgrades");
}

#[test]
fn a_rust_project_of_0_1_0_still_builds() {
    builds_with_its_own_sdk_and_with_todays("rust");
}

#[test]
fn a_python_project_of_0_1_0_still_builds() {
    builds_with_its_own_sdk_and_with_todays("python");
}

#[test]
fn a_typescript_project_of_0_1_0_still_builds() {
    builds_with_its_own_sdk_and_with_todays("typescript");
}

#[test]
fn a_go_project_of_0_1_0_still_builds() {
    builds_with_its_own_sdk_and_with_todays("go");
}

#[test]
fn a_c_project_of_0_1_0_still_builds() {
    builds_with_its_own_sdk_and_with_todays("c");
}
