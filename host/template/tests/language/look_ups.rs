use serde_json::json;

use crate::stack::{HOT, Stack, assert_says, computing};

const DATA: &str = "data:
  net: {type: t::T, properties: {id: {n: 7}}}
  zone: {type: t::T, for_each: [a, b], properties: {name: '${each.key}${data.net.id.n}'}}
";

#[test]
fn a_look_up_has_only_its_attributes_and_may_loop() {
    let stack = computing(DATA, "[data.net, data.zone.b.name, values(data.zone)[*].name]");
    assert_eq!(stack.it().revealed(), json!([{"id": {"n": 7}}, "b7", ["a7", "b7"]]));
    let blueprint = stack.expand().unwrap();
    assert!(blueprint.resources["data.zone/a"].looks_up());
    assert_eq!(blueprint.resources["data.zone/a"].dependencies, ["data.net".into()]);
}

#[test]
fn mistakes_with_look_ups_are_told() {
    assert_says(&computing(DATA, "data.nte.id").complaint(), "did you mean `net`?");
    assert_says(&computing("", "data.net.id").complaint(), "needs a `data` section");
    for (template, said) in [
        ("data: {a: {type: t::T, protect: true}}".to_owned(), "unknown key `protect`"),
        ("data: {a: {type: child.yaml}}".to_owned(), "not a file"),
        (format!("{DATA}resources: {{data: {{type: t::T}}}}"), "the name of a resource here"),
        (format!("{DATA}moved: {{old: data.net}}"), "is a look-up"),
        (format!("{DATA}outputs: {{it: {{value: {{get_resource: data.net}}}}}}"), "has only attributes"),
        (format!("{HOT}data: {{}}"), "unknown key `data`"),
    ] {
        assert_says(&Stack::new(&template).complaint(), said);
    }
}
