//! Exact arithmetic on numbers, which are held as decimal text.

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{One, Signed, Zero};
use sinter_model::Number;
use sinter_model::number::MAX_DIGITS;

pub(crate) type Exact = BigRational;

/// How many digits are kept of a fraction that never ends.
const KEPT_DIGITS: usize = 34;

/// `None` if the text is no number, or has more than [`MAX_DIGITS`] digits when written out.
pub(crate) fn parse(text: &str) -> Option<Exact> {
    if let Ok(small) = text.parse::<i64>() {
        return Some(Exact::from_integer(small.into()));
    }
    let number = Number::from_decimal(text).filter(|_| text.len() <= MAX_DIGITS)?;
    let (mantissa, exponent) = number.as_str().split_once(['e', 'E']).unwrap_or((number.as_str(), "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let exponent = i32::from(exponent.parse::<i16>().ok()?) - fraction.len() as i32;
    let digits: BigInt = format!("{whole}{fraction}").parse().ok()?;
    let exact = (exponent.unsigned_abs() as usize <= MAX_DIGITS).then(|| power_of_ten(exponent) * digits);
    exact.filter(|exact| size(exact) <= MAX_DIGITS)
}

/// About how many digits the longer of its two parts has.
pub(crate) fn size(exact: &Exact) -> usize {
    (exact.numer().bits().max(exact.denom().bits()) * 30_103 / 100_000) as usize
}

pub(crate) fn power_of_ten(exponent: i32) -> Exact {
    let power = BigInt::from(10).pow(exponent.unsigned_abs());
    if exponent < 0 { Exact::new_raw(BigInt::one(), power) } else { Exact::from_integer(power) }
}

/// With no exponent and no needless zero.
pub(crate) fn spell(exact: &Exact) -> Number {
    if exact.is_integer() {
        return exact.numer().into();
    }
    // A fraction that ends does so within as many places as its denominator has bits.
    let most = exact.denom().bits() as usize;
    let ends = (BigInt::from(10).pow(most as u32) % exact.denom()).is_zero();
    let places = if ends { most } else { KEPT_DIGITS + (-1 - magnitude(exact)).max(0) as usize };
    let sign = if exact.is_negative() { "-" } else { "" };
    let text = fixed(exact, places);
    Number::verbatim(format!("{sign}{}", text.trim_end_matches('0').trim_end_matches('.')).into())
}

/// One spelling for each value: its digits without zeros at either end, and a power of ten. It takes linear time.
pub(crate) fn normal(number: &Number) -> String {
    let (mantissa, exponent) = number.as_str().split_once(['e', 'E']).unwrap_or((number.as_str(), "0"));
    let Ok(exponent) = exponent.parse::<i32>() else { return number.to_string() };
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let (sign, all) = (if whole.starts_with('-') { "-" } else { "" }, [whole, fraction].concat());
    let all = all.trim_start_matches(['-', '0']);
    match all.trim_end_matches('0') {
        "" => "0".to_owned(),
        digits => {
            let zeros = (all.len() - digits.len()) as i64;
            format!("{sign}{digits}e{}", i64::from(exponent) + zeros - fraction.len() as i64)
        }
    }
}

/// The power of ten of the first digit.
pub(crate) fn magnitude(exact: &Exact) -> i32 {
    let length = |part: &BigInt| part.magnitude().to_string().len() as i32;
    let guess = length(exact.numer()) - length(exact.denom());
    guess - i32::from(!exact.is_zero() && exact.abs() < power_of_ten(guess))
}

/// The absolute value with this many places. A tie goes to the even digit.
pub(crate) fn fixed(exact: &Exact, places: usize) -> String {
    let scaled = exact.numer().abs() * BigInt::from(10).pow(places as u32);
    let (mut whole, twice_left) = (&scaled / exact.denom(), &scaled % exact.denom() * 2_u8);
    if twice_left > *exact.denom() || (twice_left == *exact.denom() && whole.bit(0)) {
        whole += 1;
    }
    let digits = whole.to_string();
    let mut digits = "0".repeat((places + 1).saturating_sub(digits.len())) + &digits;
    if places > 0 {
        digits.insert(digits.len() - places, '.');
    }
    digits
}
