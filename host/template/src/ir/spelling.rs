//! Values as text. Python's spellings show through where a template asks for them.

use std::fmt::Write;
use std::sync::Arc;

use sinter_model::{MASK, Number, Value};

use super::{Semantics, decimal};

/// How much of a value an error shows.
const QUOTED_CHARACTERS: usize = 60;

/// What kind of value this is, for an error.
pub(crate) fn kind(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "text",
        Value::List(_) => "a list",
        Value::Map(_) => "a map",
        Value::Secret(inner, _) => kind(inner),
        Value::Unknown => "a value that is known only later",
    }
}

/// A value for an error: short, and with no part of a secret.
pub(crate) fn quoted(value: &Value) -> String {
    let text = match value {
        Value::Secret(..) => return MASK.to_owned(),
        Value::List(_) | Value::Map(_) | Value::Unknown => return kind(value).to_owned(),
        Value::String(text) => text.clone(),
        scalar => text(scalar, Semantics::PLAIN),
    };
    match text.char_indices().nth(QUOTED_CHARACTERS) {
        Some((end, _)) => format!("`{}…`", &text[..end]),
        None => format!("`{text}`"),
    }
}

/// Any value as text, with secrets in the clear: Python's `str`, or JSON.
pub(crate) fn text(value: &Value, semantics: Semantics) -> Arc<str> {
    match value.exposed() {
        Value::String(text) => text.clone(),
        other => spell(other, if semantics.python { Notation::Python } else { Notation::Json }),
    }
}

/// JSON with sorted keys and a space after each separator, with secrets in the clear.
pub(crate) fn json(value: &Value, semantics: Semantics) -> Arc<str> {
    spell(value, if semantics.python { Notation::AsciiJson } else { Notation::Json })
}

#[derive(Clone, Copy, PartialEq)]
enum Notation {
    Json,
    AsciiJson,
    Python,
}

fn spell(value: &Value, notation: Notation) -> Arc<str> {
    let mut text = String::new();
    write_value(&mut text, value, notation);
    text.into()
}

fn write_value(out: &mut String, value: &Value, notation: Notation) {
    let python = notation == Notation::Python;
    match value {
        Value::Null | Value::Unknown => out.push_str(if python { "None" } else { "null" }),
        Value::Bool(flag) if python => out.push_str(if *flag { "True" } else { "False" }),
        Value::Bool(flag) => _ = write!(out, "{flag}"),
        Value::Number(number) if notation == Notation::Json => out.push_str(number.as_str()),
        Value::Number(number) => out.push_str(number.clone().into_python().as_str()),
        Value::String(text) => write_string(out, text, notation),
        Value::Secret(inner, _) => write_value(out, inner, notation),
        Value::List(items) => {
            out.push('[');
            for (index, item) in items.iter().enumerate() {
                out.push_str(if index == 0 { "" } else { ", " });
                write_value(out, item, notation);
            }
            out.push(']');
        }
        Value::Map(entries) => {
            let mut entries: Vec<_> = entries.iter().collect();
            if !python {
                entries.sort_by_key(|(key, _)| *key);
            }
            out.push('{');
            for (index, (key, entry)) in entries.into_iter().enumerate() {
                out.push_str(if index == 0 { "" } else { ", " });
                write_string(out, key, notation);
                out.push_str(": ");
                write_value(out, entry, notation);
            }
            out.push('}');
        }
    }
}

fn write_string(out: &mut String, text: &str, notation: Notation) {
    let single = notation == Notation::Python && (!text.contains('\'') || text.contains('"'));
    let quote = if single { '\'' } else { '"' };
    out.push(quote);
    for character in text.chars() {
        match (character, notation) {
            _ if character == quote || character == '\\' => out.extend(['\\', character]),
            ('\n', _) => out.push_str("\\n"),
            ('\r', _) => out.push_str("\\r"),
            ('\t', _) => out.push_str("\\t"),
            (_, Notation::Python) if character.is_control() => _ = write!(out, "\\x{:02x}", character as u32),
            ('\u{8}', _) => out.push_str("\\b"),
            ('\u{c}', _) => out.push_str("\\f"),
            (..' ', _) | ('\u{7f}'.., Notation::AsciiJson) => {
                character.encode_utf16(&mut [0; 2]).iter().for_each(|unit| _ = write!(out, "\\u{unit:04x}"));
            }
            _ => out.push(character),
        }
    }
    out.push(quote);
}

/// Text that two values share exactly if they are equal, with fractions as floats. In Python, `true` equals `1`.
pub(crate) fn identity(value: &Value, semantics: Semantics) -> String {
    identity_by(value, semantics, |number| match number.as_whole() {
        Some(whole) => whole.to_string(),
        None if number.is_integer() => number.to_string(),
        None => number.clone().into_python().to_string(),
    })
}

/// As [`identity`], with every digit of a fraction.
pub(crate) fn exact_identity(value: &Value) -> String {
    identity_by(value, Semantics::PLAIN, decimal::normal)
}

fn identity_by(value: &Value, semantics: Semantics, spell_number: fn(&Number) -> String) -> String {
    let of = |part| identity_by(part, semantics, spell_number);
    match value.exposed() {
        Value::Bool(flag) if semantics.python => u8::from(*flag).to_string(),
        Value::Number(number) => spell_number(number),
        Value::List(items) => format!("[{}]", items.iter().map(of).collect::<Vec<_>>().join(",")),
        Value::Map(entries) => {
            let mut entries: Vec<_> =
                entries.iter().map(|(key, entry)| format!("{key:?}:{}", of(entry))).collect();
            entries.sort();
            format!("{{{}}}", entries.join(","))
        }
        scalar => spell(scalar, Notation::Json).to_string(),
    }
}
