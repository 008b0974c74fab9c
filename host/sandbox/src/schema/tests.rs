use serde_json::json;

use super::*;

fn schema() -> Schema {
    let json = json!({
        "type": "object",
        "additionalProperties": false,
        "required": ["name"],
        "properties": {
            "name": {"type": "string", "minLength": 1, "x-replace": true},
            "size": {"type": "integer", "minimum": 1, "maximum": 100, "default": 10},
            "public": {"type": "boolean"},
            "tier": {"enum": ["gold", "silver"]},
            "password": {"type": "string", "minLength": 8, "x-secret": true},
            "labels": {"type": "object", "additionalProperties": {"type": "string"}},
            "disks": {"type": "array", "maxItems": 2, "items": {"$ref": "#/$defs/disk"}, "x-unordered": true},
            "boot": {"anyOf": [{"$ref": "#/$defs/disk"}, {"type": "null"}]},
        },
        "$defs": {"disk": {
            "type": "object",
            "additionalProperties": false,
            "properties": {
                "kind": {"type": "string", "default": "ssd", "x-replace": true},
                "key": {"type": "string", "x-secret": true},
            },
        }},
    });
    Schema::parse(&json.to_string()).unwrap()
}

fn messages(value: Value) -> Vec<String> {
    let mut messages: Vec<_> =
        schema().check(value, false).unwrap_err().into_iter().map(|error| error.message).collect();
    messages.sort();
    messages
}

#[test]
fn defaults_and_secret_marks_reach_through_references() {
    let value = Value::from(&json!({"name": "a", "disks": [{"key": "k"}], "boot": {}}));
    let expected = json!({"name": "a", "disks": [{"key": "(secret)", "kind": "ssd"}], "boot": {"kind": "ssd"}, "size": 10});
    assert_eq!(schema().check(value, false).unwrap().masked(), expected);
}

#[test]
fn every_fault_is_named_with_the_nearest_spelling() {
    assert_eq!(
        messages(Value::from(&json!({"nmae": "a", "size": "3", "tier": "gould", "boot": {"kin": "x"}}))),
        [
            "the property `size` must be an integer, not a string",
            "the property `tier` must be one of \"gold\", \"silver\", not \"gould\"; did you mean `gold`?",
            "the required property `name` is missing",
            "unknown property `boot.kin`; did you mean `kind`?",
            "unknown property `nmae`; did you mean `name`?",
        ]
    );
}

#[test]
fn a_type_with_no_properties_names_the_one_that_it_was_given() {
    let closed = Schema::parse(r#"{"type": "object", "additionalProperties": false}"#).unwrap();
    let errors = closed.check(Value::map([("extra", Value::Unknown)]), false).unwrap_err();
    assert_eq!(
        errors,
        [PropertyError {
            pointer: "/extra".into(),
            in_key: true,
            secret: false,
            message: "unknown property `extra`".into()
        }]
    );
}

#[test]
fn a_secret_property_remembers_the_secrets_that_it_was_joined_from() {
    let schema = Schema::parse(r#"{"properties": {"url": {"x-secret": true}}}"#).unwrap();
    let url = sinter_model::Ingredients::new(vec!["hunter2".into()]).seal("db://me:hunter2@host".into());
    let checked = schema.check(Value::map([("url", url)]), false).unwrap();
    assert!(checked.secrets().contains("the password hunter2"));
}

#[test]
fn a_fault_is_secret_if_its_value_is_or_was_meant_to_be() {
    let schema = json!({"additionalProperties": false, "properties": {
        "secret_name": {"type": "string"},
        "password": {"type": "string", "x-secret": true},
    }});
    let schema = Schema::parse(&schema.to_string()).unwrap();
    let is_secret = |json| schema.check(Value::from(&json), false).unwrap_err()[0].secret;
    assert!(is_secret(json!({"password": 1})) && is_secret(json!({"pasword": "a"})));
    assert!(!is_secret(json!({"secret_name": 1})));
}

#[test]
fn no_fault_shows_a_part_of_a_secret() {
    let secret = |json| Value::from(&json).into_secret();
    let found = messages(Value::map([
        ("name", secret(json!(["hunter2"]))),
        ("password", "hunter2".into()),
        ("size", secret(json!(7654321))),
        ("tier", secret(json!("hunter2"))),
        ("labels", secret(json!({"hunter2": 1}))),
        ("boot", secret(json!({"hunter2": 1}))),
    ]));
    assert_eq!(found.len(), 6, "{found:?}");
    assert!(
        found.iter().all(|message| !message.contains("hunter") && !message.contains("7654")),
        "{found:?}"
    );
}

#[test]
fn unknown_parts_pass_and_hide_no_other_fault() {
    let boot = Value::map([("kind", Value::Unknown)]);
    let value = |size| {
        Value::map([
            ("name", Value::Unknown),
            ("tier", Value::Unknown),
            ("boot", boot.clone()),
            ("size", size),
        ])
    };
    assert!(schema().check(value(Value::Unknown), false).is_ok());
    assert_eq!(messages(value(Value::Bool(true))), ["the property `size` must be an integer, not a boolean"]);
}

#[test]
fn scalars_are_converted_as_heat_converts_them() {
    let value = Value::from(
        &json!({"name": 7, "size": " 03", "public": "TRUE", "labels": {"a": true}, "disks": null}),
    );
    let expected = json!({"name": "7", "size": 3, "public": true, "labels": {"a": "True"}});
    assert_eq!(schema().check(value, true).unwrap().masked(), expected);
}

#[test]
fn annotations_are_found_at_depth() {
    assert_eq!(schema().flagged("x-replace"), ["/name", "/boot/kind"]);
    assert_eq!(schema().flagged("x-unordered"), ["/disks"]);
}

#[test]
fn a_schema_that_refers_to_itself_is_walked_to_an_end() {
    let endless = json!({"allOf": [{"$ref": "#/$defs/a"}], "$defs": {"a": {"default": {}, "x-replace": true,
        "properties": {"left": {"$ref": "#/$defs/a"}, "right": {"$ref": "#/$defs/a"}}}}});
    let endless = Schema::parse(&endless.to_string()).unwrap();
    assert!(endless.flagged("x-replace").contains(&"/left/right".to_owned()));
    assert!(endless.check(Value::empty_map(), false).is_ok());
}

#[test]
fn a_reference_to_another_document_is_refused_and_not_fetched() {
    assert!(Schema::parse(r#"{"$ref": "https://schemas.invalid/a.json"}"#).unwrap().verify().is_err());
    assert!(Schema::parse(r#"{"type": "text"}"#).unwrap().verify().is_err());
}

fn arbitrary(random: &mut fastrand::Rng, depth: usize) -> Json {
    let keys = ["name", "size", "public", "tier", "password", "labels", "disks", "boot", "kind", "key"];
    let scalars = json!([null, true, 0, 1, 100, 101, 1.5, "", "gold", "long enough"]);
    match random.usize(..if depth == 0 { 2 } else { 4 }) {
        0 | 1 => scalars[random.usize(..10)].clone(),
        2 => (0..random.usize(..4)).map(|_| arbitrary(random, depth - 1)).collect(),
        _ => (0..random.usize(..2))
            .map(|_| (keys[random.usize(..keys.len())], arbitrary(random, depth - 1)))
            .collect(),
    }
}

#[test]
fn the_quick_path_agrees_with_the_validator() {
    let (schema, mut random, mut accepted) = (schema(), fastrand::Rng::with_seed(1), 0);
    for _ in 0..20_000 {
        let mut data = arbitrary(&mut random, 3);
        if let (Some(entries), true) = (data.as_object_mut(), random.bool()) {
            entries.insert("name".into(), "a".into());
        }
        let quick = plain::surely_valid(schema.json(), schema.json(), &Value::from(&data), 0);
        assert_eq!(quick, schema.validator().unwrap().as_ref().unwrap().is_valid(&data), "{data}");
        accepted += usize::from(quick);
    }
    assert!(accepted > 1000);
}

/// `count` definitions, each of which `wrap` makes from a reference to the next.
fn chain(count: usize, wrap: impl Fn(Json) -> Json) -> Json {
    let link = |index: usize| json!({"$ref": format!("#/$defs/{index}")});
    let links = (0..count).map(|index| (index.to_string(), wrap(link(index + 1))));
    let end = (count.to_string(), json!({"type": "integer"}));
    json!({"$ref": "#/$defs/0", "$defs": links.chain([end]).collect::<serde_json::Map<_, _>>()})
}

fn nested(levels: usize, core: Json, wrap: impl Fn(Json) -> Json) -> Json {
    (0..levels).fold(core, |inner, _| wrap(inner))
}

fn complaint(schema: &Json, value: &Json) -> String {
    let checked = Schema::parse(&schema.to_string()).and_then(|schema| {
        schema.verify()?;
        schema.check(value.into(), false).map_err(|errors| errors[0].message.clone())
    });
    checked.unwrap_err()
}

#[test]
fn a_schema_that_would_hang_or_crash_the_host_is_refused() {
    let twice = |it: Json| json!({"anyOf": [it, it]});
    let within = |it| json!({"properties": {"a": it}});
    let many_defaults: serde_json::Map<_, _> =
        (0..300).map(|key| (key.to_string(), json!({"$ref": "#", "default": {}}))).collect();
    for (schema, words) in [
        (chain(60, twice), "too many times over"),
        (twice(within(json!({"$ref": "#"}))), "too many times over"),
        (chain(60, |it| json!({"allOf": [it], "unevaluatedProperties": false})), "too many times over"),
        (chain(4000, |it| it), "more than 320 deep"),
        (json!({"$ref": "#"}), "more than 320 deep"),
        (chain(200, |it| nested(120, it, |it| json!({"not": it}))), "more than 320 deep"),
        (chain(5000, within), "more than 4096 references"),
        (json!({"$ref": "#a", "$defs": {"a": {"$anchor": "a"}}}), "with a JSON Pointer"),
        (json!({"$ref": "#/$defs/a", "$defs": {"a": {"$id": "a"}}}), "only at its top"),
        (json!({"properties": many_defaults}), "defaults are too large"),
    ] {
        let said = complaint(&schema, &nested(90, json!(1), |it| json!({"a": it})));
        assert!(said.contains(words), "{said}");
    }
}

#[test]
fn a_schema_just_within_the_limits_is_applied() {
    let recursive =
        json!({"anyOf": [{"type": "string"}, {"type": "object", "additionalProperties": {"$ref": "#"}}]});
    let deep = |core| nested(100, core, |it| json!({"a": it}));
    assert!(
        Schema::parse(&recursive.to_string()).unwrap().check((&deep(json!("text"))).into(), false).is_ok()
    );
    for (schema, value) in [
        (recursive, deep(json!(1))),
        (chain(315, |it| it), json!({})),
        (chain(155, |it| json!({"oneOf": [it]})), json!({})),
        (chain(4000, |it| json!({"properties": {"a": it}, "type": "object"})), deep(json!(1))),
    ] {
        let said = complaint(&schema, &value);
        assert!(!said.contains("cannot be used"), "{said}");
    }
}
