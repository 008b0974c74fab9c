use std::cell::Cell;

use serde_json::{Value as Json, json};
use sinter_model::{Members, Value};
use sinter_template::{Resolved, Scope, Unresolved};

use crate::stack::{Stack, World, assert_says, output};

const DB: &str = "parameters:\n  size: {type: number, default: 3}\n  tags: {type: json, default: {a.b: [x, y]}}\n\
                  resources:\n  db: {type: t::T, properties: {port: 80, hosts: [{name: a}], none: null}}\n";

fn with_db(expression: &str) -> Stack {
    Stack::new(&format!("{DB}{}", output(expression)))
}

#[test]
fn a_string_that_is_one_reference_keeps_its_type() {
    let it = with_db(r#"["${params.size}", "${db.port}", "p${db.port}", "${ db.hosts[0].name }", "${db.id}", "${db.none}"]"#).it();
    assert_eq!(it.revealed(), json!([3, 80, "p80", "a", "id of db", null]));
}

#[test]
fn brackets_reach_any_key_and_two_dollars_are_one() {
    let it = with_db(
        r#"['${params.tags["a.b"][-1]}', '$${db.port} $ $$ ${db.port}', {'k${params.size}': '$${'}]"#,
    )
    .it();
    assert_eq!(it.revealed(), json!(["y", "${db.port} $ $$ 80", {"k3": "${"}]));
}

#[test]
fn a_value_that_looks_like_a_reference_stays_a_value() {
    let stack = Stack::new(&format!(
        "parameters: {{a: {{type: string}}, b: {{type: json}}}}\n{}",
        output("['${params.a}', '${params.b}']")
    ));
    let it = stack.given("a", "${db.id}").given("b", r#"{"get_param": "a"}"#).it();
    assert_eq!(it.revealed(), json!(["${db.id}", {"get_param": "a"}]));
}

#[test]
fn a_missing_key_is_an_error_in_a_reference_and_null_in_get_attr() {
    assert_says(&with_db("${db.hosts[0].nmae}").complaint(), "did you mean `name`?");
    assert_says(&with_db("${db.prot}").complaint(), "did you mean `port`?");
    assert_says(&with_db("x${db.none}").complaint(), "is null");
    assert_eq!(with_db("{get_attr: [db, hosts, 7]}").it(), Value::Null);
}

#[test]
fn a_malformed_reference_says_how_to_write_a_literal() {
    for text in ["${HOME}", "${db.port", "${}", "${db.}", "${db[x]}", "${a:-b}"] {
        assert_says(&with_db(&format!("'{text}'")).complaint(), "`$${` for a literal");
    }
}

#[test]
fn names_may_be_in_any_script() {
    let template =
        format!("resources:\n  नमस्ते: {{type: t::T, properties: {{値: 1}}}}\n{}", output("${नमस्ते.値}"));
    assert_eq!(Stack::new(&template).it().revealed(), json!(1));
}

#[test]
fn what_is_unknown_spoils_only_what_reads_it() {
    let stack = with_db(
        "['a${db.port}', {list_concat: [[1], ['${db.port}']]}, {map_merge: [{a: '${db.id}'}, {a: 2}]}]",
    );
    let it = stack.expand().unwrap().outputs(&Unresolved).remove(0).1.unwrap();
    let number = |number: i64| Value::Number(number.into());
    assert_eq!(
        it,
        Value::list([
            Value::Unknown,
            Value::list([number(1), Value::Unknown]),
            Value::map([("a", number(2))])
        ])
    );
}

struct Counting(World, Cell<usize>);

impl Scope for Counting {
    fn resource(&self, path: &[&str]) -> Option<Resolved> {
        self.1.set(self.1.get() + 1);
        self.0.resource(path)
    }
}

/// The value, and how many look-ups it took in a group of 100.
fn in_group(expression: &str) -> (Json, usize) {
    let mut world = World::default();
    let names = || (0..100).map(|index| index.to_string());
    world.add(
        "db",
        Value::map([("refs_map", Value::map(names().map(|name| (name, Value::Null))))]),
        Members::Spread,
    );
    names().for_each(|name| {
        world.add(&format!("db/{name}"), Value::from(&json!({"v": {"n": name}})), Members::Hidden)
    });
    let scope = Counting(world, Cell::new(0));
    let value = with_db(expression).expand().unwrap().outputs(&scope).remove(0).1.unwrap();
    (value.revealed(), scope.1.get())
}

#[test]
fn a_reference_to_one_member_of_a_group_costs_one_look_up_beside_the_groups() {
    for expression in [
        "{get_attr: [db, resource.7.v, n]}",
        "${db.v[7].n}",
        "${db.resource.7.v.n}",
        "${db.attributes.v.7.n}",
    ] {
        assert_eq!(in_group(expression), (json!("7"), 2), "{expression}");
    }
    assert_eq!(in_group("{get_attr: [db, resource.7]}").0, json!("id of db/7"));
}

#[test]
fn a_groups_other_attributes_are_its_members() {
    assert_eq!(in_group("{get_attr: [db, v, n]}").0[42], json!("42"));
    assert_eq!(in_group("{get_attr: [db, attributes, v]}").0["42"], json!({"n": "42"}));
}
