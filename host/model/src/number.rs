//! Numbers that keep every digit.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use num_bigint::BigInt;
use serde::{Deserialize, Serialize};

/// The longest number that arithmetic is done on, since that takes quadratic time.
pub const MAX_DIGITS: usize = 4300;

/// A number, held as its JSON text.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Number(Arc<str>);

impl Number {
    /// Reads a number as JSON spells it.
    pub fn parse(text: &str) -> Option<Self> {
        text.parse::<serde_json::Number>().ok().map(|number| Self::from(&number))
    }

    /// Takes back, unchecked, what [`Number::as_str`] gave.
    pub fn verbatim(text: Arc<str>) -> Self {
        Self(text)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn as_i64(&self) -> Option<i64> {
        self.0.parse().ok()
    }

    pub fn to_json(&self) -> serde_json::Value {
        self.0.parse().map_or(serde_json::Value::Null, serde_json::Value::Number)
    }

    /// Reads a decimal number as people write it: also `+7`, `007`, `.5` and `1.`.
    pub fn from_decimal(text: &str) -> Option<Self> {
        let sign = if text.starts_with('-') { "-" } else { "" };
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let (mantissa, exponent) = unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
        let (whole, fraction) = mantissa.split_at(mantissa.find('.').unwrap_or(mantissa.len()));
        if (whole.is_empty() && fraction.len() < 2) || !whole.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let whole = Some(whole.trim_start_matches('0')).filter(|digits| !digits.is_empty()).unwrap_or("0");
        let fraction = if fraction == "." { ".0" } else { fraction };
        Self::parse(&format!("{sign}{whole}{fraction}{exponent}")).filter(|_| text.trim_end() == text)
    }

    /// Spells a finite float as Python does: `3.0`, `1e+16`, `1e-05`.
    pub fn from_f64(float: f64) -> Option<Self> {
        let text = format!("{float:?}");
        let text = match text.split_once('e') {
            Some((mantissa, exponent)) => format!("{mantissa}e{:+03}", exponent.parse::<i32>().ok()?),
            None => text,
        };
        float.is_finite().then(|| Self(text.into()))
    }

    /// The number as Heat would hold it: an integer whole, and any other as a float.
    pub fn into_python(self) -> Self {
        if self.is_integer() { self } else { Self::from_f64(self.as_f64()).unwrap_or(self) }
    }

    /// Whether it is written with no point and no exponent.
    pub fn is_integer(&self) -> bool {
        !self.0.contains(['.', 'e', 'E'])
    }

    pub fn as_f64(&self) -> f64 {
        self.0.parse().unwrap_or(f64::NAN)
    }

    /// The value, if it is whole, however it is written.
    pub fn as_whole(&self) -> Option<BigInt> {
        if self.is_integer() {
            return (self.0.len() <= MAX_DIGITS).then(|| self.0.parse().ok())?;
        }
        let float = self.as_f64();
        (float.fract() == 0.0).then(|| format!("{float:.0}").parse().ok())?
    }

    /// Compares values, not spellings.
    pub fn compare(&self, other: &Self) -> Ordering {
        match (self.as_whole(), other.as_whole()) {
            (Some(left), Some(right)) => left.cmp(&right),
            _ => self.as_f64().total_cmp(&other.as_f64()),
        }
    }
}

impl From<&serde_json::Number> for Number {
    fn from(number: &serde_json::Number) -> Self {
        Self(number.as_str().into())
    }
}

impl From<&BigInt> for Number {
    fn from(number: &BigInt) -> Self {
        Self(number.to_string().into())
    }
}

impl From<i64> for Number {
    fn from(number: i64) -> Self {
        Self(number.to_string().into())
    }
}

impl fmt::Display for Number {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}
