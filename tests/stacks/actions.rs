//! `suspend`, `resume` and `act`.

use sinter_harness::{Project, project};

use crate::cloud::{steps, wait_for_traversal};

fn layered() -> Project {
    let project = project!();
    project.write("child.yaml", "resources: {app: {type: test::Resource}}").write(
        "stack.yaml",
        "resources:
  db: {type: test::Resource}
  plain: {type: test::Value, properties: {value: '${db.id}'}}
  child: {type: child.yaml, depends_on: plain}
  proxy: {type: test::Resource, depends_on: child}",
    );
    project.up("web", "stack.yaml");
    project
}

fn completed(project: &Project, action: &str) -> Vec<String> {
    steps(project, "web", action)
        .into_iter()
        .filter(|(_, status)| status == "complete")
        .map(|(path, _)| path)
        .collect()
}

#[test]
fn suspend_goes_backward_and_resume_forward_through_children_and_past_other_types() {
    let project = layered();
    project.run("suspend web").exits(2).says("--yes");
    project.json("suspend web");
    assert_eq!(completed(&project, "suspend"), ["proxy", "child/app", "child", "db"]);
    project.run("list").says("suspended");
    project.json("resume web");
    assert_eq!(completed(&project, "resume"), ["db", "child/app", "child", "proxy"]);
    project.run("list").never_says("suspended");
}

#[test]
fn an_action_reaches_one_resource_and_a_wrong_one_is_rejected() {
    let project = layered();
    project.json("act web child/app suspend");
    assert_eq!(completed(&project, "suspend"), ["child/app"]);
    project.run("act web db explode --yes").exits(2).says("explode");
    project.run("act web nobody suspend --yes").exits(2).says("nobody");
    project.run("suspend other --yes").exits(2).says("other");
}

#[test]
fn an_action_is_refused_while_a_traversal_runs() {
    let project = layered();
    project.write("slow.yaml", "resources: {slow: {type: test::Resource, properties: {delay: 3000}}}");
    let mut up = project.spawn("up web -t slow.yaml --yes");
    wait_for_traversal(&project, "web", "2");
    project.run("suspend web --yes").exits(2).says("running");
    assert!(up.is_running());
}
