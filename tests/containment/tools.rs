//! `sinter provider list`, `inspect` and `add`, and `sinter schema`.

use serde_json::{Value, json};

use crate::misfit::{self, edition};

#[test]
fn list_shows_each_provider_with_its_grants_or_its_fault() {
    let Some(project) = misfit::project("allow.tcp = [\"127.0.0.1:5432\"]") else { return };
    project
        .run("provider list")
        .succeeds()
        .says("misfit::Note")
        .says("tcp 127.0.0.1:5432")
        .says("builtin:random");
    project.write("misfit.wasm", "text");
    let listed = project.run("provider list --json").exits(2).json();
    assert!(listed[0]["error"].as_str().unwrap().contains("not a WebAssembly component"));
    assert_eq!((&listed[1]["name"], &listed[1]["error"]), (&json!("random"), &Value::Null));
}

#[test]
fn inspect_shows_types_properties_and_needs_in_three_forms() {
    let Some(project) = misfit::project("") else { return };
    project
        .run("provider inspect")
        .succeeds()
        .says("misfit::Note")
        .says("required")
        .says("allow.dirs")
        .never_says("\u{1b}");
    let markdown = project.run("provider inspect ./misfit.wasm --markdown").succeeds();
    markdown
        .says("## Look-up misfit::Deed")
        .says("## misfit::Note")
        .says("| `text` | string | required | What the note says \\| or asks. |");
    let described = project.json("provider inspect misfit");
    assert_eq!(described["needs"][0]["capability"], "dirs");
    assert_eq!(described["look_ups"][0]["properties"]["required"], json!(["do"]));
    project.run("provider inspect rest").succeeds().says("base_url");
    project.run("provider inspect misfti").exits(2).says("did you mean `misfit`?");
}

#[test]
fn adding_a_file_pins_it_and_a_changed_one_is_refused_until_it_is_accepted() {
    let Some(project) = misfit::project("") else { return };
    project.write("sinter.toml", "# Ours.");
    project.run("provider add ./misfit.wasm").succeeds().says("asks for").says("allow.dirs");
    assert!(
        project
            .read("sinter.toml")
            .starts_with("# Ours.\n\n[providers.misfit]\nsource = \"./misfit.wasm\"\n")
    );
    assert_eq!(project.json("provider list")[0]["grants"], json!([]));
    misfit::done(&project, json!({"do": "nothing"}));

    project.write("misfit.wasm", edition('2'));
    project.run("up s -t stack.json --yes").exits(2).says("pinned in sinter.lock");
    project.run("provider add misfit ./misfit.wasm").exits(2).says("--yes");
    project.json("provider add misfit ./misfit.wasm");
    project.up("s", "stack.json");
}

#[test]
fn a_component_does_not_get_a_table_by_taking_its_name() {
    let Some(project) = misfit::project("allow.tcp = [\"127.0.0.1:5432\"] # Kept.") else { return };
    let config = project.read("sinter.toml");
    project
        .write("second.wasm", edition('2'))
        .run("provider add ./second.wasm --yes")
        .exits(2)
        .says("in use");
    project.run("provider add a.b ./second.wasm --yes").exits(2).says("letters, digits");
    assert_eq!(project.read("sinter.toml"), config);
    project.json("provider add misfit ./second.wasm");
    assert_eq!(project.read("sinter.toml"), config.replace("misfit.wasm", "second.wasm"));
}

#[test]
fn the_schema_of_templates_knows_the_configured_types_and_lets_functions_stand_anywhere() {
    let Some(project) = misfit::project("") else { return };
    let validator = jsonschema::validator_for(&project.run("schema").succeeds().json()).unwrap();
    let accepts = |kind, properties| {
        validator.is_valid(&json!({"resources": {"a": {"type": kind, "properties": properties}}}))
    };
    assert!(accepts("misfit::Note", json!({"text": "plain"})));
    assert!(accepts("misfit::Note", json!({"text": {"get_param": "text"}})));
    assert!(accepts("random::Password", json!({"length": "${params.length}"})));
    assert!(accepts("child.yaml", json!({"anything": 1})));
    assert!(!accepts("random::Password", json!({"length": "long"})));
    assert!(!accepts("misfit::Note", json!({"txet": "plain"})));
    assert!(!accepts("misfit::Nose", json!({})));

    let looks_up = |kind, properties| {
        validator.is_valid(&json!({"data": {"a": {"type": kind, "properties": properties}}}))
    };
    assert!(looks_up("test::Value", json!({"value": 1, "matches": "${params.count}"})));
    assert!(!accepts("test::Value", json!({"value": 1, "matches": 1})));
    assert!(!looks_up("stack::Outputs", json!({})) && !looks_up("misfit::Note", json!({"text": "plain"})));
}
