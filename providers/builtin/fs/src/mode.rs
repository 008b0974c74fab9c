//! The property `mode`.

use sinter_sdk::fs;
use sinter_sdk::prelude::*;

/// A file that holds a secret has this mode, unless it is given another.
pub const PRIVATE: u32 = 0o600;

/// A Heat template's number reaches the provider as decimal text, so `0o644` comes as `420`. Hence only what
/// cannot be such a number may go without its leading zero.
pub fn parse(text: Option<&str>) -> Result<Option<u32>> {
    let parse = |text: &str| match text.as_bytes() {
        [b'0', b'4'..=b'7', b'0'..=b'7', b'0'..=b'7'] | [b'6'..=b'7', b'0'..=b'7', b'0'..=b'7'] => {
            u32::from_str_radix(text, 8).ok()
        }
        _ => None,
    };
    let refusal = || {
        let message = r#"expected four octal digits in quotes, from "0400" to "0777", such as "0640""#;
        Failure::permanent(message).at("/mode")
    };
    text.map(|text| parse(text).ok_or_else(refusal)).transpose()
}

/// Reports the mode of `path` where one is wanted and it has another.
pub fn observe<R: Resource>(observed: Observed<R>, path: &str, wanted: Option<&str>) -> Result<Observed<R>> {
    let Some(wanted) = parse(wanted)? else { return Ok(observed) };
    let found = fs::mode(path)?;
    Ok(if found == wanted { observed } else { observed.found("mode", format!("{found:04o}")) })
}
