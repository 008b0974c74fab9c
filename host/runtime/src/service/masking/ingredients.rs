//! Finds the plain texts that a secret was made of, as when a local is encoded for a secret property.

use std::collections::HashSet;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use sinter_model::{Secrets, Value};

/// A shorter text is inside a secret by chance.
const SHORTEST: usize = 4;

/// Adds what the secrets decode to, and the texts in `sources` that went into one that is written nowhere.
///
/// One that is secret for holding another, as a URL is for its password, leaves the rest of its parts plain.
pub fn add(secrets: &mut Secrets, sources: &Value) {
    let decoded: Vec<_> = secrets.texts().flat_map(|text| decodings(text)).collect();
    secrets.extend(&Value::list(decoded.iter().map(|text| text.as_str().into())).into_secret());

    let written = sources.clone().into_secret().secrets();
    let whole: HashSet<_> = written.texts().collect();
    let is_plain = |text: &Arc<str>| secrets.found_in(text).all(|inner| inner.len() == text.len());
    let made: Vec<_> = secrets.texts().filter(|text| !whole.contains(text) && is_plain(text)).collect();
    let lengths = SHORTEST..=made.iter().map(|text| text.len()).max().unwrap_or(0);
    let pieces =
        written.texts().flat_map(|text| pieces(text)).filter(|it| lengths.contains(&it.trim().len()));
    let pieces = Value::list(pieces.map(Value::from)).into_secret().secrets();
    let used: HashSet<_> = made.into_iter().flat_map(|text| pieces.found_in(text)).collect();
    let used = Value::list(used.into_iter().map(Value::from));
    secrets.extend(&used.into_secret());
}

/// A text, and if it has expressions in it, what stands between their braces and quotes.
fn pieces(text: &str) -> impl Iterator<Item = &str> {
    let parts = text.contains("${").then(|| text.split("${").flat_map(|part| part.split(['}', '"'])));
    parts.into_iter().flatten().chain([text])
}

fn decodings(text: &str) -> impl Iterator<Item = String> {
    let base64 = BASE64_STANDARD.decode(text).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    let url = percent_decode_str(&text.replace('+', " ")).decode_utf8().ok().map(String::from);
    let is_text = |it: &String| !it.contains(|letter: char| letter.is_control() && !letter.is_whitespace());
    base64.into_iter().chain(url).filter(move |it| it != text && it.len() >= SHORTEST && is_text(it))
}
