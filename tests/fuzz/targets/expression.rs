//! An expression, wherever one can stand. Each place has a template, so that a fault in one hides no other.
#![no_main]

use serde_json::json;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let expression = format!("${{{text}}}");
    let looped = |key: &str| json!({"type": "test::Value", "for_each": ["a", "b"], key: expression});
    let places = [
        ("outputs", json!({"value": expression})),
        ("outputs", json!({"value": "${templatestring(locals.text, params.p)}"})),
        ("locals", json!(expression)),
        ("resources", json!({"type": "test::Value", "for_each": ["a"], "properties": {"value": expression}})),
        ("resources", looped("condition")),
        ("data", looped("for_each")),
        ("parameters", json!({"type": "json", "default": [1], "constraints": [{"rule": expression}]})),
        ("parameters", json!({"type": format!("list({text})"), "default": [{"a": 1}]})),
    ];
    for (section, it) in places {
        let mut template = json!({
            "parameters": {
                "p": {"type": "json", "default": {"a": [1, "b"]}},
                "s": {"type": "string", "hidden": true, "default": "12"},
            },
            "locals": {"text": text.replace("${", "$${")},
            "resources": {"r": {"type": "test::Value"}, "m": {"type": "test::Value", "for_each": ["a", "b"]}},
        });
        template[section]["it"] = it;
        sinter_fuzz::expand(&template.to_string(), &[]);
    }
});
