//! Numbers with one spelling each, as Terraform prints them: no exponent, and no zero that says nothing.

use std::cmp::Ordering;

use sinter_model::Number;

const MAX_EXPONENT: i64 = 1000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decimal(Number);

impl Decimal {
    pub fn parse(text: &str) -> Option<Self> {
        let number = Number::from_decimal(text)?;
        let unsigned = number.as_str().trim_start_matches('-');
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let exponent = exponent.parse().ok().filter(|it| (-MAX_EXPONENT..=MAX_EXPONENT).contains(it))?;
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let zeros = "0".repeat(usize::try_from(i64::abs(exponent)).ok()?);
        let padded = format!("{zeros}{whole}{fraction}{zeros}");
        let point = (zeros.len() + whole.len()).checked_add_signed(isize::try_from(exponent).ok()?)?;
        let (whole, fraction) = padded.split_at(point);
        let unsigned = match (whole.trim_start_matches('0'), fraction.trim_end_matches('0')) {
            ("", "") => return Some(Self(0.into())),
            ("", fraction) => format!("0.{fraction}"),
            (whole, "") => whole.into(),
            (whole, fraction) => format!("{whole}.{fraction}"),
        };
        let sign = if text.starts_with('-') { "-" } else { "" };
        Some(Self(Number::verbatim(format!("{sign}{unsigned}").into())))
    }

    pub fn number(&self) -> &Number {
        &self.0
    }
}

impl Ord for Decimal {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.as_f64().total_cmp(&other.0.as_f64()).then_with(|| self.0.as_str().cmp(other.0.as_str()))
    }
}

impl PartialOrd for Decimal {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[cfg(test)]
mod tests {
    use super::Decimal;

    #[test]
    fn equal_numbers_are_spelled_alike() {
        let spelled = |text| Decimal::parse(text).map(|decimal| decimal.number().to_string());
        let big = "123456789012345678901234567890";
        for (text, plain) in [
            ("1.50", "1.5"),
            ("-0.0", "0"),
            ("1e3", "1000"),
            ("-12.5E-3", "-0.0125"),
            ("007", "7"),
            (big, big),
        ] {
            assert_eq!(spelled(text).as_deref(), Some(plain));
        }
        assert_eq!(["", "1e999999999", "inf", "0x10"].map(spelled), [None, None, None, None]);
    }
}
