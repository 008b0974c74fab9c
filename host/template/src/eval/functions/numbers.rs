//! The functions of numbers.

use num_bigint::{BigInt, Sign};
use num_traits::{Signed, ToPrimitive, Zero};
use sinter_model::Value;
use sinter_model::number::MAX_DIGITS;

use super::{MANY, Row};
use crate::eval::call::{Call, Outcome};
use crate::eval::conversion::{number, too_long};
use crate::ir::decimal::{self, Exact};

/// The most numbers that `range` gives, as in OpenTofu.
const LONGEST_RANGE: usize = 1024;

pub(super) const ROWS: &[Row] = &[
    ("abs", 1..=1, |call, args| Ok(number(&call.number(&args[0])?.abs()))),
    ("ceil", 1..=1, |call, args| Ok(number(&call.number(&args[0])?.ceil()))),
    ("floor", 1..=1, |call, args| Ok(number(&call.number(&args[0])?.floor()))),
    ("signum", 1..=1, |call, args| Ok(number(&call.whole(&args[0])?.signum().into()))),
    ("max", 1..=MANY, |call, args| reduce(call, args, Exact::max)),
    ("min", 1..=MANY, |call, args| reduce(call, args, Exact::min)),
    ("sum", 1..=1, |call, args| reduce(call, call.items(&args[0])?, |sum, next| sum + next)),
    ("log", 2..=2, |call, args| from_float(float(call, &args[0])?.ln() / float(call, &args[1])?.ln())),
    ("pow", 2..=2, pow),
    ("parseint", 2..=2, parse_integer),
    ("range", 1..=3, range),
];

fn reduce(call: &Call, values: &[Value], step: fn(Exact, Exact) -> Exact) -> Outcome {
    let (first, rest) = values.split_first().ok_or("the list is empty")?;
    let result = rest
        .iter()
        .try_fold(call.number(first)?, |so_far, next| call.afford(step(so_far, call.number(next)?)));
    Ok(number(&result?))
}

fn float(call: &Call, value: &Value) -> Outcome<f64> {
    Ok(call.number(value)?.to_f64().unwrap_or(f64::NAN))
}

fn from_float(float: f64) -> Outcome {
    Ok(number(&decimal::parse(&format!("{float:e}")).ok_or("the result is not a finite number")?))
}

fn pow(call: &Call, args: &[Value]) -> Outcome {
    let (base, exponent) = (call.number(&args[0])?, call.number(&args[1])?);
    match exponent.to_u32().filter(|_| base.is_integer() && exponent.is_integer()) {
        Some(exponent)
            if base.numer().bits().saturating_sub(1) * u64::from(exponent) > 4 * MAX_DIGITS as u64 =>
        {
            Err(too_long())
        }
        Some(exponent) => Ok(number(&call.afford(base.numer().pow(exponent).into())?)),
        None => from_float(float(call, &args[0])?.powf(float(call, &args[1])?)),
    }
}

fn parse_integer(call: &Call, args: &[Value]) -> Outcome {
    let (text, base) = (call.text(&args[0], "what is parsed")?, call.integer(&args[1])?);
    if !(2..=62).contains(&base) {
        return Err("the base must be from 2 to 62".into());
    } else if text.len() > MAX_DIGITS {
        return Err(too_long());
    }
    // Above 36, capitals are digits of their own.
    let digit = |letter: char| {
        Some(letter.to_digit(36)? as u8 + if base > 36 && letter.is_uppercase() { 26 } else { 0 })
    };
    let digits: Option<Vec<u8>> = text.strip_prefix(['+', '-']).unwrap_or(text).chars().map(digit).collect();
    let sign = if text.starts_with('-') { Sign::Minus } else { Sign::Plus };
    let whole =
        digits.filter(|it| !it.is_empty()).and_then(|it| BigInt::from_radix_be(sign, &it, base as u32));
    let whole = whole.ok_or_else(|| format!("{} is not an integer in that base", call.quote(text)))?;
    Ok(number(&call.afford(whole.into())?))
}

fn range(call: &Call, args: &[Value]) -> Outcome {
    let start = if args.len() == 1 { Exact::zero() } else { call.number(&args[0])? };
    let end = call.number(&args[usize::from(args.len() > 1)])?;
    let step = match args.get(2) {
        Some(step) => call.number(step)?,
        None => Exact::from_integer(if end < start { -1 } else { 1 }.into()),
    };
    if start == end {
        return Ok(Value::list([]));
    } else if step.is_zero() || ((&end - &start) / &step).is_negative() {
        return Err("the step must lead from the start toward the end".into());
    }
    let count = ((&end - &start) / &step).ceil().to_usize().filter(|count| *count <= LONGEST_RANGE);
    let count =
        count.ok_or_else(|| format!("the range has more numbers than the limit of {LONGEST_RANGE}"))?;
    let numbers = std::iter::successors(Some(start), |last| Some(last + &step)).take(count);
    call.collect(numbers.map(|exact| Ok(number(&call.afford(exact)?))))
}
