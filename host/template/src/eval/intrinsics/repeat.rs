//! `repeat`: a copy of a template for each choice of its placeholders' values.

use std::sync::Arc;

use sinter_model::{Map, Value, weight::Excess};

use super::call::mismatch;
use super::{Call, Outcome};
use crate::ir::spelling;

/// A placeholder, and the values that it takes in turn.
type Loop<'a> = (&'a str, Vec<Value>);

pub(super) fn repeat(call: &Call, argument: &Value) -> Outcome {
    let fields = call.map(argument, "the argument")?;
    let field = |name| fields.get(name).unwrap_or(&Value::Null);
    let permutes = !call.semantics.repeats_in_step || *field("permutations") != Value::Bool(false);
    let for_each = call.map(field("for_each"), "`for_each`")?;
    if for_each.is_empty() || for_each.contains_key("") {
        return Err("`for_each` needs a placeholder".into());
    }
    let values = |values| match call.open(values)? {
        Value::Map(_) if permutes && call.semantics.repeats_maps => {
            Ok(call.map(values, "a map")?.keys().cloned().map(Value::String).collect())
        }
        _ => call.list(values, "each entry of `for_each`").map(<[Value]>::to_vec),
    };
    let loops = for_each.iter().map(|(placeholder, list)| Ok((&**placeholder, values(list)?)));
    let loops: Vec<Loop> = loops.collect::<Outcome<_>>()?;

    let lengths = loops.iter().map(|(_, values)| values.len());
    let count = if permutes {
        lengths.fold(1, usize::saturating_mul)
    } else {
        let mut given =
            for_each.values().zip(lengths.clone()).filter(|(list, _)| *list.exposed() != Value::Null);
        let first = given.next().map(|(_, length)| length);
        if given.any(|(_, length)| Some(length) != first) {
            return Err("with `permutations: false`, the lists of `for_each` must be equally long".into());
        }
        lengths.min().unwrap_or_default()
    };

    let template = field("template");
    let least = template.weigh()?.saturating_mul(count);
    if least > sinter_model::limits::VALUE_WEIGHT {
        return Err(Excess::Size.into());
    }
    call.spend(least.saturating_add(count * loops.len()))?;
    let copies = (0..count).map(|turn| fill(call, template, &choice(&loops, turn, permutes)));
    Ok(Value::List(Arc::new(copies.collect::<Outcome<_>>()?)))
}

/// The last placeholder changes fastest.
fn choice<'a>(loops: &'a [Loop], mut turn: usize, permutes: bool) -> Vec<(&'a str, &'a Value)> {
    let mut chosen = Vec::with_capacity(loops.len());
    for (placeholder, values) in loops.iter().rev() {
        chosen.push((*placeholder, &values[turn % values.len()]));
        turn /= if permutes { values.len() } else { 1 };
    }
    chosen.reverse();
    chosen
}

fn fill(call: &Call, template: &Value, chosen: &[(&str, &Value)]) -> Outcome {
    Ok(match template {
        Value::String(text) => Value::String(fill_text(call, text, chosen)?),
        Value::Secret(inner, ingredients) => ingredients.seal(fill(call, inner, chosen)?),
        Value::List(items) => {
            Value::List(Arc::new(items.iter().map(|item| fill(call, item, chosen)).collect::<Outcome<_>>()?))
        }
        Value::Map(entries) => {
            let entry = |(key, value)| Ok((fill_text(call, key, chosen)?, fill(call, value, chosen)?));
            Value::Map(Arc::new(entries.iter().map(entry).collect::<Outcome<Map>>()?))
        }
        other => other.clone(),
    })
}

fn fill_text(call: &Call, text: &Arc<str>, chosen: &[(&str, &Value)]) -> Outcome<Arc<str>> {
    chosen.iter().try_fold(text.clone(), |text, (placeholder, value)| {
        let replacement = match call.open(value)? {
            Value::String(text) => text.clone(),
            scalar @ (Value::Number(_) | Value::Bool(_)) if !call.semantics.python => {
                spelling::text(scalar, call.semantics)
            }
            other => return Err(mismatch("an item of `for_each`", "text", other)),
        };
        call.spend_on_search(&text)?;
        let uses = text.matches(placeholder).count();
        call.spend(uses.saturating_mul(replacement.len()))?;
        Ok(if uses == 0 { text } else { text.replace(placeholder, &replacement).into() })
    })
}
