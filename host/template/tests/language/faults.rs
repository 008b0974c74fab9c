use std::time::Duration;

use crate::stack::{Stack, assert_says};

#[test]
fn all_faults_are_reported_at_once_with_their_places_and_the_nearest_names() {
    let template = "\
parameters:
  zone: {type: string}
resources:
  db:
    type: t::T
    propertys: {}
  app:
    type: t::T
    depends_on: bd
    properties:
      a: first
      a: ${params.zoen}
      b: {get_resource: dbb}
outputs:
  url: ${app.url}
";
    assert_eq!(
        Stack::new(template).faults(),
        [
            "stack.yaml:2:3: parameter `zone` has no value; give it with `-p zone=VALUE` or in an environment file",
            "stack.yaml:6:5: unknown key `propertys` in resource `db`; did you mean `properties`?",
            "stack.yaml:9:17: resource `app`: unknown resource `bd`; did you mean `db`?",
            "stack.yaml:12:7: duplicate key `a`; it is first given on line 11",
            "stack.yaml:12:10: resource `app`: unknown parameter `zoen`; did you mean `zone`?",
            "stack.yaml:13:25: resource `app`: unknown resource `dbb`; did you mean `db`?",
            "stack.yaml:15:3: output `url` has no `value`; write `url: {value: …}`",
        ]
    );
}

#[test]
fn a_fault_shows_its_line_with_a_mark_under_the_column() {
    let expected = "\
error: resource `名`: unknown resource `x`
 --> stack.yaml:2:31
  |
2 |   名: {type: t::T, depends_on: x}
  |                                ^";
    assert!(Stack::new("resources:\n  名: {type: t::T, depends_on: x}\n").complaint().starts_with(expected));
}

#[test]
fn a_fault_cannot_steer_a_terminal_or_fill_it() {
    let complaint =
        Stack::new(&format!("{{\"description\": \"{}\", \"\\u001b[2J\": 1}}", "x".repeat(100_000)))
            .complaint();
    assert!(!complaint.contains('\u{1b}') && complaint.len() < 1000, "{complaint}");
}

#[test]
fn a_cycle_is_printed_as_its_path() {
    let template = "resources:\n  a: {type: t::T, depends_on: b}\n  b: {type: t::T, properties: {x: '${c.id}'}}\n  \
                    c: {type: t::T, depends_on: a}\n  d: {type: t::T, depends_on: [a, d]}";
    assert_eq!(
        Stack::new(template).faults(),
        [
            "stack.yaml:2:31: resources form a cycle: a -> b -> c -> a",
            "stack.yaml:5:35: resources form a cycle: d -> d"
        ]
    );
    assert_says(&Stack::new("conditions: {a: {not: b}, b: {or: [a, true]}}").complaint(), "a -> b -> a");
}

#[test]
fn a_reference_to_a_resource_that_is_left_out_says_so() {
    let template =
        "resources:\n  a: {type: t::T, condition: false}\n  b: {type: t::T, properties: {x: '${a.id}'}}";
    assert_says(&Stack::new(template).complaint(), "left out by its condition");
}

#[test]
fn options_are_read_and_may_come_from_parameters() {
    let template = "parameters: {keep: {type: boolean, default: true}}\nresources:\n  a: {type: a.yaml, protect: '${params.keep}', \
                    deletion_policy: retain, replace: delete_first, timeout: 1h 30m, external_id: 7, ignore_changes: [size]}";
    let blueprint = Stack::new(template).expand().unwrap();
    let a = &blueprint.resources["a"];
    assert!(a.protect && a.retain && a.delete_first == Some(true));
    assert_eq!(
        (a.timeout, a.external_id.as_deref(), &*a.ignore_changes[0]),
        (Some(Duration::from_secs(5400)), Some("7"), "/parameters/size")
    );
}

#[test]
fn wrong_options_names_and_moves_are_refused() {
    let cases = [
        ("resources: {a: {type: t::T, timeout: 10}}", "must be a duration"),
        ("resources: {a: {type: t::T, deletion_policy: Snapshot}}", "must be `delete` or `retain`"),
        (
            "resources: {a: {type: t::T}, b: {type: t::T, external_id: '${a.id}'}}",
            "cannot depend on a resource",
        ),
        ("resources: {a: {type: t::T, properties: [1]}}", "must be a map, not a list"),
        ("resources: {a: {type: Value}}", "`PROVIDER::TYPE`"),
        ("resources: {a: }", "has no `type`"),
        ("resources:\n  a: [1, 2\n\n", "stack.yaml:2:11"),
        (
            "heat_template_version: pike\nparameters: {a: {type: json}}\nresources: {a: {type: t::T}}",
            "of a parameter and",
        ),
        ("resources:\n\ta: {type: t::T}", "indent with spaces"),
        ("```yaml\nresources: {}\n```", "Markdown fence"),
        ("resources:\n  a:\n    type:\u{a0}t::T\n    properties: {}", "no-break space"),
        ("outputs: {it: {value: ${a.id}}}", "put quotes around text with `${`"),
        ("resources: [a]", "must be a map"),
        ("resources: {params: {type: t::T}}", "stands for a parameter"),
        ("resources: {a.b: {type: t::T}}", "letters, digits"),
        ("heat_template_version: wallaby\nresources: {a/b: {type: t::T}}", "no `/`"),
        ("heat_template_version: 2020-01-01", "unknown `heat_template_version`"),
        ("resources: {tenant: {type: t::T}}\nmoved: {db: tenat/db}", "did you mean `tenant`?"),
        ("resources: {c: {type: t::T}}\nmoved: {a: c, b: c}", "more than one resource"),
    ];
    for (template, expected) in cases {
        assert_says(&Stack::new(template).complaint(), expected);
    }
}
