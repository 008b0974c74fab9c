use serde_json::{Value as Json, json};
use sinter_model::Value;
use sinter_template::{Instance, Source};

use crate::stack::{HOT, Stack, assert_says, output};

fn declared(prefix: &str, schema: &str) -> Stack {
    Stack::new(&format!("{prefix}parameters:\n  p: {schema}\n{}", output("{get_param: p}")))
}

#[test]
fn text_is_converted_to_the_parameters_type() {
    let cases = [
        ("number", " 007 ", json!(7)),
        ("number", "-1.5", json!(-1.5)),
        ("boolean", "No", json!(false)),
        ("comma_delimited_list", "a, b,", json!(["a", " b", ""])),
        ("comma_delimited_list", "", json!([])),
        ("json", r#"{"a": [1]}"#, json!({"a": [1]})),
        ("string", "007", json!("007")),
    ];
    for (kind, text, expected) in cases {
        for prefix in ["", HOT] {
            assert_eq!(
                declared(prefix, &format!("{{type: {kind}}}")).given("p", text).it().revealed(),
                expected
            );
        }
    }
}

#[test]
fn each_constraint_takes_its_limit_and_refuses_the_next_value() {
    let cases = [
        ("string", "length: {max: 2}", "éé", "ééé"),
        ("json", "length: {min: 1}", "[0]", "{}"),
        ("number", "range: {max: 9007199254740992}", "9007199254740992", "9007199254740993"),
        ("number", "range: {min: 0.5}", "0.5", "0.25"),
        ("number", "modulo: {step: 3, offset: 1}", "-2", "-1"),
        ("number", "allowed_values: ['1', 2]", "1.0", "3"),
        ("string", "allowed_values: [1, 2]", "1", "1.0"),
        ("string", "allowed_pattern: '(?!x)[a-z]+'", "ab", "ab1"),
        ("string", "custom_constraint: net_cidr", "10.0.0.0/32", "10.0.0.0/33"),
    ];
    for (kind, constraint, good, bad) in cases {
        for prefix in ["", HOT] {
            let stack = || {
                declared(
                    prefix,
                    &format!("{{type: {kind}, constraints: [{{{constraint}, description: Mind it}}]}}"),
                )
            };
            assert!(stack().given("p", good).expand().is_ok(), "{constraint}");
            assert_says(&stack().given("p", bad).faults()[0], "Mind it");
        }
    }
}

#[test]
fn a_constraint_that_cannot_work_is_refused() {
    let cases = [
        ("string", "range: {min: 1}", "does not apply"),
        ("number", "range: {}", "needs `min` or `max`"),
        ("number", "modulo: {step: 0, offset: 0}", "smaller than `step`"),
        ("string", "allowed_pattern: 'a)(b'", "invalid `allowed_pattern`"),
        ("string", "lenght: {min: 1}", "did you mean `length`?"),
    ];
    for (kind, constraint, expected) in cases {
        let stack =
            declared("", &format!("{{type: {kind}, constraints: [{{{constraint}}}]}}")).given("p", "1");
        assert_says(&stack.complaint(), expected);
    }
}

fn passed(prefix: &str, schema: &str, value: Json) -> Json {
    let stack = Stack::new("{}").file("child.yaml", &declared(prefix, schema).bundle.template.text);
    let source = Source::File { name: "child.yaml".into(), base: "".into() };
    let instance = Instance { source, parameters: Value::from(&json!({"p": value})), ..stack.instance() };
    let blueprint = stack.library().expand(&instance).unwrap();
    blueprint.outputs(&sinter_template::Unresolved).remove(0).1.unwrap().revealed()
}

#[test]
fn a_native_child_does_not_parse_what_it_is_passed() {
    assert_eq!(passed("", "{type: json}", json!("[1]")), json!("[1]"));
    assert_eq!(passed("", "{type: comma_delimited_list}", json!(["a,b", 1])), json!(["a,b", 1]));
    assert_eq!(passed(HOT, "{type: json}", json!("[1]")), json!([1]));
    assert_eq!(passed(HOT, "{type: comma_delimited_list}", json!(["a,b", null])), json!(["a", "b", ""]));
}

#[test]
fn a_null_that_is_passed_gives_the_default_and_in_hot_an_empty_value() {
    assert_eq!(passed("", "{type: string, default: d}", Json::Null), json!("d"));
    assert_eq!(passed(HOT, "{type: string, default: d}", Json::Null), json!(""));
}

#[test]
fn a_condition_on_an_unknown_parameter_leaves_its_resource_tentative() {
    let template = "parameters: {on: {type: boolean}}\nconditions: {maybe: '${params.on}', same: maybe, never: {and: [same, false]}}\n\
                    resources: {a: {type: t::T, condition: maybe}, b: {type: t::T, condition: never}}";
    let blueprint = Stack::new(template).given("on", Value::Unknown).expand().unwrap();
    assert_eq!(blueprint.resources.values().map(|it| it.tentative).collect::<Vec<_>>(), [true]);
}
