//! A provider's schema on the first line, then properties to check against it.
#![no_main]

use sinter_model::Value;
use sinter_sandbox::Schema;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (schema, properties) = text.split_once('\n').unwrap_or((text, "{}"));
    let Ok(schema) = Schema::parse(schema) else { return };
    drop(schema.flagged_throughout("x-replace"));
    schema.fields().iter().for_each(|field| drop(field.types()));
    if let Ok(properties) = serde_json::from_str::<serde_json::Value>(properties) {
        let properties = Value::from(&properties);
        drop(schema.check(properties.clone(), true));
        drop(schema.check(properties.into_secret(), false));
    }
});
