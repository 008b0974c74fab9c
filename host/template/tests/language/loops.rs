use serde_json::json;
use sinter_model::Value;
use sinter_template::{Blueprint, Unresolved};

use crate::stack::{HOT, Stack, assert_says, computing};

const SERVICES: &str = "\
parameters:
  services: {type: json, default: {web: {size: 2, on: true}, api: {size: 3, on: true}, old: {size: 1, on: false}}}
resources:
  svc:
    for_each: ${params.services}
    condition: ${each.value.on}
    protect: ${each.value.size > 2}
    type: t::T
    properties: {name: '${each.key}', size: '${each.value.size * 10}'}
  dns:
    for_each: [web, api]
    type: t::T
    properties: {to: '${svc[each.value].id}'}
  all: {type: t::T, depends_on: [svc, svc/old]}
";

fn dependencies(blueprint: &Blueprint) -> Vec<String> {
    blueprint.resources.iter().map(|(name, it)| format!("{name}: {}", it.dependencies.join(" "))).collect()
}

#[test]
fn each_key_is_a_resource_that_waits_only_for_the_members_that_it_uses() {
    let blueprint = Stack::new(SERVICES).expand().unwrap();
    assert_eq!(
        dependencies(&blueprint),
        ["svc/web: ", "svc/api: ", "dns/web: svc/web", "dns/api: svc/api", "all: svc/web svc/api"]
    );
    assert_eq!(
        (blueprint.resources["svc/web"].protect, blueprint.resources["svc/api"].protect),
        (false, true)
    );
}

#[test]
fn the_name_of_a_loop_is_the_map_of_its_members() {
    let it = computing(
        SERVICES,
        r#"[[for name, s in svc : "${name}=${s.size}"], svc.web, values(dns)[*].to, try(svc.old.id, null)]"#,
    );
    let web = json!({"name": "web", "size": 20, "id": "id of svc/web"});
    assert_eq!(
        it.it().revealed(),
        json!([["api=30", "web=20"], web, ["id of svc/api", "id of svc/web"], null])
    );
}

#[test]
fn a_member_may_wait_for_another_of_its_own_loop() {
    let template = "resources:\n  n: {for_each: '${range(3)}', type: t::T, properties: {after: '${each.value > 0 ? n[each.value - 1].id : null}'}}";
    assert_eq!(dependencies(&Stack::new(template).expand().unwrap()), ["n/0: ", "n/1: n/0", "n/2: n/1"]);
}

#[test]
fn a_member_that_is_not_there_is_found_without_running() {
    assert_says(&computing(SERVICES, "svc.wbe.id").faults()[0], "did you mean `svc/web`?");
    assert_says(&computing(SERVICES, "svc.old.id").faults()[0], "`svc/old` is left out by its condition");
    let whole = format!("{SERVICES}outputs: {{it: {{value: {{get_resource: svc}}}}}}");
    assert_says(&Stack::new(&whole).faults()[0], "it is many resources");
}

#[test]
fn keys_are_distinct_names_that_are_known_and_not_secret() {
    for (collection, said) in [
        ("[a, a]", "has `a` twice"),
        ("[{a: 1}]", "make a map of the list"),
        ("[a/b]", "no `/`"),
        ("['']", "from 1 to 255"),
        ("3", "must be a map or a list, not a number"),
        ("null", "must be a map or a list, not null"),
        ("['${params.pw}']", "a secret key"),
        ("'${{(params.pw) = 1}}'", "a secret key"),
        ("'${each.key}'", "a resource with `for_each` has"),
    ] {
        let template = format!(
            "parameters: {{pw: {{type: string, hidden: true}}}}\nresources:\n  db: {{type: t::T}}\n  a: {{type: t::T, for_each: {collection}}}"
        );
        let complaint = Stack::new(&template).given("pw", "hunter2").complaint();
        assert_says(&complaint, said);
        assert!(!complaint.contains("hunter2"));
    }
}

#[test]
fn while_the_keys_are_unknown_one_tentative_entry_stands_for_the_members() {
    let blueprint = computing(SERVICES, "[length(svc), svc.any.size]")
        .given("services", Value::Unknown)
        .expand()
        .unwrap();
    assert_eq!(dependencies(&blueprint), ["svc: ", "dns/web: svc", "dns/api: svc", "all: svc"]);
    assert!(
        blueprint.resources["svc"].tentative
            && blueprint.may_yet_have("svc/any")
            && !blueprint.may_yet_have("dns/any")
    );
    assert_eq!(blueprint.outputs(&Unresolved)[0].1, Ok(Value::list([Value::Unknown, Value::Unknown])));
}

#[test]
fn the_example_makes_a_deployment_for_each_service() {
    let blueprint = Stack::new(include_str!("../../../../examples/services/stack.yaml")).expand().unwrap();
    let replicas = |name| {
        blueprint.properties(name, &Unresolved).unwrap().at("/manifest/spec/replicas").unwrap().revealed()
    };
    assert_eq!(["deployment/web", "deployment/cache"].map(replicas), [json!(2), json!(1)]);
}

#[test]
fn a_loop_whose_condition_is_false_for_every_key_does_not_read_its_collection() {
    let template = "parameters: {sites: {type: json, default: {}}}\nresources:
  a: {type: t::T, for_each: '${params.sites.blue}', condition: '${can(params.sites.blue)}'}
  b: {type: t::T, depends_on: a/x}\n";
    assert_eq!(computing(template, "[a, try(a.x.id, 0)]").it().revealed(), json!([{}, 0]));
}

#[test]
fn a_slip_that_every_member_has_is_said_once() {
    let template =
        "resources: {a: {type: t::T, for_each: '${range(500)}', properties: {x: '${params.absent}'}}}";
    assert_eq!(Stack::new(template).faults().len(), 1);
}

#[test]
fn loops_that_multiply_are_stopped() {
    let template = "resources:\n  a: {type: t::T, for_each: '${range(1000)}', condition: '${can(format(\"%30000000z\", each.key))}'}";
    assert_says(&Stack::new(template).complaint(), "more steps to expand than the limit");
}

#[test]
fn for_each_is_refused_where_it_cannot_work() {
    let looped = "resources:\n  a: {type: t::T, for_each: [x]}\n";
    assert_says(&Stack::new(&format!("{HOT}{looped}")).complaint(), "unknown key `for_each`");
    assert_says(
        &Stack::new(&format!("{looped}  each: {{type: t::T}}")).complaint(),
        "the name of a resource here",
    );
    let registered = Blueprint::open().register("a", r#"{"type": "t::T", "for_each": ["x"]}"#);
    assert_says(&registered.unwrap_err().render(), "a program has no `for_each`");
}
