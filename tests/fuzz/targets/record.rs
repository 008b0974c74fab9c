//! A stored row: the length of its key, the key, then the value.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let row = bytes.split_first().and_then(|(length, rest)| rest.split_at_checked(usize::from(*length)));
    if let Some((key, value)) = row {
        drop(sinter_engine::Tree::load("stack", [(key.to_vec(), value.to_vec())], [0; 32]));
    }
});
