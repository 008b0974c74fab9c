//! The JSON reader, which keeps positions, must agree with serde_json, which does not.
#![no_main]

use sinter_model::Value;
use sinter_template::parse_data;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let text = format!("{{\"it\": {text}}}");
    match (parse_data("data.json", &text), serde_json::from_str::<serde_json::Value>(&text)) {
        (Ok(ours), Ok(theirs)) => assert_eq!(ours, Value::from(&theirs)),
        (Err(fault), Ok(_)) => {
            assert!(fault.message.contains("duplicate") || fault.message.contains("limit"))
        }
        (_, Err(_)) => {}
    }
});
