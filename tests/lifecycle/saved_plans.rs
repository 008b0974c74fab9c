//! A plan that was saved runs as it was reviewed, or not at all.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use sinter_harness::{Rest, Running, project, repository};

use crate::world::{World, named, thing, with};

const SAVE: &str = "preview web -t stack.json --out web.plan";
const APPLY: &str = "up web --plan web.plan";

#[test]
fn it_runs_once_with_no_template_and_no_yes_and_shows_no_secret() {
    let world = World::new();
    let db = thing(json!({"name": "db", "key": "${params.key}"}));
    world.template(
        json!({"parameters": {"key": {"type": "string", "hidden": true}}, "resources": {"db": db}}),
    );
    let saved = world.project.json(&format!("{SAVE} -p key=hunter2"));
    assert_eq!((&saved["changes"], saved.get("plan")), (&json!({"db": "created"}), None));
    let file = world.project.read("web.plan");
    // To be compressed would hide the key from a search, and would give the same bytes again.
    world.project.json(&format!("{SAVE} -p key=hunter2"));
    let [one, other] = [&file, &world.project.read("web.plan")]
        .map(|text| BASE64_STANDARD.decode(text.trim().split_once(':').unwrap().1).unwrap());
    assert!(one.windows(32).all(|run| other.windows(32).all(|theirs| run != theirs)));

    fs::remove_file(world.project.path("stack.json")).unwrap();
    world.project.write("web.plan", format!("\u{feff}{}", file.replace('\n', "\r\n")));
    world.project.run("preview web --plan web.plan").succeeds().says("+ db").never_says("hunter2");
    assert_eq!(world.writes(), 0);
    world.project.run(APPLY).succeeds();
    assert_eq!(world.rest.objects("/things")[0]["key"], "hunter2");
    world.project.run(APPLY).exits(2).says("from revision 0 to 1");
}

#[test]
fn it_is_refused_if_a_providers_settings_or_build_have_changed() {
    let (project, built) = (project!(), fs::read(repository().join("providers/dist/test.wasm")).unwrap());
    let config = |folder: &str| {
        let files = format!(
            "source = 'builtin:fs'\nallow.dirs = [{{ host = '{folder}', guest = '/', write = true }}]"
        );
        project.write(
            "sinter.toml",
            format!("[providers.own]\nsource = './own.wasm'\n[providers.files]\n{files}\n"),
        )
    };
    let resources = json!({
        "a": {"type": "own::Value", "properties": {"value": 1}},
        "f": {"type": "files::File", "properties": {"path": "/f", "content": "text"}},
    });
    project.write("own.wasm", &built).write("here/.keep", "").write("there/.keep", "");
    config("here").write("stack.json", json!({"resources": resources}).to_string()).run(SAVE).succeeds();

    config("there").run(APPLY).exits(2).says("settings of provider `files`");
    // An empty custom section makes it another build.
    config("here").write("own.wasm", [&built[..], b"\0\x02\x01x"].concat());
    project.run(APPLY).exits(2).says("build of provider `own`");
    assert!(!project.exists("here/f") && !project.exists("there/f"));

    let unrelated = "# A comment.\n[providers.unused]\nsource = 'builtin:test'\n";
    project.write("own.wasm", &built).write("sinter.toml", project.read("sinter.toml") + unrelated);
    project.run(APPLY).succeeds();
    assert_eq!(project.read("here/f"), "text");
}

#[test]
fn it_is_held_to_the_server_that_a_file_named_and_not_to_a_credential() {
    let (project, staging, production) = (project!(), Rest::start(), Rest::start());
    let grant = |rest: &Rest| format!("{{ origin = '{}' }}", rest.url());
    let config = format!(
        "[providers.api]\nsource = 'builtin:rest'\nallow.http = [{}, {}]\n\
         config = {{ base_url = {{ file = 'url' }}, idempotency_header = {{ file = 'other' }} }}",
        grant(&staging),
        grant(&production)
    );
    project.write("sinter.toml", config).write("url", staging.url()).write("other", "One-Key");
    project.write("stack.json", json!({"resources": {"a": named("a")}}).to_string()).run(SAVE).succeeds();
    project.write("url", production.url()).run(APPLY).exits(2).says("the server that the plan is for");
    project.write("url", staging.url()).write("other", "Another-Key").run(APPLY).succeeds();
    assert_eq!((staging.made(), production.made()), (1, 0));
}

#[test]
fn it_is_good_only_for_its_own_stack_and_state_and_only_whole() {
    let world = World::new();
    world.resources(json!({"a": named("a")})).run(SAVE).succeeds();
    world.run("up other --plan web.plan").exits(2).says("another stack");
    world.run(&format!("{APPLY} --state elsewhere")).exits(2).says("key of another state");
    for option in ["-p a=b", "-t stack.json", "--only a", "--replace a"] {
        world.run(&format!("{APPLY} {option}")).exits(2).says("cannot be used with");
    }
    let file = world.project.read("web.plan");
    for (broken, reason) in [(&file[..file.len() - 9], "damaged"), ("", "not a plan"), ("{}", "not a plan")] {
        world.project.write("web.plan", broken).run(APPLY).exits(2).says(reason);
    }
    assert_eq!(world.writes(), 0);
}

#[test]
fn it_keeps_its_options_and_loses_nothing_that_it_did_not_show() {
    let world = World::new();
    let switch = |on: bool| {
        let template = json!({"outputs": {"on": {"value": on}}, "resources": {}});
        world.project.write("switch.json", template.to_string()).up("switch", "switch.json")
    };
    let data = json!({"switch": {"type": "stack::Outputs", "properties": {"stack": "switch"}}});
    let db = with(named("db"), "condition", "${data.switch.outputs.on}");
    switch(true);
    world.template(json!({"data": data, "resources": {"db": db, "a": named("a"), "b": named("b")}}));
    world.run(&format!("{SAVE} --exclude b")).succeeds();
    world.project.run(APPLY).succeeds().says("partly converged");
    assert_eq!(world.rest.made(), 2);

    world.run(SAVE).succeeds().never_says("delete");
    switch(false);
    world.project.run(APPLY).exits(2).says("delete or replace db");
    world.run("up web -t stack.json --no-destroy").exits(2).says("db");
    assert_eq!((world.rest.made(), world.rest.names("/things").len()), (2, 2));
}

/// The page's blocks of `sh` under its heading are run in turn, each in a new checkout, against a server.
#[test]
fn the_recipe_for_pull_requests_runs_as_written() {
    let page = fs::read_to_string(repository().join("docs/operating.md")).unwrap();
    let recipe = page.split_once("## Pull requests").unwrap().1.split("\n## ").next().unwrap();
    let blocks: Vec<_> =
        recipe.split("```").skip(1).step_by(2).map(|it| it.split_once('\n').unwrap()).collect();
    let [("toml", config), ("sh", save), ("sh", apply)] = blocks[..] else { panic!("{blocks:?}") };

    let world = World::new();
    let server = world.project.serve("");
    let (reviewed, merged) = (server.client_project(), server.client_project());
    let shell = |project: &sinter_harness::Project, script: &str| {
        let path =
            format!("{}:{}", project.binary().parent().unwrap().display(), std::env::var("PATH").unwrap());
        Running::start(project.program("sh").env("PATH", path).env("PR_TITLE", "Add a").args(["-ec", script]))
            .wait()
    };
    let template =
        json!({"parameters": {"name": {"type": "string"}}, "resources": {"a": named("${params.name}")}});
    reviewed.write("sinter.toml", config).write("stack.yaml", template.to_string());
    reviewed.write("prod.yaml", "parameters: {name: reviewed}");
    shell(&reviewed, save).succeeds();
    assert!(reviewed.read("plan.md").contains("\"name\":\"reviewed\"") && world.writes() == 0);

    shell(merged.write("web.plan", reviewed.read("web.plan")), apply).succeeds();
    assert_eq!(world.rest.names("/things"), ["reviewed"]);
    let revision = &merged.json("history web")[0];
    assert_eq!([&revision["actor"], &revision["message"]], ["SINTER_TOKEN", "Add a"]);
    shell(&merged, apply).exits(2);
}
