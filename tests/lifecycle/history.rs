//! Revisions, going back to one, and a stack's table in the config.

use serde_json::{Value, json};
use sinter_harness::{Project, project};

const STACK: &str = "\
# What the stack is for.
parameters:
  size: {type: number, default: 1}
  key: {type: string, hidden: true, default: key-by-default}
resources:
  a: {type: test::Value, properties: {value: 'FIRST ${params.size} ${params.key}'}}
outputs: {a: {value: '${a.value}'}}
";

fn column(project: &Project, field: &str) -> Value {
    project.json("history web").as_array().unwrap().iter().map(|revision| revision[field].clone()).collect()
}

fn output(project: &Project) -> Value {
    project.json("outputs web a --show-secrets")
}

#[test]
fn each_request_is_a_revision_and_the_stack_can_go_back_to_any_that_brought_a_template() {
    let project = project!().env("USER", "operator");
    project.write("prod.yaml", "parameters: {size: 2}").write("stack.yaml", STACK);
    project.json("up web -t stack.yaml -e prod.yaml -p key=one --message first");
    project.write("stack.yaml", STACK.replace("FIRST", "SECOND")).up("web", "stack.yaml");
    let failing = "resources: {b: {type: test::Resource, properties: {fail_on: create}}}";
    project.write("stack.yaml", failing).run("up web -t stack.yaml --rollback --yes").exits(1);
    project.json("suspend web");
    project.json("delete web -m gone");

    assert_eq!(column(&project, "revision"), json!([1, 2, 3, 4, 5]));
    assert_eq!(column(&project, "kind"), json!(["up", "up", "up", "suspend", "delete"]));
    assert_eq!(column(&project, "outcome")[2], "rolled-back");
    assert_eq!(column(&project, "actor"), json!(["operator"; 5].to_vec()));
    assert_eq!(column(&project, "message"), json!(["first", null, null, null, "gone"]));
    assert_eq!(column(&project, "has_template"), json!([true, true, true, false, false]));
    let counts = json!({"created": 0, "updated": 1, "replaced": 0, "deleted": 0, "kept": 0});
    assert_eq!(column(&project, "counts")[1], counts);
    project.run("history web").says("operator").says("1 created").says("first");
    assert_eq!(project.run("show web --template --revision 3").succeeds().stdout.trim(), failing);

    project.run("up web --revision 4 --yes").exits(2).says("the nearest with one is 3");
    project.run("up web --revision 9 --yes").exits(2).says("no revision 9");
    project.run("up web --revision 1").exits(2).says("+ a").says("--yes");
    for (revision, value) in [(1, "FIRST 2 one"), (2, "SECOND 1 key-by-default"), (6, "FIRST 2 one")] {
        project.json(&format!("up web --revision {revision}"));
        assert_eq!(output(&project), value);
    }
}

#[test]
fn the_last_hundred_are_kept_and_the_oldest_still_has_its_template() {
    let project = project!();
    let server = project.serve("");
    for size in 1..=103 {
        let body =
            json!({"template": STACK.replace("FIRST", &format!("N{size}")), "parameters": {"size": size}});
        assert_eq!(server.put("/v1/stacks/web").json(&body).send().unwrap().status(), 202);
    }
    let client = server.client_project();
    assert_eq!(column(&client, "revision"), json!((4..=103).collect::<Vec<_>>()));
    let newest: Value = server.get("/v1/stacks/web/revisions?limit=1").send().unwrap().json().unwrap();
    assert_eq!(newest["revisions"][0]["revision"], 103);
    client.json("up web --revision 4");
    assert_eq!(output(&client), "N4 4 key-by-default");
}

#[test]
fn the_template_comes_back_as_it_was_written_but_for_its_secrets() {
    let project = project!();
    let extra = "  b: {type: child.yaml, properties: {token: given-to-a-child}}\noutputs:";
    let stack = STACK.replace("outputs:", extra);
    let child = "parameters: {token: {type: string, hidden: true}}\n\
                 resources: {c: {type: test::Value, properties: {value: '${params.token}'}}}";
    project.write("stack.yaml", &stack).write("child.yaml", child);
    project.write("block.yaml", "parameters:\n  size: 7\n  key: |\n    first-line\n    second-line\n");
    project.write("folded.yaml", "parameters:\n  key: >\n    folded-over\n    two-lines\n");
    project.json("up web -t stack.yaml -e block.yaml -e folded.yaml -p key=on-the-line");

    let masked = stack.replace("key-by-default", "(secret)").replace("given-to-a-child", "(secret)");
    assert_eq!(project.run("show web --template").succeeds().stdout, masked);
    assert_eq!(project.run("show web --template --show-secrets").succeeds().stdout, stack);
    // By now no record holds any of them.
    project.write("stack.yaml", "resources: {}").up("web", "stack.yaml");
    let sources = project.json("show web --template --revision 1");
    assert_eq!([&sources["template"], &sources["files"]["child.yaml"]], [&masked, child]);
    assert_eq!(sources["parameters"], json!({"key": "(secret)"}));
    assert_eq!(
        sources["environments"],
        json!(["parameters:\n  size: 7\n  key: |\n    (secret)\n    (secret)\n", "(secret)"])
    );
}

#[test]
fn what_is_encoded_or_joined_into_a_secret_is_masked_and_so_is_an_imported_password() {
    let project = project!();
    let stack = "\
parameters: {user: {type: string, default: stays-plain}}
locals: {one: hunter2-one, two: hunter2/two, three: hunter2-three}
imports: {password: hunter2four, id: plainid}
resources:
  password: {type: random::Password, properties: {length: 11}}
  id: {type: random::Id, properties: {length: 7}}
  url: {type: test::Value, properties: {value: 'db://${params.user}:${password.value}@host'}}
  child:
    type: child.yaml
    properties:
      key: ['${base64encode(\"me:${locals.one}\")}', '${urlencode(locals.two)}', 'hunter2-five${locals.three}']
";
    let child = "parameters: {key: {type: json, hidden: true}}\nresources: {}";
    project.write("stack.yaml", stack).write("child.yaml", child).up("web", "stack.yaml");
    let is_masked = |line: &str| {
        project.run(line).succeeds().never_says("hunter2").says("stays-plain").says("id: plainid");
    };
    is_masked("show web --template");
    project.write("stack.yaml", "resources: {}").up("web", "stack.yaml");
    is_masked("show web --template --revision 1");
}

#[test]
fn a_programs_runs_are_revisions_too() {
    let project = project!();
    project.write("tokens.toml", "[[token]]\nname = 'ci'\nsecret = 'ci'\naccess = 'read-write'\n");
    let server = project.serve("--tokens tokens.toml");
    let post = |path: &str, body: Value| -> Value {
        let request = sinter_harness::http_client().post(format!("{}/v1/{path}", server.url));
        request.bearer_auth("ci").json(&body).send().unwrap().error_for_status().unwrap().json().unwrap()
    };
    let client = server.client_project();
    for (value, error) in [("one", None), ("two", Some("it broke")), ("three", None)] {
        let run =
            format!("runs/{}", post("stacks/web/runs", json!({"message": value}))["id"].as_str().unwrap());
        post(
            &format!("{run}/resources"),
            json!({"name": "a", "type": "test::Value", "properties": {"value": value}}),
        );
        post(&format!("{run}/finish"), json!({"error": error}));
        client.run("wait web");
    }
    assert_eq!(column(&client, "actor"), json!(["ci", "ci", "ci"]));
    assert_eq!(column(&client, "message"), json!(["one", "two", "three"]));
    assert_eq!(column(&client, "has_template"), json!([true, false, true]));
    client.json("up web --revision 1");
    assert_eq!(client.json("show web a")["properties"]["value"], "one");
}

#[test]
fn a_stacks_table_makes_its_name_the_whole_command_and_options_go_over_it() {
    let project = project!().env("WEB_KEY", "from-a-variable");
    let table = "[stacks.web]\ntemplate = 'stack.yaml'\nenvironment = 'prod.yaml'\nparameters.key = { env = 'WEB_KEY' }\n";
    project.write("infra/sinter.toml", table).write("infra/stack.yaml", STACK);
    project.write("infra/prod.yaml", "parameters: {size: 2}").write("large.yaml", "parameters: {size: 3}");
    project.write("other.yaml", STACK.replace("FIRST", "OTHER"));
    for (options, value) in [
        ("", "FIRST 2 from-a-variable"),
        ("-t other.yaml", "OTHER 2 from-a-variable"),
        ("-e large.yaml -p key=typed", "FIRST 3 typed"),
    ] {
        project.json(&format!("up web --config infra/sinter.toml {options}"));
        assert_eq!(output(&project), value);
    }
    project.run("up api --config infra/sinter.toml --yes").exits(2).says("[stacks.api]");
    project.write("sinter.toml", table.replace("environment", "enviroment"));
    project.run("preview web").exits(2).says("sinter.toml:3:1").says("environment");
}

#[test]
fn a_slip_in_a_stacks_table_shows_none_of_its_parameters() {
    let project = project!();
    project.write("stack.yaml", "parameters: {pw: {type: string, hidden: true}}\nresources: {}");
    for parameters in ["parameters = {pw = hunter2}", "[stacks.web.parameters]\npw = 'hunter2"] {
        project.write("sinter.toml", format!("[stacks.web]\ntemplate = 'stack.yaml'\n{parameters}\n"));
        project.run("preview web").exits(2).says("sinter.toml:").never_says("hunter2");
    }
}
