//! Measures values. They share their parts, so a small one in memory can be vast when written out.

use crate::{Diagnostic, Value, limits};

impl Value {
    /// The weight as [`limits::VALUE_WEIGHT`] counts it, or which limit the value passes. It takes
    /// no longer to refuse a vast value than to weigh one at the limit.
    pub fn weigh(&self) -> Result<usize, String> {
        let mut weight = 0;
        add(self, 0, &mut weight)?;
        Ok(weight)
    }
}

impl Diagnostic {
    /// Whether a value has passed [`limits::VALUE_WEIGHT`]. Unlike other faults of evaluation, that is
    /// costly to find, and rejects a request even in an output.
    pub fn is_about_size(&self) -> bool {
        self.message.ends_with(&too_heavy())
    }
}

pub fn too_heavy() -> String {
    format!("the value expands past the size limit of {} MiB", limits::VALUE_WEIGHT / limits::MIB)
}

fn add(value: &Value, depth: usize, weight: &mut usize) -> Result<(), String> {
    if depth > limits::DATA_DEPTH {
        return Err(format!("the value nests deeper than the limit of {} levels", limits::DATA_DEPTH));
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
    if *weight > limits::VALUE_WEIGHT { Err(too_heavy()) } else { Ok(()) }
}
