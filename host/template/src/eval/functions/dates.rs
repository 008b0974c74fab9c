//! The functions of timestamps, which are text as RFC 3339 has it.

use chrono::{DateTime, FixedOffset, SecondsFormat, TimeDelta};
use num_traits::{ToPrimitive, Zero};
use sinter_model::Value;

use super::Row;
use crate::eval::call::{Call, Outcome};
use crate::ir::decimal::{self, Exact};

pub(super) const ROWS: &[Row] = &[
    ("formatdate", 2..=2, format),
    ("timeadd", 2..=2, |call, args| {
        let (time, text) = (timestamp(call, &args[0])?, call.string(&args[1])?);
        let delta = duration(&text)
            .ok_or_else(|| format!("{} is not a duration such as `1h30m`", call.quote(&text)))?;
        call.made(
            time.checked_add_signed(delta)
                .ok_or("the time is out of range")?
                .to_rfc3339_opts(SecondsFormat::Secs, true),
        )
    }),
    ("timecmp", 2..=2, |call, args| {
        Ok(Value::Number((timestamp(call, &args[0])?.cmp(&timestamp(call, &args[1])?) as i64).into()))
    }),
];

/// The sequences of `formatdate`, as `strftime` writes them.
const SEQUENCES: [(&str, &str); 24] = [
    ("YYYY", "%Y"),
    ("YY", "%y"),
    ("MMMM", "%B"),
    ("MMM", "%b"),
    ("MM", "%m"),
    ("M", "%-m"),
    ("DD", "%d"),
    ("D", "%-d"),
    ("EEEE", "%A"),
    ("EEE", "%a"),
    ("hh", "%H"),
    ("h", "%-H"),
    ("HH", "%I"),
    ("H", "%-I"),
    ("AA", "%p"),
    ("aa", "%P"),
    ("mm", "%M"),
    ("m", "%-M"),
    ("ss", "%S"),
    ("s", "%-S"),
    ("ZZZZZ", "%:z"),
    ("ZZZZ", "%z"),
    ("ZZZ", "%z"),
    ("Z", "%:z"),
];

/// In nanoseconds.
const UNITS: [(&str, i64); 8] = [
    ("ns", 1),
    ("us", 1_000),
    ("µs", 1_000),
    ("\u{3bc}s", 1_000),
    ("ms", 1_000_000),
    ("s", 1_000_000_000),
    ("m", 60_000_000_000),
    ("h", 3_600_000_000_000),
];

fn timestamp(call: &Call, value: &Value) -> Outcome<DateTime<FixedOffset>> {
    let text = call.string(value)?;
    let time = DateTime::parse_from_rfc3339(&text).ok();
    let time = time.filter(|it| !text.contains([' ', 't', 'z']) && it.timestamp_subsec_millis() < 1000);
    Ok(time
        .ok_or_else(|| format!("{} is not a timestamp such as `2030-01-31T12:00:00Z`", call.quote(&text)))?)
}

/// As Go writes one: a sign, and numbers with units.
fn duration(text: &str) -> Option<TimeDelta> {
    let is_digit = |letter: char| letter.is_ascii_digit() || letter == '.';
    let mut rest =
        Some(text.strip_prefix(['+', '-']).unwrap_or(text)).filter(|it| (1..=100).contains(&it.len()))?;
    let mut total = Exact::zero();
    if rest == "0" {
        return Some(TimeDelta::zero());
    }
    while !rest.is_empty() {
        let (amount, after) = rest.split_at(rest.find(|letter| !is_digit(letter))?);
        let (unit, after) = after.split_at(after.find(is_digit).unwrap_or(after.len()));
        total += decimal::parse(amount)?
            * Exact::from_integer(UNITS.iter().find(|known| known.0 == unit)?.1.into());
        rest = after;
    }
    Some(TimeDelta::nanoseconds(total.to_integer().to_i64()? * if text.starts_with('-') { -1 } else { 1 }))
}

fn format(call: &Call, args: &[Value]) -> Outcome {
    let (pattern, time) = (call.string(&args[0])?, timestamp(call, &args[1])?);
    call.spend(8 * pattern.len())?;
    let (mut rest, mut text, mut is_quoted) = (&*pattern, String::new(), false);
    while let Some(first) = rest.chars().next() {
        let mut length = first.len_utf8();
        match first {
            '\'' if rest.starts_with("''") => {
                text.push(first);
                length = 2;
            }
            '\'' => is_quoted = !is_quoted,
            _ if is_quoted || !first.is_ascii_alphabetic() => text.push(first),
            _ => {
                length = rest.find(|letter| letter != first).unwrap_or(rest.len());
                let written = &rest[..length];
                let known = SEQUENCES.iter().find(|known| known.0 == written);
                let (_, code) = known.ok_or_else(|| {
                    format!("{} is no part of a date; put text in `'`", call.quote(written))
                })?;
                match (written, time.offset().local_minus_utc()) {
                    ("Z", 0) => text.push('Z'),
                    ("ZZZ", 0) => text.push_str("UTC"),
                    _ => text.push_str(&time.format(code).to_string()),
                }
            }
        }
        rest = &rest[length..];
    }
    if is_quoted { Err("a `'` is never closed".into()) } else { call.made(text) }
}
