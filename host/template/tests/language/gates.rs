//! A `for_each` or `condition` that refers to resources.

use serde_json::json;
use sinter_model::{Members, Value};
use sinter_template::{Blueprint, Unresolved};

use crate::stack::{Stack, World, assert_says, computing};

fn graph(blueprint: &Blueprint) -> Vec<String> {
    let mark = |is_gate| if is_gate { "?" } else { ":" };
    blueprint
        .resources
        .iter()
        .map(|(name, it)| format!("{name}{} {}", mark(it.is_gate), it.dependencies.join(" ")))
        .collect()
}

#[test]
fn a_gate_waits_for_its_inputs_alone_and_then_gives_way_to_its_members() {
    let stack = Stack::new(
        "locals: {zones: {get_attr: [net, zones]}}\nresources:
  net: {type: t::T}
  db: {type: t::T}
  svc: {type: t::T, for_each: '${locals.zones}', properties: {db: '${db.id}'}}
  user: {type: t::T, properties: {of: '${svc.a.id}'}}",
    );
    let blueprint = stack.expand().unwrap();
    assert_eq!(graph(&blueprint), ["net: ", "db: ", "svc? net", "user: svc"]);
    assert!(blueprint.wants("svc/any") && !blueprint.wants("svc"));
    assert!(blueprint.decide("svc", &Unresolved).unwrap().is_none());

    let mut world = World::default();
    world.add("net", Value::from(&json!({"zones": ["a", "b"]})), Members::Hidden);
    let decisions = [("svc".into(), blueprint.decide("svc", &world).unwrap().unwrap())];
    let blueprint =
        stack.library().expand_with(&stack.instance(), decisions.into(), &Default::default()).unwrap();
    assert_eq!(graph(&blueprint), ["net: ", "db: ", "svc/a: net db", "svc/b: net db", "user: svc/a"]);
    assert!(!blueprint.wants("svc/any"));
}

#[test]
fn what_needs_no_value_of_a_resource_is_decided_at_once() {
    let template = "resources:
  dns: {type: t::T, for_each: '${svc}', properties: {whole: '${each}', port: '${each.value.port}'}}
  names: {type: t::T, for_each: '${keys(dns)}'}
  svc: {type: t::T, for_each: [a], properties: {port: 80}}
  off: {type: t::T, condition: '${length(svc) > 1 && svc.a.port > 0}'}\n";
    let stack = computing(template, "dns.a.whole");
    assert_eq!(graph(&stack.expand().unwrap()), ["dns/a: svc/a", "names/a: ", "svc/a: "]);
    assert_eq!(stack.it().revealed(), json!({"key": "a", "value": {"port": 80, "id": "id of svc/a"}}));
}

#[test]
fn cycles_and_slips_are_found_before_a_gate_is_decided() {
    for (resource, said) in [
        ("{type: t::T, for_each: '${a}'}", "resources form a cycle: a -> a"),
        ("{type: t::T, condition: '${a.on}'}", "resources form a cycle: a -> a"),
        ("{type: t::T, condition: '${false && bd.on}'}", "did you mean `db`?"),
        (
            "{type: t::T, for_each: '${db.list}', properties: {x: '${uper(each.key)}'}}",
            "did you mean `upper`?",
        ),
    ] {
        assert_says(
            &Stack::new(&format!("resources: {{db: {{type: t::T}}, a: {resource}}}")).complaint(),
            said,
        );
    }
}

#[test]
fn a_program_has_no_gates() {
    let mut blueprint = Blueprint::open();
    blueprint.register("db", r#"{"type": "t::T"}"#).unwrap();
    let refused = blueprint.register("a", r#"{"type": "t::T", "condition": "${db.on}"}"#).unwrap_err();
    assert_says(&refused.render(), "decide in the program");
    assert_eq!(blueprint.resources.len(), 1);
}
