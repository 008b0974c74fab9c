//! Child stacks, groups and chains.

use serde_json::{Value, json};
use sinter_harness::rest::{Fault, Rest};
use sinter_harness::{Project, project, wait_until};

use crate::cloud::{self, THINGS, all, creates, most_at_once, steps, template, thing, things};

fn clusters() -> (Project, Rest) {
    let (project, rest) = cloud::project();
    project.write("stack.yaml", include_str!("templates/clusters.yaml"));
    project.write("node.yaml", include_str!("templates/node.yaml"));
    (project, rest)
}

#[test]
fn twenty_siblings_three_deep_are_deleted_all_at_once() {
    let (project, rest) = cloud::project();
    project.write("stack.json", template((0..20).map(|n| (format!("s{n}"), json!({"type": "1.json"})))));
    project.write("1.json", template([("a", json!({"type": "2.json"}))]));
    project.write("2.json", template([("b", json!({"type": "3.json"}))]));
    project.write("3.json", template([("leaf", thing(json!({})))]));
    project.up("web", "stack.json");

    let hold = rest.hold(all("DELETE"));
    let mut delete = project.spawn("delete web --yes");
    hold.wait_for(20);
    hold.release();
    delete.wait().succeeds();
    assert_eq!(most_at_once(&steps(&project, "web", "delete"), |path| path.ends_with("/a/b/leaf")), 20);
    assert_eq!(rest.objects(THINGS).len(), 0);
}

#[test]
fn a_tree_fifty_deep_converges_and_is_deleted_with_a_parallelism_of_one() {
    let (project, rest) = cloud::project();
    for level in 0..50 {
        let text = format!(
            "resources: {{n: {{type: {}.yaml}}}}\noutputs: {{name: {{value: '${{n.name}}'}}}}",
            level + 1
        );
        project.write(format!("{level}.yaml"), text);
    }
    let leaf = json!({"resources": {"n": thing(json!({"name": "leaf"}))}, "outputs": {"name": {"value": "${n.response.name}"}}});
    project.write("50.yaml", leaf.to_string());
    assert_eq!(project.json("up web -t 0.yaml --parallel 1")["outputs"], json!({"name": "leaf"}));
    project.json("delete web --parallel 1");
    assert_eq!((rest.made(), rest.objects(THINGS).len()), (1, 0));
}

#[test]
fn a_failure_reaches_the_root_with_its_path_and_a_failed_delete_can_be_run_again() {
    let (project, rest) = clusters();
    rest.inject(creates("node2-disk-1"), Fault::Refuse(403, "quota exceeded".into()), 1);
    let report = project.run("up web -t stack.yaml --yes --json").exits(1).json();
    let reason = report["reason"].as_str().unwrap();
    assert!(reason.starts_with("cluster/2/disk: ") && reason.contains("quota exceeded"), "{reason}");
    assert_eq!(project.up("web", "stack.yaml")["nested_changes"]["cluster/1/disk"], "kept");

    rest.inject(all("DELETE"), Fault::Refuse(403, "locked".into()), 1);
    project.run("delete web --yes").exits(1).says("locked");
    project.delete("web");
    assert_eq!(rest.objects(THINGS).len(), 0);
    assert_eq!(rest.refusals(), [""; 0]);
}

#[test]
fn a_preview_descends_and_a_rollback_restores_the_children() {
    let (project, rest) = clusters();
    project.up("web", "stack.yaml");
    let before = rest.objects(THINGS);
    assert_eq!(project.up("web", "stack.yaml")["changes"], json!({"network": "kept", "cluster": "kept"}));
    let preview = project.json("preview web -t stack.yaml -p release=2 -p nodes=2");
    assert_eq!(preview["nested_changes"]["cluster/0/disk"], "replaced");
    assert_eq!(preview["nested_changes"]["cluster/2"], "deleted");

    rest.inject(creates("node1-disk-2"), Fault::Refuse(403, "quota exceeded".into()), 1);
    let report =
        project.run("up web -t stack.yaml -p release=2 -p nodes=2 --rollback --yes --json").exits(1).json();
    assert_eq!(report["outcome"], "rolled-back");
    assert_eq!(rest.objects(THINGS), before);
}

#[test]
fn superseding_a_parent_reaches_its_children_at_once() {
    let (project, rest) = clusters();
    project.write("other.json", things(&["other"]));
    let hold = rest.hold(creates("node0-disk-1"));
    let mut first = project.spawn("up web -t stack.yaml -p nodes=1 --yes");
    hold.wait_for(1);
    let mut second = project.spawn("up web -t other.json --yes");
    wait_until("the second's create", || rest.count(&creates("other")) == 1);
    hold.release();

    first.wait().exits(3);
    second.wait().succeeds();
    assert_eq!(rest.count(&creates("node0")), 0);
    assert_eq!(rest.names(THINGS), ["other"]);
}

fn group(settings: Value, size: u32) -> String {
    let mut properties = json!({"resource_def": thing(json!({"name": "m%index%", "size": size}))});
    properties.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
    template([("pool", json!({"type": "stack::Group", "properties": properties}))])
}

#[test]
fn a_rolling_update_goes_in_batches_and_stops_at_a_failure() {
    let (project, rest) = cloud::project();
    for size in 1..=3 {
        project.write(format!("{size}.json"), group(json!({"count": 6, "batch": 2}), size));
    }
    project.up("web", "1.json");
    project.up("web", "2.json");
    assert_eq!(most_at_once(&steps(&project, "web", "update"), |path| path.starts_with("pool/")), 2);

    rest.inject(all("PUT").with("name", "m2"), Fault::Refuse(400, "bad size".into()), 1);
    project.run("up web -t 3.json --yes").exits(1).says("pool/2: ");
    let size =
        |name: &String| rest.objects(THINGS).iter().find(|it| it["name"] == *name).unwrap()["size"].clone();
    assert_eq!(rest.names(THINGS).iter().map(size).collect::<Vec<_>>(), [3, 3, 2, 3, 2, 2]);
}

#[test]
fn a_chain_makes_its_members_one_after_another() {
    let project = project!();
    let properties =
        json!({"resources": vec!["test::Resource"; 3], "resource_properties": {"delay": "10ms"}});
    project.write(
        "stack.json",
        template([("steps", json!({"type": "stack::Chain", "properties": properties}))]),
    );
    assert_eq!(project.up("web", "stack.json")["nested_changes"].as_object().unwrap().len(), 3);
    assert_eq!(most_at_once(&steps(&project, "web", "create"), |path| path.starts_with("steps/")), 1);
}

#[test]
fn a_value_that_passes_into_a_child_stays_a_value() {
    let project = project!();
    let tricky = json!(["${other.id}", {"get_file": "sinter.toml"}, {"get_param": "data"}, "$${x}"]);
    project.write("data.json", tricky.to_string()).write(
        "child.yaml",
        "parameters: {data: {type: json}}
resources:
  pool:
    type: stack::Group
    properties: {resource_def: {type: test::Value, properties: {value: '${params.data}'}}}
outputs: {echo: {value: '${pool.value[0]}'}}",
    );
    project.write(
        "stack.yaml",
        "parameters: {data: {type: json}}
resources: {child: {type: child.yaml, properties: {data: '${params.data}'}}}
outputs: {echo: {value: '${child.echo}'}}",
    );
    assert_eq!(project.json("up web -t stack.yaml -p data=@data.json")["outputs"]["echo"], tricky);
}

#[test]
fn show_draws_the_tree_and_graph_writes_both_languages() {
    let (project, _rest) = clusters();
    project.json("up web -t stack.yaml -p nodes=2");
    let shown = project.run("show web").succeeds().stdout;
    let branches: Vec<_> = shown.lines().filter(|line| line.contains('─')).collect();
    let drawn = [
        "├─ cluster",
        "│  ├─ 0",
        "│  │  ├─ disk",
        "│  │  └─ server",
        "│  └─ 1",
        "│     ├─ disk",
        "│     └─ server",
        "└─ network",
    ];
    assert!(
        drawn.iter().zip(&branches).all(|(start, line)| line.starts_with(start)) && branches.len() == 8,
        "{shown}"
    );
    project.run("show web cluster/0/disk").succeeds().says("node0-disk-1");
    project.run("show web cluster/0/dsik").exits(2).says("did you mean `cluster/0/disk`?");

    let dot = project.run("graph web").succeeds().says("\"cluster/1/disk\" -> \"cluster/1/server\";").stdout;
    assert_eq!((dot.matches('{').count(), dot.matches('}').count(), dot.matches("->").count()), (4, 4, 3));
    let mermaid = project.run("graph web --format mermaid").succeeds().says("n7 --> n0").stdout;
    assert_eq!((mermaid.matches("subgraph").count(), mermaid.matches("end\n").count()), (3, 3));
}
