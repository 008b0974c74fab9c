//! Measures values. They share their parts, so a small one in memory can be vast when written out.

use crate::{Diagnostic, DiagnosticKind, Value, limits};

impl Value {
    /// The weight as [`limits::VALUE_WEIGHT`] counts it, or which limit the value passes. It takes
    /// no longer to refuse a vast value than to weigh one at the limit.
    pub fn weigh(&self) -> Result<usize, Excess> {
        let mut weight = 0;
        add(self, 0, &mut weight)?;
        Ok(weight)
    }
}

/// The limit that a value, or the work on one, passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Excess {
    Size,
    Depth,
    Steps,
    Recursion,
}

impl From<Excess> for Diagnostic {
    fn from(excess: Excess) -> Self {
        match excess {
            Excess::Size => {
                let limit = limits::VALUE_WEIGHT / limits::MIB;
                Self::new(format!("the value expands past the size limit of {limit} MiB"))
                    .of_kind(DiagnosticKind::TooLarge)
            }
            Excess::Steps => Self::new(format!(
                "the value takes more steps than the limit of {}",
                limits::EVALUATION_STEPS
            ))
            .of_kind(DiagnosticKind::TooLarge),
            Excess::Recursion => {
                let limit = limits::EVALUATION_DEPTH;
                Self::new(format!("evaluation nests deeper than the limit of {limit} levels"))
                    .of_kind(DiagnosticKind::TooLarge)
            }
            Excess::Depth => {
                Self::new(format!("the value nests deeper than the limit of {} levels", limits::DATA_DEPTH))
            }
        }
    }
}

fn add(value: &Value, depth: usize, weight: &mut usize) -> Result<(), Excess> {
    if depth > limits::DATA_DEPTH {
        return Err(Excess::Depth);
    }
    *weight += limits::ITEM_WEIGHT;
    match value {
        Value::String(text) => *weight += text.len(),
        Value::Number(number) => *weight += number.as_str().len(),
        Value::Secret(inner, _) => add(inner, depth, weight)?,
        Value::List(items) => items.iter().try_for_each(|item| add(item, depth + 1, weight))?,
        Value::Map(entries) => entries.iter().try_for_each(|(key, entry)| {
            *weight += key.len();
            add(entry, depth + 1, weight)
        })?,
        Value::Null | Value::Bool(_) | Value::Unknown => {}
    }
    if *weight > limits::VALUE_WEIGHT { Err(Excess::Size) } else { Ok(()) }
}
