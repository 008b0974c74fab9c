//! Seeded properties of evaluation, over random expressions.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value as Json, json};
use sinter_model::Value;

use crate::stack::Stack;

fn config() -> ProptestConfig {
    ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// Any data with no function or reference in it.
fn data() -> impl Strategy<Value = Json> {
    let scalar = prop_oneof![
        Just(Json::Null),
        any::<bool>().prop_map(Json::from),
        any::<i64>().prop_map(Json::from),
        "[^$]{0,8}".prop_map(Json::from)
    ];
    scalar.prop_recursive(4, 24, 4, |inner| {
        let map = prop::collection::btree_map("[A-Q \"é]{0,3}", inner.clone(), 0..4);
        prop_oneof![prop::collection::vec(inner, 0..4).prop_map(Json::from), map.prop_map(Json::from_iter)]
    })
}

/// Well-typed calls that make text, some of it from the parameter `p`.
fn text() -> impl Strategy<Value = Json> {
    let leaf = prop_oneof!["[ab,]{0,4}".prop_map(Json::from), Just(json!({"get_param": "p"}))];
    leaf.prop_recursive(4, 24, 3, |text| {
        let literal = prop::collection::vec(text.clone(), 0..3).prop_map(Json::from);
        let list = prop_oneof![
            literal.clone(),
            text.clone().prop_map(|text| json!({"str_split": [",", text]})),
            (literal.clone(), literal.clone()).prop_map(|(a, b)| json!({"filter": [a, b]})),
            (literal.clone(), literal.clone()).prop_map(|(a, b)| json!({"list_concat_unique": [a, b]})),
            (literal, text.clone())
                .prop_map(|(list, text)| json!({"repeat": {"for_each": {"a": list}, "template": text}})),
        ];
        let map = (text.clone(), text.clone())
            .prop_map(|(a, b)| json!({"map_replace": [{"map_merge": [{"a": a}]}, {"values": {"b": b}}]}));
        prop_oneof![
            (text.clone(), list).prop_map(|(delimiter, list)| json!({"list_join": [delimiter, list]})),
            (text.clone(), map).prop_map(
                |(template, params)| json!({"str_replace": {"template": template, "params": params}})
            ),
            text.clone().prop_map(|text| json!({"digest": ["md5", text]})),
            text.prop_map(|text| json!({"make_url": {"path": text}})),
        ]
    })
}

/// Calls with any arguments at all.
fn nonsense() -> impl Strategy<Value = Json> {
    let names: Vec<_> = sinter_template::grammar::functions().collect();
    let keys =
        prop::sample::select(vec!["template", "params", "for_each", "keys", "values", "port", "query", "a"]);
    prop_oneof![data(), text()].prop_recursive(3, 16, 3, move |inner| {
        let argument = prop_oneof![
            inner.clone(),
            prop::collection::vec(inner.clone(), 0..4).prop_map(Json::from),
            prop::collection::vec((keys.clone(), inner), 0..4).prop_map(Json::from_iter),
        ];
        (prop::sample::select(names.clone()), argument).prop_map(|(name, argument)| json!({name: argument}))
    })
}

fn stack(expression: &Json, hot: bool, p: Value) -> Stack {
    let mut template =
        json!({"parameters": {"p": {"type": "string"}}, "outputs": {"it": {"value": expression}}});
    if hot {
        template["heat_template_version"] = json!("wallaby");
    }
    Stack::new(&template.to_string()).given("p", p)
}

fn secret(text: &str) -> Value {
    Value::from(text).into_secret()
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn data_evaluates_to_itself(data in data(), hot: bool) {
        prop_assert_eq!(stack(&data, hot, "".into()).it().revealed(), data);
    }

    #[test]
    fn escaped_text_evaluates_to_itself(text in "[$a{}.]{0,12}") {
        prop_assert_eq!(stack(&json!(text.replace("${", "$${")), false, "".into()).it().revealed(), json!(text));
    }

    #[test]
    fn to_join_what_was_split_gives_it_back(text in "[ab,]{0,12}", delimiter in "[a,]{1,2}", hot: bool) {
        let expression = json!({"list_join": [delimiter, {"str_split": [delimiter, text]}]});
        prop_assert_eq!(stack(&expression, hot, "".into()).it().revealed(), json!(text));
    }

    #[test]
    fn a_mark_changes_no_value(expression in text(), p in "[ab,]{0,4}", hot: bool) {
        let plain = stack(&expression, hot, p.as_str().into()).it();
        prop_assert_eq!(stack(&expression, hot, secret(&p)).it().revealed(), plain.revealed());
    }

    #[test]
    fn what_is_shown_does_not_depend_on_a_secret(expression in text(), one in "[ab,]{0,4}", other in "[ab,]{0,4}", hot: bool) {
        let shown = |p: &str| stack(&expression, hot, secret(p)).it().masked();
        prop_assert_eq!(shown(&one), shown(&other));
    }

    #[test]
    fn what_a_preview_knows_comes_true(expression in text(), p in "[ab,]{0,4}", hot: bool) {
        let foreseen = stack(&expression, hot, Value::Unknown).it();
        prop_assert!(foreseen == Value::Unknown || foreseen == stack(&expression, hot, p.as_str().into()).it());
    }

    #[test]
    fn wrong_calls_give_a_placed_error_without_the_secret(expression in nonsense(), hot: bool) {
        match stack(&expression, hot, secret("hunter2")).outputs() {
            Ok(outputs) => prop_assert!(!outputs.masked().to_string().contains("hunter2")),
            Err(faults) => prop_assert!(faults.iter().all(|it| it.line == 1) && !faults.render().contains("hunter2"), "{faults}"),
        }
    }
}
