use serde_json::json;

use crate::stack::{HOT, Stack, assert_says, computing};

const STACK: &str = "\
parameters: {env: {type: string, default: prod}}
locals:
  url: ${locals.host}:${db.port}
  host: db-${params.env}
  is_prod: ${params.env == \"prod\"}
  size: {if: [large, 3, 1]}
conditions: {large: '${locals.is_prod}'}
resources:
  app: {type: t::T, condition: '${locals.size > 1}', properties: {url: '${locals.url}'}}
  other: {type: t::T, properties: {host: '${locals.host}'}}
  db: {type: t::T, properties: {port: 80}}
";

#[test]
fn locals_use_parameters_resources_conditions_and_each_other_in_any_order() {
    assert_eq!(computing(STACK, "[app.url, locals.size]").it().revealed(), json!(["db-prod:80", 3]));
}

#[test]
fn a_resource_depends_on_what_its_locals_use() {
    let blueprint = Stack::new(STACK).expand().unwrap();
    assert_eq!(blueprint.resources["app"].dependencies, ["db".into()]);
    assert!(blueprint.resources["other"].dependencies.is_empty());
}

#[test]
fn a_cycle_is_shown() {
    let faults = |template| Stack::new(template).faults();
    assert_eq!(
        faults("locals: {a: '${locals.b}', b: '${[locals.a]}'}"),
        ["stack.yaml:1:10: locals form a cycle: a -> b -> a"]
    );
    let through_resource =
        "locals: {a: '${r.x}'}\nresources: {r: {type: t::T, properties: {x: '${locals.a}'}}}";
    assert_says(&faults(through_resource)[0], "resources form a cycle: r -> r");
    assert_says(
        &faults("locals: {a: {if: [c, true, false]}}\nconditions: {c: '${locals.a}'}")[0],
        "form a cycle: c -> c",
    );
}

#[test]
fn what_is_needed_early_cannot_use_a_local_that_waits_for_a_resource() {
    for option in ["properties: {x: {if: ['${can(locals.url)}', 1, 2]}}", "protect: '${can(locals.url)}'"] {
        let template = format!("{STACK}  late: {{type: t::T, {option}}}");
        assert_says(&Stack::new(&template).faults().concat(), "a resource");
    }
}

#[test]
fn a_fault_in_a_local_is_said_once_even_if_nothing_uses_it() {
    let template = "locals: {a: '${1 / 0}', b: '${locals.a + 1}', c: '${locals.bb}'}";
    assert_eq!(
        Stack::new(template).faults(),
        [
            "stack.yaml:1:18: local `a`: division by zero",
            "stack.yaml:1:50: local `c`: unknown local `bb`; did you mean `b`?"
        ]
    );
}

#[test]
fn a_local_is_evaluated_once_however_often_it_is_used() {
    let chain: String = (1..60).map(|n| format!("  l{n}: ${{locals.l{0} + locals.l{0}}}\n", n - 1)).collect();
    let before =
        format!("resources: {{db: {{type: t::T, properties: {{n: 1}}}}}}\nlocals:\n  l0: ${{db.n}}\n{chain}");
    assert_eq!(computing(&before, "locals.l59").it().revealed(), json!(1_u64 << 59));
}

#[test]
fn the_section_is_not_in_hot_and_not_beside_a_resource_of_its_name() {
    assert_says(&Stack::new(&format!("{HOT}locals: {{}}")).complaint(), "unknown key `locals`");
    assert_says(
        &Stack::new("locals: {}\nresources: {locals: {type: t::T}}").complaint(),
        "the name of a resource here",
    );
}
