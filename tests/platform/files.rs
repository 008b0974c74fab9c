use std::fs;

use serde_json::{Value, json};
use sinter_harness::{Project, project, wait_until};

use crate::outcome::{Scenario, changes};

fn site() -> Project {
    let project = project!();
    fs::create_dir(project.path("public")).unwrap();
    let grant = r#"allow.dirs = [{ host = "public", guest = "/", write = true }]"#;
    project.write("sinter.toml", format!("[providers.site]\nsource = \"builtin:fs\"\n{grant}\n"));
    project
}

fn file(path: &str, content: &str) -> Value {
    json!({"type": "site::File", "properties": {"path": path, "content": content}})
}

fn directory(path: &str) -> Value {
    json!({"type": "site::Directory", "properties": {"path": path}})
}

fn entries(project: &Project) -> usize {
    project.path("public").read_dir().unwrap().count()
}

#[test]
fn fs_passes_the_kit() {
    let project = site();
    project.run("provider test site").succeeds().never_says("untested");
    assert_eq!(entries(&project), 0);
}

#[test]
fn what_was_there_before_is_neither_taken_over_nor_deleted() {
    let project = site();
    project.write("public/same.txt", "mine").write("public/folder/inside.txt", "mine");
    let refused = project.attempt(json!({"f": file("same.txt", "mine"), "d": directory("folder")})).exits(1);
    refused.says("/same.txt already exists").says("/folder already exists");
    project.delete("s");
    assert_eq!([project.read("public/same.txt"), project.read("public/folder/inside.txt")], ["mine"; 2]);
    assert_eq!(entries(&project), 2);
}

#[test]
fn a_directory_with_a_strangers_file_in_it_stays() {
    let project = site();
    project.converge(json!({"d": directory("d")}));
    project.write("public/d/notes.txt", "mine");
    project.run("delete s --yes").exits(1).says("it holds notes.txt");
    fs::remove_file(project.path("public/d/notes.txt")).unwrap();
    project.delete("s");
    assert_eq!(entries(&project), 0);
}

#[test]
fn a_file_survives_a_new_spelling_of_its_path_and_a_new_name_for_its_resource() {
    let project = site();
    project.converge(json!({"f": file("a.txt", "1")}));
    assert_eq!(changes(&project.converge(json!({"f": file("/x/.././a.txt", "2")}))), ["f:updated"]);
    project.converge(json!({"g": file("/x/.././a.txt", "3")}));
    assert_eq!((project.read("public/a.txt").as_str(), entries(&project)), ("3", 1));
}

#[test]
fn a_path_out_of_the_folder_or_into_a_missing_one_fails_alone() {
    let project = site();
    fs::create_dir(project.path("outside")).unwrap();
    std::os::unix::fs::symlink(project.path("outside"), project.path("public/link")).unwrap();
    let resources = json!({
        "up": file("../outside/a", ""), "linked": file("link/b", ""), "deep": file("no/such/c", ""), "fine": file("d", "ok"),
    });
    project.attempt(resources).exits(1).says("leads out of").says("/no/such does not exist");
    assert_eq!(project.path("outside").read_dir().unwrap().count(), 0);
    assert_eq!(project.read("public/d"), "ok");
}

#[test]
fn an_edited_and_a_removed_file_are_found_and_repaired() {
    let project = site();
    project.converge(json!({"a": file("a", "1"), "b": file("b", "2"), "c": file("c", "3")}));
    project.write("public/a", "edited");
    fs::remove_file(project.path("public/b")).unwrap();
    assert_eq!(json!(project.drift()), json!({"a": "/content", "b": "deleted"}));
    project.json("drift s --repair");
    assert_eq!(["a", "b", "c"].map(|name| project.read(format!("public/{name}"))), ["1", "2", "3"]);
}

#[test]
fn creates_that_a_kill_interrupts_know_their_own_files_again() {
    let project = site();
    let resources = (0..300).map(|n| {
        (format!("r{n}"), if n % 2 == 0 { file(&format!("{n}"), "x") } else { directory(&format!("{n}")) })
    });
    let mut up = project.start(Value::Object(resources.collect()));
    wait_until("the first file", || entries(&project) > 0);
    up.kill();
    project.json("wait s");
    assert_eq!(entries(&project), 300);
    project.delete("s");
    assert_eq!(entries(&project), 0);
}
