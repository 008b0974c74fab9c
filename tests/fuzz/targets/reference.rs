//! A string with `${…}` in it.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    let template = serde_json::json!({
        "parameters": {"p": {"type": "json", "default": {"a": [1, "b"]}}},
        "resources": {"r": {"type": "test::Value"}},
        "outputs": {"it": {"value": [text, format!("${{{text}}}"), format!("${{r.{text}}}")]}},
    });
    sinter_fuzz::expand(&template.to_string(), &[]);
});
