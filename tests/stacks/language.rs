//! Expressions, loops and look-ups, as a person meets them.

use serde_json::{Value, json};
use sinter_harness::{Project, project, wait_until};

use crate::cloud::{self, THINGS, creates, template, thing};

const SERVICES: &str = r#"
parameters:
  env: {type: string, default: dev}
  services:
    type: map(object({size = number, enabled = optional(bool, true)}))
    default: {web: {size: 2}, api: {size: 1}, old: {size: 1, enabled: false}}
locals:
  replicas: '${params.env == "prod" ? 3 : 1}'
data:
  net: {type: stack::Outputs, properties: {stack: network}}
resources:
  svc:
    for_each: ${params.services}
    condition: ${each.value.enabled}
    type: test::Value
    properties:
      value: {name: "${each.key}", size: "${each.value.size * locals.replicas}", vpc: "${data.net.outputs.vpc}"}
outputs:
  sizes: {value: "${[for name, s in svc : s.value.size]}"}
"#;

fn services() -> Project {
    let project = project!();
    project.write("network.yaml", "outputs: {vpc: {value: vpc-1}}").write("app.yaml", SERVICES);
    project.up("network", "network.yaml");
    project
}

#[test]
fn a_loop_follows_its_parameters_and_another_stack() {
    let project = services();
    project
        .run("preview app -t app.yaml")
        .succeeds()
        .says(r#"value: {"name":"web","size":2,"vpc":"vpc-1"}"#)
        .says("app: 2 to create, 1 looked up.");
    project.run("up app -t app.yaml --yes").succeeds().says("app: complete; 2 created, 1 looked up.");
    project.run("preview app -t app.yaml --check").succeeds().says("nothing to do");
    assert_eq!(project.json("up app -t app.yaml -p env=prod")["outputs"]["sizes"], json!([3, 6]));

    project.write("network.yaml", "outputs: {vpc: {value: vpc-2}}").up("network", "network.yaml");
    project.write("web.json", r#"{"web": {"size": 2}}"#);
    let report = project.json("up app -t app.yaml -p env=prod -p services=@web.json");
    assert_eq!(report["nested_changes"], json!({"svc/api": "deleted", "svc/web": "updated"}));
    project.run("delete app --yes").succeeds().says("app: complete; 1 deleted.").never_says("data.net");
}

#[test]
fn a_look_up_is_neither_imported_nor_replaced_nor_checked_for_drift() {
    let project = services();
    project.up("app", "app.yaml");
    project.run("import app data.net x -t app.yaml --yes").exits(2).says("nothing to import");
    project.run("up app -t app.yaml --replace data.net --yes").exits(2).says("nothing to replace");
    project.run("drift app").succeeds().never_says("data.net");
}

/// One thing for each of the `zones` that the service says the thing `list` has.
fn zones(zones: &[&str]) -> String {
    let mut member = thing(json!({"name": "${each.key}"}));
    member["for_each"] = "${list.response.zones}".into();
    template([("list", thing(json!({"name": "list", "zones": zones}))), ("zone", member)])
}

fn sorted(mut names: Vec<String>) -> Vec<String> {
    names.sort();
    names
}

#[test]
fn a_loop_over_what_the_run_finds_says_so_and_keeps_the_members_that_stay() {
    let (project, rest) = cloud::project();
    project.write("ab.json", zones(&["a", "b"])).write("bc.json", zones(&["b", "c"]));
    project
        .run("preview web -t ab.json")
        .succeeds()
        .says("? zone/*  api::Resource  may be created")
        .says("web: 1 to create, 1 known later.");
    project.run("up web -t ab.json --yes").succeeds().says("web: complete; 3 created.");
    project.run("preview web -t ab.json --check").succeeds();

    let preview = project.json("preview web -t bc.json");
    let tentative = preview["resources"].as_array().unwrap().iter().filter(|it| it["tentative"] == true);
    let tentative = tentative.map(|it| it["name"].as_str().unwrap().to_owned());
    assert_eq!(sorted(tentative.collect()), ["zone/*", "zone/a", "zone/b"]);
    let changes = json!({"zone/a": "deleted", "zone/b": "kept", "zone/c": "created"});
    assert_eq!(project.up("web", "bc.json")["nested_changes"], changes);
    assert_eq!(sorted(rest.names(THINGS)), ["b", "c", "list"]);
}

#[test]
fn such_a_loop_goes_on_after_a_kill() {
    let (project, rest) = cloud::project();
    project.write("ab.json", zones(&["a", "b"])).write("bc.json", zones(&["b", "c"]));
    project.up("web", "ab.json");
    let hold = rest.hold(creates("c"));
    let mut up = project.spawn("up web -t bc.json --yes");
    hold.wait_for(1);
    project.run("show web").succeeds().says("zone/c").never_says("waiting");
    up.kill();
    hold.release();

    project.run("wait web").succeeds();
    assert_eq!(sorted(rest.names(THINGS)), ["b", "c", "list"]);
    assert_eq!(rest.count(&creates("b")), 1);
}

#[test]
fn such_a_loop_gives_way_to_a_later_update() {
    let (project, rest) = cloud::project();
    project.write("ab.json", zones(&["a", "b"])).write("bc.json", zones(&["b", "c"]));
    let hold = rest.hold(creates("a"));
    let mut first = project.spawn("up web -t ab.json --yes");
    hold.wait_for(1);
    wait_until("the other member", || rest.count(&creates("b")) == 1);

    let mut second = project.spawn("up web -t bc.json --yes");
    wait_until("the second's member", || rest.count(&creates("c")) == 1);
    hold.release();

    first.wait().exits(3);
    second.wait().succeeds();
    assert_eq!(sorted(rest.names(THINGS)), ["b", "c", "list"]);
    assert_eq!(rest.count(&creates("b")), 1);
}

#[test]
fn members_are_listed_and_drawn_beside_their_neighbours() {
    let project = project!();
    project.write("child.yaml", "resources: {m: {type: test::None, for_each: [x]}}").write(
        "stack.yaml",
        "resources: {a: {type: test::None}, b: {type: child.yaml, for_each: [p, q]}, b-c: {type: test::None}}",
    );
    project.up("web", "stack.yaml");
    let shown = project.run("show web").succeeds().stdout;
    let branches: Vec<_> =
        shown.lines().skip(1).map(|line| line.chars().take(9).collect::<String>()).collect();
    let branches: Vec<_> = branches.iter().map(|it| it.trim_end()).collect();
    assert_eq!(branches, ["├─ a", "├─ b/p", "│  └─ m/x", "├─ b/q", "│  └─ m/x", "└─ b-c"]);

    let graph = project.run("graph web").succeeds().stdout;
    assert_eq!(graph.matches("subgraph").count(), 2, "{graph}");
    let listed = project.json("graph web")["resources"].take();
    let names: Vec<&Value> = listed.as_array().unwrap().iter().map(|it| &it["name"]).collect();
    assert_eq!(json!(names), json!(["a", "b/p", "b/p/m/x", "b/q", "b/q/m/x", "b-c"]));
}

#[test]
fn nothing_made_from_a_secret_is_shown() {
    let project = project!();
    project.write(
        "stack.yaml",
        r#"
parameters:
  key: {type: string, hidden: true}
  fail: {type: boolean, default: false}
data:
  found: {type: test::Value, properties: {value: "${upper(params.key)}"}}
resources:
  user: {type: test::Value, properties: {value: "${[base64encode(params.key), data.found.value]}"}}
  late: {type: test::Resource, properties: {value: "${params.key}${user.id}"}}
  slip: {type: test::Value, condition: "${params.fail}", properties: {value: "${tonumber(late.value)}"}}
outputs:
  both: {value: "${user.value}"}
"#,
    );
    let lines = [
        ("preview web -t stack.yaml -p key=hunter2", 0),
        ("up web -t stack.yaml -p key=hunter2 -p fail=true --yes", 1),
        ("up web -t stack.yaml -p key=hunter2 --yes", 0),
        ("show web --json", 0),
        ("events web", 0),
    ];
    for (line, status) in lines {
        project.run(line).exits(status).never_says("hunter2").never_says("HUNTER2").never_says("aHVudGVyMg");
    }
    assert_eq!(project.json("outputs web both --show-secrets"), json!(["aHVudGVyMg==", "HUNTER2"]));
}

#[test]
fn a_list_from_a_file_loses_its_last_line_break_and_a_string_keeps_it() {
    let project = project!();
    project.write("words", "a,b\r\n").write(
        "stack.yaml",
        "parameters: {list: {type: comma_delimited_list}, text: {type: string}}\n\
         outputs: {both: {value: '${[params.list, params.text]}'}}",
    );
    let report = project.json("up web -t stack.yaml -p list=@words -p text=@words");
    assert_eq!(report["outputs"]["both"], json!([["a", "b"], "a,b\r\n"]));
}

#[test]
fn members_keep_their_objects_when_a_group_becomes_a_loop_and_a_group_again() {
    let project = project!();
    let template = |pool: &str, more: &str, ids: &str| {
        format!("resources: {{pool: {pool}, {more}}}\noutputs: {{ids: {{value: '{ids}'}}}}")
    };
    let group = "{type: stack::Group, properties: {for_each: [a, b], resource_def: {type: random::Id}}}";
    let each = "{for_each: [a, b], type: random::Id}";
    let bad = "bad: {type: tls::Certificate, properties: {private_key: '${key.value}', common_name: x}}, \
               key: {type: random::Password}";
    let (of_group, of_loop) = ("${pool.value}", "${values(pool)[*].value}");
    project.write("group.yaml", template(group, "", of_group));
    project.write("bad-group.yaml", template(group, bad, of_group));
    project.write("loop.yaml", template(each, "", of_loop));
    project.write("bad-loop.yaml", template(each, bad, of_loop));
    let ids = project.json("up app -t group.yaml")["outputs"].clone();

    for (file, summary) in [("loop", "1 to delete, 2 unchanged"), ("group", "1 to create, 2 unchanged")] {
        project.run(&format!("up app -t bad-{file}.yaml --rollback --yes")).exits(1).says("rolled");
        assert_eq!(project.json("outputs app"), ids);
        project.run(&format!("preview app -t {file}.yaml")).succeeds().says(summary).never_says("moved");
        assert_eq!(project.json(&format!("up app -t {file}.yaml"))["outputs"], ids);
    }
    project.up("app", "loop.yaml");
    project.run("preview app -t loop.yaml --replace pool").exits(2).says("name each member, as in `pool/");
}
