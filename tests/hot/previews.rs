//! What a preview shows, and what it refuses.

use serde_json::{Value, json};
use sinter_harness::Project;

const CONFIG: &str =
    "[providers.fs]\nsource = \"builtin:fs\"\nallow.dirs = [{ host = \".\", guest = \"/\", write = true }]\n";

/// A project in which `template` has converged as `web`.
fn converged(template: &str) -> Project {
    let project = super::project();
    project.write("sinter.toml", CONFIG).write("stack.yaml", template).json("up web -t stack.yaml --yes");
    project
}

fn preview(project: &Project, template: &str) -> Value {
    project.write("stack.yaml", template).json("preview web -t stack.yaml")
}

fn planned<'a>(preview: &'a Value, name: &str) -> &'a Value {
    let resources = preview["resources"].as_array().unwrap();
    resources.iter().find(|it| it["name"] == name).unwrap_or_else(|| panic!("no {name} in {preview}"))
}

#[test]
fn it_shows_each_change_what_forces_a_replacement_and_what_is_known_later() {
    let template = |length: u8, tag: &str| {
        format!(
            "resources:\n  id: {{type: random::Id, properties: {{length: {length}}}}}\n  \
             user: {{type: test::Value, properties: {{value: {{id: '${{id.value}}', tag: {tag}, same: 1}}}}}}\n  \
             idle: {{type: test::Value, properties: {{value: 1}}}}"
        )
    };
    let preview = preview(&converged(&template(8, "a")), &template(9, "b"));
    assert_eq!(preview["changes"], json!({"id": "replaced", "user": "updated", "idle": "kept"}));
    assert_eq!(
        planned(&preview, "id")["properties"],
        json!([{"property": "/length", "old": 8, "new": 9, "forces_replacement": true}])
    );
    let properties = planned(&preview, "user")["properties"].as_array().unwrap();
    assert_eq!(
        (&properties[0]["property"], &properties[0]["known_later"]),
        (&json!("/value/id"), &json!(true))
    );
    assert_eq!(properties[1..], [json!({"property": "/value/tag", "old": "a", "new": "b"})]);
}

#[test]
fn it_shows_a_delete_first_replacement_with_its_dependents() {
    let template = |length: u8| {
        format!(
            "resources:\n  id: {{type: random::Id, replace: delete_first, properties: {{length: {length}}}}}\n  user: {{type: test::None, depends_on: id}}"
        )
    };
    let preview = preview(&converged(&template(8)), &template(9));
    assert_eq!(planned(&preview, "id")["delete_first"], true);
    assert!(planned(&preview, "id")["notes"].to_string().contains("`user`"), "{preview}");
}

#[test]
fn it_sees_a_change_in_a_childs_file_and_what_that_reaches() {
    let child = |text: &str| {
        format!(
            "resources: {{a: {{type: test::Value, properties: {{value: {text}}}}}}}\noutputs: {{o: {{value: '${{a.value}}'}}}}"
        )
    };
    let template = "resources:\n  kid: {type: child.yaml}\n  user: {type: test::Value, properties: {value: '${kid.o}'}}\noutputs: {it: {value: '${user.value}'}}";
    let project = super::project();
    project
        .write("child.yaml", child("one"))
        .write("stack.yaml", template)
        .json("up web -t stack.yaml --yes");
    project.run("preview web -t stack.yaml --check").succeeds();
    let preview = preview(project.write("child.yaml", child("two")), template);
    assert_eq!(preview["changes"], json!({"kid": "updated", "user": "updated"}));
    assert_eq!(
        (&preview["nested_changes"], &preview["outputs"]),
        (&json!({"kid/a": "updated"}), &json!({"it": "two"}))
    );
}

#[test]
fn a_move_into_a_new_child_keeps_the_object() {
    let body = "resources: {db: {type: random::Id}}";
    let project = converged(body);
    let preview = preview(
        project.write("child.yaml", body),
        "resources: {tenant: {type: child.yaml}}\nmoved: {db: tenant/db}",
    );
    assert_eq!(
        (&preview["changes"], &preview["nested_changes"]),
        (&json!({"tenant": "created"}), &json!({"tenant/db": "kept"}))
    );
    assert_eq!(planned(&preview, "tenant/db")["notes"], json!(["moved from `db`"]));
}

#[test]
fn a_value_that_becomes_secret_is_masked_on_both_sides() {
    let project = converged("resources: {a: {type: test::Value, properties: {value: hunter2}}}");
    project.write("stack.yaml", "parameters: {p: {type: string, hidden: true}}\nresources: {a: {type: test::Value, properties: {value: '${params.p}'}}}");
    project.run("preview web -t stack.yaml -p p=hunter22").succeeds().says("(secret)").never_says("hunter2");
}

#[test]
fn a_protected_resource_is_neither_removed_nor_replaced() {
    let project = converged("resources: {db: {type: random::Id, protect: true}}");
    for template in [
        "resources: {}",
        "resources: {db: {type: random::Id, properties: {length: 20}}}",
        "resources: {db: {type: test::None}}",
    ] {
        project
            .write("stack.yaml", template)
            .run("up web -t stack.yaml --yes")
            .exits(2)
            .says("`db`")
            .says("protected");
    }
}

#[test]
fn an_immutable_parameter_cannot_change() {
    let project = converged("parameters:\n  zone: {type: string, default: a, immutable: true}");
    project.run("up web -t stack.yaml -p zone=b --yes").exits(2).says("stack.yaml:2:3").says("immutable");
}

#[test]
fn two_resources_cannot_be_one_object() {
    let file = "{type: fs::File, properties: {path: /a.txt, content: x}}";
    let project = converged("resources: {}");
    project.write("stack.yaml", format!("resources:\n  a: {file}\n  b: {file}"));
    project.run("up web -t stack.yaml --yes").exits(2).says("the same object as");
    assert!(!project.exists("a.txt"));
}

#[test]
fn a_provider_that_still_has_resources_cannot_be_removed_or_re_pointed() {
    let project = converged("resources: {page: {type: fs::File, properties: {path: /a.txt, content: x}}}");
    project.write("stack.yaml", "resources: {}");
    for config in ["", "[providers.fs]\nsource = \"builtin:random\"\n"] {
        project.write("sinter.toml", config).run("up web -t stack.yaml --yes").exits(2).says("`page`");
    }
    assert!(project.exists("a.txt"));
}
