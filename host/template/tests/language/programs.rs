use serde_json::json;
use sinter_model::{Members, Value};
use sinter_template::Blueprint;

use crate::stack::{World, assert_says};

#[test]
fn a_program_refers_to_what_it_has_registered() {
    let mut blueprint = Blueprint::open();
    blueprint.register("a", r#"{"type": "t::T"}"#).unwrap();
    blueprint.register("b", r#"{"type": "t::T", "properties": {"x": "${a.v}"}}"#).unwrap();
    blueprint.set_outputs(r#"{"it": {"value": "${a.id}"}}"#).unwrap();
    let mut world = World::default();
    world.add("a", Value::from(&json!({"v": 1})), Members::Hidden);
    assert_eq!(blueprint.resources["b"].dependencies, ["a".into()]);
    assert_eq!(blueprint.properties("b", &world).unwrap().revealed(), json!({"x": 1}));
    assert_eq!(blueprint.outputs(&world)[0].1, Ok("id of a".into()));
}

#[test]
fn a_refused_registration_changes_nothing() {
    let mut blueprint = Blueprint::open();
    let cases = [
        ("a", r#"{"type": "t::T", "depends_on": "later"}"#, "unknown resource `later`"),
        ("a", r#"{"type": "t::T", "depends_on": "a"}"#, "a -> a"),
        ("a/b", r#"{"type": "t::T"}"#, "cannot be a resource's name"),
        ("a", "[", "invalid YAML"),
    ];
    for (name, json, expected) in cases {
        assert_says(&blueprint.register(name, json).unwrap_err().to_string(), expected);
    }
    assert!(blueprint.set_outputs(r#"{"it": {"value": "${a.id}"}}"#).is_err());
    assert!(blueprint.resources.is_empty() && blueprint.outputs(&World::default()).is_empty());
}
