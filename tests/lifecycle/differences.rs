//! A preview and drift show every changed value.

use serde_json::{Value, json};
use sinter_harness::{Project, project};

use crate::world::{World, thing};

fn holding(project: &Project, value: Value) -> &Project {
    let resources = json!({"app": {"type": "test::Value", "properties": {"value": value}}});
    project.write("stack.json", json!({"resources": resources}).to_string())
}

fn paths(resource: &Value) -> Vec<&str> {
    resource["edits"].as_array().unwrap().iter().map(|edit| edit["path"].as_str().unwrap()).collect()
}

#[test]
fn a_new_argument_a_new_image_and_a_privilege_are_three_changes() {
    let project = project!();
    let env: Vec<_> = (0..30).map(|number| json!({"name": format!("V{number}"), "value": "same"})).collect();
    let mut pod = json!({"containers": [
        {"name": "log", "image": "log:1"},
        {"name": "web", "args": ["serve", "--port=80"], "env": env, "image": "web:1", "security": {"user": 7}},
    ]});
    holding(&project, pod.clone()).up("web", "stack.json");
    let web = &mut pod["containers"][1];
    (web["args"], web["image"]) = (json!(["serve", "--debug", "--port=80"]), "web:2".into());
    web["security"]["privileged"] = true.into();

    let text = holding(&project, pod.clone()).run("preview web -t stack.json").succeeds().stdout;
    let changes = [
        r#"value.containers[name=web].args[1]: (none) → "--debug""#,
        r#"value.containers[name=web].image: "web:1" → "web:2""#,
        "value.containers[name=web].security.privileged: (none) → true",
    ];
    assert_eq!(text.lines().filter_map(|line| line.strip_prefix("      ")).collect::<Vec<_>>(), changes);

    let app = &project.json("preview web -t stack.json")["resources"][0];
    assert_eq!(app["edits"][2]["property"], "/value/containers/1/security/privileged");
    assert_eq!(app["properties"].as_array().unwrap().len(), 1);
    assert_eq!(app["properties"][0]["new"], pod["containers"]);
}

#[test]
fn what_is_cut_says_how_to_see_it_and_an_added_item_is_shown_whole() {
    let project = project!();
    holding(&project, json!([])).up("web", "stack.json");
    let page: String = (1..=100).map(|number| format!("line {number}\n")).collect();
    holding(
        &project,
        json!([{"name": "new", "page": page, "wide": "x".repeat(400) + "end", "privileged": true}]),
    );
    let cut = project.run("preview web -t stack.json").says("+ privileged: true").says("… 60 more");
    cut.says("--full").never_says("line 100").never_says("xend");
    project.run("preview web -t stack.json --full").says("line 100").says("xend").never_says("…");
}

#[test]
fn drift_is_shown_the_same_way_and_a_refresh_starts_from_it() {
    let world = World::new();
    let body = json!({"name": "a", "rules": [{"name": "in", "port": 80}, {"name": "out", "port": 53}]});
    world.resources(json!({"a": thing(body.clone()), "b": thing(json!({"name": "b"}))})).up();
    world.rest.edit(&world.path("a"), |object| object["rules"][1]["port"] = 22.into());
    world.rest.remove(&world.path("b"));
    world.run("drift web").says("body.rules[name=out].port: 53 → 22").never_says("name=in");

    let writes = world.writes();
    let shown = world.run("preview web -t stack.json --refresh --check").exits(4);
    shown
        .says("body.rules[name=out].port: 22 → 53")
        .says("changed outside")
        .says("+ b")
        .says("deleted outside");
    let only = world.project.json("preview web -t stack.json --refresh --only a");
    assert_eq!(paths(&only["resources"][0]), ["body.rules[name=out].port"]);
    // A preview records nothing of what it has read.
    world.run("preview web -t stack.json --check").exits(0);
    assert_eq!(world.writes(), writes);

    let report = world.project.json("up web -t stack.json --refresh");
    assert_eq!(report["changes"], json!({"a": "updated", "b": "created"}));
    world.run("drift web --check").exits(0);
}

#[test]
fn an_object_that_cannot_be_read_stops_a_refresh() {
    use sinter_harness::rest::{Fault, Match};
    let world = World::new();
    world.resources(json!({"a": thing(json!({"name": "a"}))})).up();
    world.rest.inject(Match::new("GET", "/things"), Fault::Refuse(403, "no access".into()), 10);
    world.run("up web -t stack.json --refresh").exits(2).says("cannot refresh `a`").says("no access");
}

#[test]
fn a_groups_internal_properties_stay_out() {
    let project = project!();
    let group = "{type: stack::Group, properties: {count: 1, resource_def: {type: test::Value, properties: {value: 1}}}}";
    project.write("stack.yaml", format!("resources: {{pool: {group}}}"));
    for format in ["", "--json", "--markdown"] {
        let shown = project.run(&format!("preview web -t stack.yaml {format}")).succeeds();
        shown.says("count").never_says("index_var").never_says("hot");
    }
}

#[test]
fn markdown_keeps_text_as_text_and_fits_a_comment_with_the_losses_first() {
    let project = project!();
    let value = |value: String| json!({"type": "test::Value", "properties": {"value": value}});
    let template = |resources: Value| json!({"resources": resources}).to_string();
    project.write("stack.json", template(json!({"zoo": value("old".into())}))).up("web", "stack.json");
    project.write("stack.json", template(json!({"a": value("a\n```\n</details>@all\n````\n".into())})));
    let text = project.run("preview web -t stack.json --markdown").succeeds().says("- zoo").stdout;
    assert!(
        text.starts_with("### `web`: 1 to create, 1 to delete\n\n**This deletes or replaces 1 resource.**"),
        "{text}"
    );
    let fenced = text.split_once("`````diff\n").unwrap().1.split_once("\n`````\n").unwrap().0;
    assert!(fenced.contains("</details>@all") && text.matches("@all").count() == 1, "{text}");

    project.write(
        "stack.json",
        template((0..1000).map(|at| (format!("r{at}"), value("v".repeat(99)))).collect()),
    );
    let large = project.run("preview web -t stack.json --markdown").says("```diff\n- zoo").says("`--full`");
    assert!(large.stdout.len() < 65_536);
    project.run("preview web -t stack.json --markdown --full").says("r999").never_says("No room");
}

#[test]
fn markdown_tells_of_a_loss_that_only_the_run_can_decide() {
    let project = project!();
    let mut resources = json!({"db": {"type": "test::Value", "properties": {"value": 1}}});
    project.write("stack.json", json!({"resources": resources}).to_string()).up("web", "stack.json");
    resources["coin"] = json!({"type": "random::Id"});
    resources["db"]["condition"] = "${coin.value == \"heads\"}".into();
    project.write("stack.json", json!({"resources": resources}).to_string());
    let shown = project.run("preview web -t stack.json --markdown").succeeds();
    shown.says("**This may delete or replace 1 resource.**").says("```diff\n! ? db");
}

#[test]
fn a_guard_that_is_lifted_is_shown_though_no_property_changes() {
    let project = project!();
    let stack = |guards: &str| format!("resources: {{app: {{type: child.yaml, {guards}}}}}");
    project.write("child.yaml", "resources: {db: {type: test::Value, properties: {value: 1}}}");
    project.write("stack.yaml", stack("protect: true, deletion_policy: retain")).up("web", "stack.yaml");
    project.run("preview web -t stack.yaml --check").succeeds();
    let shown = project.write("stack.yaml", stack("")).run("preview web -t stack.yaml --check").exits(4);
    let shown = shown.says("app/db").says("its object is no longer retained");
    assert_eq!(shown.stdout.matches("it is no longer protected").count(), 2);
    project.up("web", "stack.yaml");
    project.run("preview web -t stack.yaml --check").succeeds();
}

#[test]
fn a_parameter_that_falls_back_to_its_default_is_warned_of() {
    let project = project!();
    let child = "parameters: {zone: {type: string, default: a}}\nresources: {}";
    let parameters = "{size: {type: number, default: 1}, key: {type: string, hidden: true, default: none}}";
    project.write("stack.yaml", format!("parameters: {parameters}\nresources: {{c: {{type: child.yaml}}}}"));
    project
        .write("child.yaml", child)
        .write("prod.yaml", "parameters: {size: 9}\nparameter_defaults: {zone: b}");
    project.json("up web -t stack.yaml -e prod.yaml -p key=hunter2");

    let warned = project.run("preview web -t stack.yaml").succeeds().never_says("hunter2");
    let warned = warned.says("`size` falls back to its default: the last run was given it by prod.yaml");
    warned.says("`zone` falls back").says("`key` falls back");
    project.run("preview web -t stack.yaml -e prod.yaml -p key=new").succeeds().never_says("falls back");
    assert_eq!(
        project.json("up web -t stack.yaml -p size=2 -p key=k")["warnings"].as_array().unwrap().len(),
        1
    );
}
