//! What a program sends: a resource, and its outputs.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut blueprint = sinter_template::Blueprint::open();
    blueprint.register("r", r#"{"type": "test::Value"}"#).expect("a valid resource");
    for result in [blueprint.register("new", text), blueprint.set_outputs(text)] {
        result.unwrap_or_else(|faults| sinter_fuzz::render(&faults));
    }
    sinter_fuzz::evaluate(&blueprint);
});
