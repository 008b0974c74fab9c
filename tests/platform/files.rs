use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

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

fn with_mode(mut resource: Value, mode: &str) -> Value {
    resource["properties"]["mode"] = mode.into();
    resource
}

fn mode(project: &Project, path: &str) -> u32 {
    project.path(path).metadata().unwrap().permissions().mode() & 0o7777
}

fn chmod(project: &Project, path: &str, mode: u32) {
    fs::set_permissions(project.path(path), fs::Permissions::from_mode(mode)).unwrap();
}

#[test]
fn fs_passes_the_kit() {
    let project = site();
    project.run("provider test site --strict").succeeds().never_says("untested");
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
    symlink(project.path("outside"), project.path("public/link")).unwrap();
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

#[test]
fn a_new_file_with_a_secret_is_its_owners_alone_and_an_update_keeps_the_mode() {
    let project = site();
    let resources = |round: u8| {
        json!({
            "key": {"type": "tls::PrivateKey", "properties": {"keepers": round}},
            "secret": file("key.pem", "key: ${key.pem}"),
            "plain": file("key.pub", "${key.public_pem}"),
        })
    };
    project.write("by-umask", "").converge(resources(1));
    assert_eq!(
        [mode(&project, "public/key.pem"), mode(&project, "public/key.pub")],
        [0o600, mode(&project, "by-umask")]
    );

    chmod(&project, "public/key.pem", 0o440);
    chmod(&project, "public/key.pub", 0o666);
    assert!(project.drift().is_empty());
    let before = project.read("public/key.pem");
    project.converge(resources(2));
    assert_ne!(project.read("public/key.pem"), before);
    assert_eq!([mode(&project, "public/key.pem"), mode(&project, "public/key.pub")], [0o440, 0o666]);
}

#[test]
fn a_mode_is_set_changed_and_repaired() {
    let project = site();
    let resources = |of_file, of_directory| json!({"d": with_mode(directory("d"), of_directory), "f": with_mode(file("${d.path}/f", "x"), of_file)});
    let modes = || [mode(&project, "public/d/f"), mode(&project, "public/d")];
    project.converge(resources("0400", "0700"));
    assert_eq!(modes(), [0o400, 0o700]);
    project.converge(resources("666", "775"));
    assert_eq!(modes(), [0o666, 0o775]);
    assert!(project.drift().is_empty());

    chmod(&project, "public/d/f", 0o4644);
    chmod(&project, "public/d", 0o2700);
    assert_eq!(json!(project.drift()), json!({"d": "/mode", "f": "/mode"}));
    project.json("drift s --repair");
    assert_eq!(modes(), [0o666, 0o2775]);
}

#[test]
fn a_mode_with_set_id_bits_or_in_decimal_is_rejected() {
    let project = site();
    for mode in ["4755", "01777", "420", "0200", "0689", "u+x"] {
        project
            .attempt(json!({"f": with_mode(file("f", ""), mode)}))
            .exits(2)
            .says("four octal digits in quotes");
    }
    assert_eq!(entries(&project), 0);
}

#[test]
fn no_mode_is_set_through_a_link_or_on_the_granted_folder() {
    let project = site();
    project
        .converge(json!({"d": directory("d"), "e": directory("e"), "inner": directory("${e.path}/inner")}));
    fs::create_dir_all(project.path("outside/inner")).unwrap();
    for name in ["public/d", "public/e"] {
        fs::remove_dir_all(project.path(name)).unwrap();
        symlink("../outside", project.path(name)).unwrap();
    }
    let modes = || ["outside", "outside/inner", "public"].map(|path| mode(&project, path));
    let before = modes();
    let open = |path| with_mode(directory(path), "0777");
    let refused =
        project.attempt(json!({"d": open("d"), "e": directory("e"), "inner": open("${e.path}/inner")}));
    refused.exits(1).says("neither a file nor a directory").says("leads outside the folder");

    project.write("root.json", json!({"resources": {"root": open("/")}}).to_string());
    project.run("import r root / -t root.json --yes").succeeds();
    project.run("up r -t root.json --yes").exits(1).says("only what is inside a granted folder");
    assert_eq!(modes(), before);
}

#[test]
fn a_folder_without_write_gives_its_modes_and_takes_none() {
    let project = site();
    project.converge(json!({"d": with_mode(directory("d"), "0700")}));
    project.write("sinter.toml", project.read("sinter.toml").replace("true", "false"));
    assert!(project.drift().is_empty());
    project.attempt(json!({"d": with_mode(directory("d"), "0777")})).exits(1).says("add `write = true`");
    assert_eq!(mode(&project, "public/d"), 0o700);
}

/// Leaves what a kill in the middle of writing `d/f` would, under the name that its last write used.
fn leave_draft(project: &Project) {
    let audit = project.run("events s --audit").succeeds().stdout;
    let start = audit.rfind("/d/.sinter-").unwrap();
    let draft = &audit[start..start + audit[start..].find(".tmp").unwrap()];
    project.write(format!("public{draft}.tmp"), "half");
}

#[test]
fn a_draft_that_a_kill_left_goes_with_the_next_update_or_delete() {
    let project = site();
    let resources = |content| json!({"d": directory("d"), "f": file("${d.path}/f", content)});
    let inside = || project.path("public/d").read_dir().unwrap().count();
    project.converge(resources("1"));
    leave_draft(&project);
    project.converge(resources("2"));
    assert_eq!(inside(), 1);
    leave_draft(&project);
    project.converge(json!({"d": directory("d")}));
    assert_eq!(inside(), 0);

    project.write("public/d/.sinter-0123456789abcdef.tmp", "of a forgotten file").delete("s");
    assert_eq!(entries(&project), 0);
}
