//! Brings a value into the form that its schema describes: defaults, secret marks and Heat's conversions.

use std::cell::Cell;
use std::sync::Arc;

use sinter_model::{Map, Number, Value};

use super::view::View;

/// Defaults are completed in turn, so those of a schema that refers to itself would never end.
const MAX_NESTED_DEFAULTS: usize = 3;

#[derive(Clone, Copy)]
pub struct Completion<'a> {
    /// With this, defaults are filled in. It holds the weight that they may still add, until they pass it.
    pub defaults: Option<&'a Cell<Option<usize>>>,
    pub coerce: bool,
}

impl Completion<'_> {
    /// `None` if the value is complete as it is, which spares copying it.
    pub fn apply(self, view: &View, value: &Value, within_defaults: usize) -> Option<Value> {
        if view.is_silent() {
            return None;
        }
        let changed = match value {
            Value::Secret(inner, ingredients) => {
                // A mark of the schema's own would hide the ingredients.
                let whole = self.apply(view, inner, within_defaults)?;
                return Some(ingredients.seal(whole.exposed().clone()));
            }
            Value::Unknown => return None,
            Value::Map(entries) => {
                self.map(view, entries, within_defaults).map(|entries| Value::Map(Arc::new(entries)))
            }
            Value::List(items) => {
                let mut changed: Option<Vec<Value>> = None;
                for (index, item) in items.iter().enumerate() {
                    if let Some(item) = self.apply(&view.item(index), item, within_defaults) {
                        changed.get_or_insert_with(|| items.to_vec())[index] = item;
                    }
                }
                changed.map(Value::list)
            }
            scalar if self.coerce => convert(scalar, &view.types()),
            _ => None,
        };
        if *value != Value::Null && view.flag("x-secret") {
            return Some(changed.unwrap_or_else(|| value.clone()).into_secret());
        }
        changed
    }

    fn map(self, view: &View, entries: &Map, within_defaults: usize) -> Option<Map> {
        let mut changed: Option<Map> = None;
        for (key, item) in entries {
            let property = view.property(key);
            if self.coerce && *item == Value::Null && means_absent(&property) {
                changed.get_or_insert_with(|| entries.clone()).shift_remove(key);
            } else if let Some(item) = self.apply(&property, item, within_defaults) {
                changed.get_or_insert_with(|| entries.clone()).insert(key.clone(), item);
            }
        }
        let Some(room) = self.defaults.filter(|_| within_defaults < MAX_NESTED_DEFAULTS) else {
            return changed;
        };
        for key in view.keys().into_iter().take_while(|_| room.get().is_some()) {
            if changed.as_ref().unwrap_or(entries).contains_key(key) {
                continue;
            }
            let property = view.property(key);
            if let Some(default) =
                property.keyword("default").filter(|default| !default.is_null()).map(Value::from)
            {
                room.update(|left| left?.checked_sub(default.weigh().ok()?));
                let default = self.apply(&property, &default, within_defaults + 1).unwrap_or(default);
                changed.get_or_insert_with(|| entries.clone()).insert(key.into(), default);
            }
        }
        changed
    }
}

/// To Heat, a null property is one that was left out.
fn means_absent(property: &View) -> bool {
    let types = property.types();
    !types.is_empty() && !types.contains(&"null")
}

fn convert(scalar: &Value, types: &[&str]) -> Option<Value> {
    let wants = |name| types.contains(&name);
    let is_whole = |number: &Number| !number.as_str().contains(['.', 'e', 'E']);
    match scalar {
        Value::String(_) if wants("string") => None,
        Value::String(text) => {
            let flag = text.to_ascii_lowercase().parse().ok().filter(|_| wants("boolean"));
            let number =
                parse_number(text).filter(|number| wants("number") || (wants("integer") && is_whole(number)));
            flag.map(Value::Bool).or(number.map(Value::Number))
        }
        Value::Number(_) if wants("number") => None,
        Value::Number(number) if wants("integer") && number.as_str().contains(['e', 'E']) => None,
        Value::Number(number) if wants("integer") => {
            Number::parse(number.as_str().split_once('.')?.0).map(Value::Number)
        }
        Value::Number(number) if wants("string") && is_whole(number) => Some(number.as_str().into()),
        Value::Bool(flag) if wants("string") && !wants("boolean") => {
            Some(if *flag { "True" } else { "False" }.into())
        }
        _ => None,
    }
}

/// As Python reads one, which allows spaces, a plus and leading zeros.
fn parse_number(text: &str) -> Option<Number> {
    let text = text.trim();
    Number::parse(text)
        .or_else(|| text.parse::<i64>().ok().map(Number::from))
        .or_else(|| Number::parse(&format!("{:?}", text.parse::<f64>().ok()?)))
}
