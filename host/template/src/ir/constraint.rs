//! The constraints on a parameter's value.

use std::collections::HashSet;
use std::sync::Arc;

use num_bigint::{BigInt, Sign};
use sinter_model::{Number, Value};

use super::{Matcher, Pattern, Semantics, spelling};

pub(crate) type Format = fn(&str) -> bool;

pub(crate) struct Constraint {
    pub rule: Rule,
    /// Finishes the sentence "the value must…".
    pub demand: String,
    pub description: Option<Arc<str>>,
}

pub(crate) enum Rule {
    Length(Bounds),
    Range(Bounds),
    Modulo {
        step: BigInt,
        offset: BigInt,
    },
    /// The identities of the values.
    Allowed(HashSet<String>),
    Pattern(Box<Pattern>),
    Format(Format),
}

pub(crate) struct Bounds(pub Option<Number>, pub Option<Number>);

impl Constraint {
    /// Finds the faults that only compiling shows, whether or not there is a value to check.
    pub fn prepare(&self, matcher: Matcher) -> Result<(), String> {
        let Rule::Pattern(pattern) = &self.rule else { return Ok(()) };
        matcher.prepare(pattern).map_err(|error| format!("invalid `allowed_pattern`: {error}"))
    }

    /// `value` has the parameter's type. Its unknown parts pass.
    pub fn check(&self, value: &Value, semantics: Semantics, matcher: Matcher) -> Result<(), String> {
        let culprit = match (&self.rule, value.exposed()) {
            (Rule::Pattern(pattern), Value::String(text)) => {
                let too_costly =
                    || format!("must {}, and to check that passes the limit of work", self.demand);
                (!matcher.matches(pattern, text).ok_or_else(too_costly)?).then_some(value)
            }
            _ => self.rule.culprit(value, semantics),
        };
        let Some(culprit) = culprit else { return Ok(()) };
        let found = match (&self.rule, value) {
            (_, Value::Secret(..)) => String::new(),
            (Rule::Length(_), Value::List(_) | Value::Map(_)) => String::new(),
            _ => format!(", unlike {}", spelling::quoted(culprit)),
        };
        let description =
            self.description.as_ref().map(|text| format!(": {}", text.trim())).unwrap_or_default();
        Err(format!("must {}{found}{description}", self.demand))
    }
}

impl Bounds {
    pub fn describe(&self, lead: &str) -> String {
        match self {
            Self(Some(min), Some(max)) => format!("from {min} to {max}"),
            Self(Some(min), None) => format!("{lead}at least {min}"),
            Self(None, max) => max.iter().map(|max| format!("{lead}at most {max}")).collect(),
        }
    }

    fn hold(&self, number: &Number) -> bool {
        self.0.iter().all(|min| number.compare(min).is_ge())
            && self.1.iter().all(|max| number.compare(max).is_le())
    }
}

impl Rule {
    /// The value or item that breaks the rule.
    fn culprit<'v>(&self, value: &'v Value, semantics: Semantics) -> Option<&'v Value> {
        let length = |length: usize| Number::from(length as i64);
        let holds = match (self, value.exposed()) {
            (_, Value::Unknown) => true,
            (Self::Length(bounds), Value::String(text)) => bounds.hold(&length(text.chars().count())),
            (Self::Length(bounds), Value::List(items)) => bounds.hold(&length(items.len())),
            (Self::Length(bounds), Value::Map(entries)) => bounds.hold(&length(entries.len())),
            (_, Value::List(items)) => return items.iter().find_map(|item| self.culprit(item, semantics)),
            (Self::Range(bounds), Value::Number(number)) => bounds.hold(number),
            (Self::Modulo { step, offset }, Value::Number(number)) => {
                number.as_whole().is_some_and(|whole| ((whole - offset) % step).sign() == Sign::NoSign)
            }
            (Self::Allowed(allowed), plain) => allowed.contains(&spelling::identity(plain, semantics)),
            (Self::Format(format), plain) => format(&spelling::text(plain, semantics)),
            _ => false,
        };
        (!holds).then_some(value)
    }
}
