//! One stack looks up another's outputs.

use serde_json::{Value, json};
use sinter_harness::http_client;

use crate::client::{Exchange, converge, delete, outcome, text};
use crate::suite::project;
use crate::tokens::serve;

const NETWORK: &str = r#"
resources:
  key: {type: random::Password}
outputs:
  vpc: {value: vpc-1}
  key: {value: "${key.value}"}
"#;

/// With `late`, the stack's name is known only in the run.
fn reader(stack: &str, late: bool) -> Value {
    let name = if late { format!("${{substr(id.value, 0, 0)}}{stack}") } else { stack.into() };
    let template = json!({
        "data": {"net": {"type": "stack::Outputs", "properties": {"stack": name}}},
        "resources": {"id": {"type": "random::Id"}},
        "outputs": {"vpc": {"value": "${data.net.outputs.vpc}"}, "key": {"value": "${data.net.outputs.key}"}},
    });
    json!({"template": template.to_string()})
}

#[test]
fn a_stack_reads_the_outputs_that_its_token_may_read_and_secrets_stay_secret() {
    let (_project, server) = serve();
    for stack in ["a-net", "b-net"] {
        converge(&server, stack, &json!({"template": NETWORK}));
    }
    let put = |stack: &str, body: Value| {
        http_client().put(format!("{}/v1/stacks/{stack}", server.url)).bearer_auth("team").json(&body)
    };
    for (stack, late) in [("a-early", false), ("a-late", true)] {
        let report = outcome(&server, &put(stack, reader("a-net", late)).expect(202));
        assert_eq!(report["outputs"], json!({"vpc": "vpc-1", "key": "(secret)"}), "{report}");
    }

    // Whether the stack exists makes no difference to the answer.
    for other in ["b-net", "b-none"] {
        let refusal = format!("does not reach stack `{other}`");
        let early = put("a-spy", reader(other, false)).expect(422);
        assert!(early["detail"].as_str().unwrap().contains(&refusal), "{early}");
        let late = outcome(&server, &put(&format!("a-spy-{other}"), reader(other, true)).expect(202));
        assert!(late["reason"].as_str().unwrap().contains(&refusal), "{late}");
    }
}

#[test]
fn deleting_a_stack_that_others_read_warns_and_names_only_those_that_the_token_reaches() {
    let (_project, server) = serve();
    converge(&server, "a-net", &json!({"template": NETWORK}));
    for stack in ["a-app", "b-app"] {
        converge(&server, stack, &reader("a-net", false));
    }
    let warnings = || {
        let preview = http_client().post(format!("{}/v1/stacks/a-net/preview/delete", server.url));
        preview.bearer_auth("team").expect(200)["warnings"].take()
    };
    assert_eq!(warnings()[0]["message"], "the outputs of `a-net` are read by `a-app`, other stacks");
    delete(&server, "a-app");
    converge(&server, "b-app", &json!({"template": "{}"}));
    assert_eq!(warnings(), Value::Null);
}

#[test]
fn the_command_line_validates_without_the_other_stack_and_warns_of_its_deletion() {
    let project = project();
    project.write("network.yaml", NETWORK);
    project.write("app.json", reader("network", false)["template"].as_str().unwrap());
    project.run("validate -t app.json").succeeds();
    project.run("up app -t app.json --yes").exits(2).says("there is no stack named `network`");
    project.up("network", "network.yaml");
    project.up("app", "app.json");
    project
        .run("delete network --yes")
        .succeeds()
        .says("warning: the outputs of `network` are read by `app`");
}

#[test]
fn a_program_reads_no_other_stack_in_its_preview_or_in_its_run() {
    let (_project, server) = serve();
    converge(&server, "b-net", &json!({"template": NETWORK}));
    let post = |path: &str, body: Value| {
        http_client().post(format!("{}/v1/{path}", server.url)).bearer_auth("team").json(&body)
    };
    let child = "data: {net: {type: stack::Outputs, properties: {stack: b-net}}}\n\
                 outputs: {all: {value: '$${data.net.outputs}'}}";
    for (preview, status) in [(true, 422), (false, 424)] {
        let run = post("stacks/a-spy/runs", json!({"preview": preview})).expect(201);
        let registration =
            json!({"name": "child", "type": "stack::Stack", "properties": {"template": child}});
        let refusal = post(&format!("runs/{}/resources", text(&run["id"])), registration).expect(status);
        assert!(text(&refusal["detail"]).contains("a program's child stack may not read"), "{refusal}");
    }
}

#[test]
fn what_another_token_has_looked_up_is_listed_only_for_those_that_reach_it() {
    let (_project, server) = serve();
    let found = |network: &str, token: &str| {
        converge(&server, network, &json!({"template": NETWORK}));
        converge(&server, "a-app", &reader(network, false));
        let listing = http_client().get(format!("{}/v1/stacks/a-app/resources", server.url));
        let mut first = listing.bearer_auth(token).expect(200)["resources"][0].take();
        assert_eq!(first["name"], "data.net");
        first["attributes"].take()
    };
    assert_eq!(found("b-net", "team"), Value::Null);
    assert_eq!(found("b-net", "reader")["outputs"]["vpc"], "vpc-1");
    assert_eq!(found("a-net", "team")["outputs"]["vpc"], "vpc-1");
}

#[test]
fn a_stack_that_has_never_converged_is_not_taken_to_have_no_outputs() {
    let project = project();
    project
        .write("failing.yaml", "resources: {a: {type: test::Resource, properties: {fail_on: create}}}")
        .write("empty.yaml", "resources: {}")
        .write("app.yaml", "data: {net: {type: stack::Outputs, properties: {stack: network}}}");
    for rollback in ["", " --rollback"] {
        project.run(&format!("up network -t failing.yaml --yes{rollback}")).exits(1);
        project.run("preview app -t app.yaml").exits(2).says("stack `network` has no outputs yet");
    }
    project.up("network", "empty.yaml");
    project.run("up network -t failing.yaml --yes").exits(1);
    project.up("app", "app.yaml");
}
