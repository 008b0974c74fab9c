//! Feeds JSON to the builder. JSON is nearly YAML, but tabs, surrogate pairs and `1e3` differ.

use serde::de::IgnoredAny;
use sinter_model::Diagnostic;

use super::Style;
use super::builder::Builder;
use super::document::Position;

pub(super) fn is_json(text: &str) -> bool {
    text.trim_start().starts_with('{') && serde_json::from_str::<IgnoredAny>(text).is_ok()
}

/// `text` must have passed [`is_json`], so only its tokens are left to find.
pub(super) fn read(text: &str, builder: &mut Builder) -> Result<(), Diagnostic> {
    let mut at = Position::START;
    let mut rest = text;
    while let Some(first) = rest.bytes().next() {
        let length = match first {
            b'"' => string_length(rest),
            b'-' | b'0'..=b'9' | b'a'..=b'z' => {
                rest.bytes().position(|byte| b",]} \t\r\n".contains(&byte)).unwrap_or(rest.len())
            }
            _ => 1,
        };
        let (token, after) = rest.split_at(length);
        match first {
            b'{' | b'[' => builder.start(at, first == b'{', None)?,
            b'}' | b']' => builder.end()?,
            b'"' if token.contains('\\') => {
                let text: String = serde_json::from_str(token)
                    .map_err(|_| builder.error(at, "this string holds half of a surrogate pair"))?;
                builder.scalar(at, &text, Style::Text, None)?;
            }
            b'"' => builder.scalar(at, &token[1..length - 1], Style::Text, None)?,
            b'\n' => at = Position { line: at.line + 1, column: 0 },
            b',' | b':' | b' ' | b'\t' | b'\r' => {}
            _ => builder.scalar(at, token, Style::Json, None)?,
        }
        at.column += token.chars().count() as u32;
        rest = after;
    }
    Ok(())
}

/// The length of the string at the start of `text`, with its quotes.
pub(crate) fn string_length(text: &str) -> usize {
    let mut escaped = false;
    let closes = |byte: u8| {
        let closes = byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        closes
    };
    text.bytes().skip(1).position(closes).map_or(text.len(), |index| index + 2)
}
