//! A whole template, in either dialect.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| sinter_fuzz::expand(text, &[]));
