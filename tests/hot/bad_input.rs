//! What is wrong is rejected before anything is touched, at a line that a person wrote.

use sinter_harness::{Finished, Project};

use super::project;

/// `stack.yaml` and other files. It must be rejected, and leave no stack.
fn rejected(files: &[(&str, &str)]) -> Finished {
    let project = project();
    files.iter().for_each(|(name, text)| _ = project.write(name, text));
    rejected_in(&project)
}

fn rejected_in(project: &Project) -> Finished {
    let finished = project.run("up web -t stack.yaml --yes").exits(2);
    project.run("list").succeeds().never_says("web");
    finished
}

#[test]
fn faults_of_the_template_and_of_its_types_come_all_at_once() {
    let template = "\
resources:
  key:
    type: random::Pasword
  value:
    type: test::Value
    properties:
      valeu: ${nobody.id}
  id:
    type: random::Id
    properties: {length: long}
outputs:
  it: {value: '${id.valu}'}
";
    rejected(&[("stack.yaml", template)])
        .says("stack.yaml:3:11")
        .says("Password")
        .says("stack.yaml:7:7")
        .says("unknown resource `nobody`")
        .says("stack.yaml:10:26")
        .says("    properties: {length: long}")
        .says("stack.yaml:12:15")
        .says("did you mean `value`?");
}

#[test]
fn a_wrong_parameter_for_a_child_is_caught_at_the_line_that_passes_it() {
    let child =
        "parameters: {size: {type: number}, zone: {type: string, default: a}}\noutputs: {url: {value: u}}";
    let template = "\
resources:
  app:
    type: child.yaml
    properties:
      size: big
      zoen: b
  pool:
    type: stack::Group
    properties:
      count: 3
      resource_def:
        type: child.yaml
        properties:
          size: [1]
outputs:
  it: {value: '${app.ulr}'}
";
    let finished = rejected(&[("stack.yaml", template), ("child.yaml", child)])
        .says("stack.yaml:5:13")
        .says("stack.yaml:6:7")
        .says("did you mean `zone`?")
        .says("stack.yaml:14:17")
        .says("did you mean `url`?");
    assert_eq!(finished.stderr.matches("not a list").count(), 1, "{}", finished.stderr);
}

#[test]
fn a_fault_in_a_member_is_at_the_groups_line() {
    let group = |count: &str, member: &str| {
        format!(
            "resources:\n  n: {{type: test::Resource}}\n  g:\n    type: stack::Group\n    properties:\n      count: {count}\n      resource_def:\n        {member}"
        )
    };
    rejected(&[("stack.yaml", &group("2", "type: test::Valeu"))]).says("stack.yaml:8:15");
    rejected(&[("stack.yaml", &group("2", "type: gone.yaml"))])
        .says("stack.yaml:8:15")
        .says("cannot find the file");
    rejected(&[("stack.yaml", &group("'${n.id}'", "{type: test::Value, properties: {valeu: 1}}"))])
        .says("stack.yaml:8:42");
}

#[test]
fn a_secret_that_a_child_refuses_is_not_shown() {
    let child = "parameters: {key: {type: string, hidden: true, constraints: [{length: {min: 20}}]}}";
    let template = "resources:\n  app: {type: child.yaml, properties: {key: hunter2}}";
    rejected(&[("stack.yaml", template), ("child.yaml", child)])
        .says("stack.yaml:2:45")
        .never_says("hunter2");
}

#[test]
fn a_template_that_includes_itself_is_refused() {
    let template = "resources: {a: {type: other.yaml}, b: {type: other.yaml}}";
    rejected(&[("stack.yaml", template), ("other.yaml", "resources: {c: {type: stack.yaml}}")])
        .says("includes itself");
    let growing = "parameters: {p: {type: string, default: ''}}\nresources: {a: {type: stack.yaml, properties: {p: 'x${params.p}'}}}";
    rejected(&[("stack.yaml", growing)]).says("deeper than the limit of 100");
    let doubling = growing.replace("x${params.p}", "x${params.p}${params.p}");
    rejected(&[("stack.yaml", &doubling)]).says("includes itself, with parameters past the limit");
}

#[test]
fn an_output_past_the_size_limit_is_refused() {
    let wrap =
        |inner, _| format!("{{repeat: {{for_each: {{P: [a, b, c, d, e, f, g, h]}}, template: {inner}}}}}");
    let template = format!("outputs: {{it: {{value: {}}}}}", (0..9).fold("x".to_owned(), wrap));
    rejected(&[("stack.yaml", &template)]).says("past the size limit");
}

#[test]
fn in_hot_an_output_that_names_nothing_in_a_child_spoils_only_itself() {
    let template = "heat_template_version: wallaby
resources:
  kid: {type: child.yaml}
  pool: {type: OS::Heat::ResourceGroup, properties: {resource_def: {type: OS::Heat::TestResource}}}
outputs:
  a: {value: {get_attr: [kid, nothing]}}
  b: {value: {get_attr: [pool, nothing]}}
  c: {value: {get_attr: [pool, resource.7.output]}}
  fine: {value: 1}";
    let project = project();
    project.write("stack.yaml", template).write("child.yaml", "heat_template_version: wallaby");
    let report = project.json("up web -t stack.yaml --yes");
    assert_eq!(report["outputs"], serde_json::json!({"fine": 1}));
    assert_eq!(report["output_errors"].as_object().unwrap().keys().collect::<Vec<_>>(), ["a", "b", "c"]);
}

#[test]
fn a_template_may_include_itself_until_a_condition_ends_it() {
    let template = "parameters: {p: {type: string, default: ''}}\nresources:\n  a:\n    type: stack.yaml\n    \
                    condition: {not: {equals: ['${params.p}', LAST]}}\n    properties: {p: 'x${params.p}'}";
    let project = project();
    project.write("stack.yaml", template.replace("LAST", &"x".repeat(100)));
    assert_eq!(project.json("validate -t stack.yaml")["resources"], 100);
}

#[test]
fn a_vast_tree_is_refused_without_being_walked() {
    let levels = |resources: &dyn Fn(usize) -> String| {
        let project = project();
        project
            .write("stack.yaml", resources(0))
            .write("30.yaml", "parameters: {n: {type: number, default: 0}}");
        for level in 1..30 {
            project.write(
                format!("{level}.yaml"),
                format!("parameters: {{n: {{type: number, default: 0}}}}\n{}", resources(level)),
            );
        }
        rejected_in(&project).says("more resources than the limit of 2000000");
    };
    levels(&|level| {
        format!(
            "resources: {{a: {{type: {0}.yaml, properties: {{n: 2}}}}, b: {{type: {0}.yaml, properties: {{n: 2}}}}}}",
            level + 1
        )
    });
    for count in [20, 1_000_000] {
        levels(&|level| {
            format!(
                "resources: {{g: {{type: stack::Group, properties: {{count: {count}, resource_def: {{type: {}.yaml}}}}}}}}",
                level + 1
            )
        });
    }
}

#[test]
fn a_slip_in_ignore_changes_is_refused() {
    rejected(&[("stack.yaml", "resources:\n  a: {type: test::Value, ignore_changes: [valeu]}")])
        .says("stack.yaml:2:43");
}
