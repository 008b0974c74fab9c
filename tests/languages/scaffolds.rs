//! `provider new` and `provider build`, as docs/writing-providers.md has them.

use sinter_harness::project;

use crate::toolchain::{assert_no_path_of_this_machine, finish, project_for, run_in};

fn builds_passes_the_kit_and_converges(language: &str, unit_test: &str, passed: &str) {
    let Some(project) = project_for(&[language]) else { return };
    project.run(&format!("provider new hello-there --lang {language}")).succeeds();
    let run = |line| run_in(&project, "hello-there", line).succeeds();

    assert_eq!(run("provider build --json").json()["language"], language);
    assert_no_path_of_this_machine(&project, "hello-there");
    finish(project.program("sh").args(["-c", unit_test]).current_dir(project.path("hello-there")))
        .succeeds()
        .says(passed);
    run("provider test --strict");
    let first = run("up demo -t stack.yaml --yes --json").json();
    assert_eq!(first["outputs"]["message"], "Hello, world!");
    let second = run("up demo -t stack.yaml -p name=\"Zoë\"\\ --yes --json").json();
    assert_eq!(second["changes"]["hello"], "updated");
    assert_eq!(second["outputs"]["message"], "Hello, \"Zoë\"\\!");
    run_in(&project, "hello-there", "up demo -t stack.yaml -p name= --yes").exits(2);
    assert_eq!(run("delete demo --yes --json").json()["changes"]["hello"], "deleted");
}

#[test]
fn the_rust_scaffold_works() {
    builds_passes_the_kit_and_converges("rust", "cargo test", "1 passed");
}

#[test]
fn the_python_scaffold_works() {
    builds_passes_the_kit_and_converges("python", ".venv/bin/python -m pytest", " passed");
}

#[test]
fn the_typescript_scaffold_works() {
    builds_passes_the_kit_and_converges("typescript", "npm test", "fail 0");
}

#[test]
fn the_go_scaffold_works() {
    builds_passes_the_kit_and_converges("go", "go test -v .", "--- PASS");
}

#[test]
fn the_c_scaffold_works() {
    builds_passes_the_kit_and_converges("c", "make test", "build/test");
}

#[test]
fn new_overwrites_nothing() {
    let project = project!();
    project.write("taken/provider.c", "mine");
    project.run("provider new taken --lang c").exits(2).says("already exists");
    assert_eq!(project.read("taken/provider.c"), "mine");
}

#[test]
fn new_refuses_a_name_that_a_template_could_not_use() {
    let project = project!();
    for name in ["two words", "a\"b", "1st", "a.b", "..", &"a".repeat(64)] {
        project.run_args(["provider", "new", name, "--lang", "c"]).exits(2).says("cannot name a provider");
    }
    assert_eq!(project.root().read_dir().expect("the project exists").count(), 0);
}

#[test]
fn build_says_what_a_project_is() {
    let project = project!();
    project.run("provider build").exits(2).says("provider.py").says("sinter provider new");
    project.run("provider build nowhere").exits(2).says("cannot open nowhere");
    project.write("provider.c", "").write("go.mod", "");
    project.run("provider build").exits(2).says("each of go.mod, provider.c");
}

#[test]
fn a_missing_toolchain_is_named_with_how_to_get_it() {
    let project = project!().env("PATH", "/nowhere");
    for (language, program, advice) in [
        ("rust", "rustc", "rustup target add"),
        ("python", "python3", "python3-venv"),
        ("typescript", "node", "nodejs.org"),
        ("go", "go", "go.dev"),
        ("c", "clang", "wasi-libc"),
    ] {
        project.run(&format!("provider new {language} --lang {language}")).succeeds();
        let refusal = project.run(&format!("provider build {language}")).exits(2);
        refusal.says(&format!("`{program}` is not installed")).says(advice);
    }
}

#[test]
fn a_failed_build_shows_the_compilers_error_and_keeps_the_last_component() {
    let Some(project) = project_for(&["c"]) else { return };
    project.run("provider new broken --lang c").succeeds();
    project.write("broken/provider.wasm", "the last one").write("broken/provider.c", "int oops = ;");
    project.run("provider build broken").exits(1).says("provider.c:1").says("`clang` failed");
    assert_eq!(project.read("broken/provider.wasm"), "the last one");
}
