//! `sinter.toml`, whole and as the keys of one provider's table.
#![no_main]

use std::path::Path;

libfuzzer_sys::fuzz_target!(|text: &str| {
    for text in [text, &format!("[providers.api]\nsource = \"builtin:rest\"\n{text}")] {
        if let Err(faults) = sinter_sandbox::Config::parse("sinter.toml", text, Path::new("/nowhere")) {
            sinter_fuzz::render(&faults);
        }
    }
});
