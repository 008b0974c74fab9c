//! What an unquoted scalar means: YAML 1.2's core schema, or YAML 1.1 as Heat reads it.

use std::sync::Arc;

use num_bigint::BigInt;
use sinter_model::number::MAX_DIGITS;
use sinter_model::{Number, Value};

use super::{Style, Yaml};

pub(super) fn is_null(text: &str) -> bool {
    matches!(text, "" | "~" | "null" | "Null" | "NULL")
}

pub(super) fn resolve(text: &Arc<str>, style: Style, yaml: Yaml) -> Result<Value, &'static str> {
    let old = yaml == Yaml::V1_1;
    let number = match (style, &**text) {
        (Style::Text, _) => None,
        (Style::Float, text) => {
            Some(text.parse().ok().and_then(Number::from_f64).ok_or("expected a number")?)
        }
        (_, text) if is_null(text) => return Ok(Value::Null),
        (_, "true" | "True" | "TRUE") => return Ok(Value::Bool(true)),
        (_, "false" | "False" | "FALSE") => return Ok(Value::Bool(false)),
        (_, "yes" | "Yes" | "YES" | "on" | "On" | "ON") if old => return Ok(Value::Bool(true)),
        (_, "no" | "No" | "NO" | "off" | "Off" | "OFF") if old => return Ok(Value::Bool(false)),
        (_, text) if !text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) => None,
        (_, text) if matches!(split_sign(text).1, ".inf" | ".Inf" | ".INF" | ".nan" | ".NaN" | ".NAN") => {
            return Err("infinity and NaN cannot be data; put quotes around this to make it text");
        }
        (Style::Json, text) if old => Number::from_decimal(text).map(Number::into_python),
        (_, text) if old => yaml_1_1(text)?,
        (_, text) => match text.split_at_checked(2) {
            Some(("0x", digits)) => integer("", digits, 16)?,
            Some(("0o", digits)) => integer("", digits, 8)?,
            _ => Number::from_decimal(text),
        },
    };
    Ok(number.map_or_else(|| Value::String(text.clone()), Value::Number))
}

fn split_sign(text: &str) -> (&str, &str) {
    text.split_at(usize::from(text.starts_with(['+', '-'])))
}

fn integer(sign: &str, digits: &str, radix: u32) -> Result<Option<Number>, &'static str> {
    if digits.is_empty() || !digits.chars().all(|digit| digit.is_digit(radix)) {
        return Ok(None);
    }
    if digits.len() > MAX_DIGITS {
        return Err("this number has too many digits; put quotes around it to make it text");
    }
    Ok(BigInt::parse_bytes(format!("{sign}{digits}").as_bytes(), radix).map(|whole| Number::from(&whole)))
}

fn yaml_1_1(text: &str) -> Result<Option<Number>, &'static str> {
    let (sign, written) = split_sign(text);
    if written.starts_with('_') || written.starts_with("._") {
        return Ok(None);
    }
    let body = written.replace('_', "");
    if let Some((_, rest)) = written.split_once(':') {
        let places = rest.split('.').next().unwrap_or_default();
        return Ok(base_sixty(sign, &body).filter(|_| !places.contains('_')));
    }
    if let Some((whole, rest)) = body.split_once('.') {
        // An exponent needs its sign, and a number that starts with its point has none.
        let exponent_fits =
            rest.split_once(['e', 'E']).is_none_or(|(_, power)| power.starts_with(['+', '-']));
        let fits = exponent_fits && (sign.is_empty() || !whole.is_empty());
        return Ok(Number::from_decimal(&format!("{sign}{body}")).filter(|_| fits).map(Number::into_python));
    }
    match written.get(..2) {
        Some("0x") => integer(sign, &body[2..], 16),
        Some("0b") => integer(sign, &body[2..], 2),
        _ if body.starts_with('0') => integer(sign, &body, 8),
        _ if body.bytes().all(|byte| byte.is_ascii_digit()) => {
            Ok(Number::from_decimal(&format!("{sign}{body}")))
        }
        _ => Ok(None),
    }
}

/// `1:30` is 90, and `1:30.5` is 90.5.
fn base_sixty(sign: &str, body: &str) -> Option<Number> {
    let (whole, fraction) = body.split_once('.').map_or((body, None), |(whole, part)| (whole, Some(part)));
    let all_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let mut places = whole.split(':');
    let first = places.next().filter(|first| fraction.is_some() || !first.starts_with('0'))?;
    if body.len() > MAX_DIGITS || !all_digits(first) || !fraction.is_none_or(all_digits) {
        return None;
    }
    let total = places.try_fold(first.parse::<BigInt>().ok()?, |total, place| {
        let place =
            place.parse::<u8>().ok().filter(|value| *value < 60 && place.len() <= 2 && all_digits(place));
        Some(total * 60 + place?)
    })?;
    let point = fraction.map(|fraction| format!(".{fraction}")).unwrap_or_default();
    Number::from_decimal(&format!("{sign}{total}{point}")).map(Number::into_python)
}
