//! The value of `--state`, which must never be shown with its password.
#![no_main]

use sinter_store::Location;

const PASSWORD: &str = "correct-horse";

libfuzzer_sys::fuzz_target!(|text: &str| {
    drop(text.parse::<Location>());
    if !text.contains("horse") {
        let shown = format!("postgres://user:{PASSWORD}@{text}").parse::<Location>();
        let shown = shown.map_or_else(|error| error.to_string(), |location| location.to_string());
        assert!(!shown.contains(PASSWORD), "{shown}");
    }
});
