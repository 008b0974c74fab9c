//! An expression, wherever one can stand: in a loop, a local, a rule, a type and a text template.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    let expression = format!("${{{text}}}");
    let template = serde_json::json!({
        "parameters": {
            "p": {"type": "json", "default": {"a": [1, "b"]}, "constraints": [{"rule": expression}]},
            "s": {"type": "string", "hidden": true, "default": "12"},
            "t": {"type": format!("list({text})"), "default": [{"a": 1}]},
        },
        "locals": {"l": expression, "text": text.replace("${", "$${")},
        "resources": {
            "r": {"type": "test::Value"},
            "m": {"type": "test::Value", "for_each": ["a", "b"], "properties": {"value": expression}},
            "n": {"type": "test::Value", "for_each": expression, "condition": expression},
        },
        "outputs": {"it": {"value": expression}, "text": {"value": "${templatestring(locals.text, params.p)}"}},
    });
    sinter_fuzz::expand(&template.to_string(), &[]);
});
