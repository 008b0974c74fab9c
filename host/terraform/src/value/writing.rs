//! Turns a provider's values into a template's.

use std::sync::Arc;

use sinter_model::Value;

use super::Data;
use crate::schema::{Field, Form, Type};

/// All of a value, with what is sensitive marked as secret.
pub fn attributes(of: &Type, data: &Data) -> Value {
    match data {
        Data::Null => Value::Null,
        Data::Unknown => Value::Unknown,
        Data::Bool(flag) => Value::Bool(*flag),
        Data::Number(decimal) => Value::Number(decimal.number().clone()),
        Data::String(text) => Value::String(text.clone()),
        Data::Typed(_, inner) => attributes(&Type::Dynamic, inner),
        Data::List(items) => Value::list(items.iter().map(|item| attributes(of.part("0"), item))),
        Data::Map(entries) => Value::map(
            entries
                .iter()
                .map(|(key, entry)| (key.clone(), marked(of.field(key), attributes(of.part(key), entry)))),
        ),
    }
}

fn marked(field: Option<&Field>, value: Value) -> Value {
    if field.is_some_and(|field| field.sensitive) && value != Value::Null {
        value.into_secret()
    } else {
        value
    }
}

/// Which fields of an object are written out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// Not those that are blank, or computed and deprecated, unless they must be.
    Brief,
    /// All that are not null.
    Full,
}

/// A field as a template would write it. `None` if a template would leave it out.
pub fn property(field: &Field, data: &Data, detail: Detail) -> Option<Value> {
    let is_block = matches!(field.form, Form::Block { .. });
    // The schema does not say which fields of a plain object are needed, and a port may well be 0.
    let is_needed = field.required || (!field.optional && matches!(data, Data::Number(_)));
    let is_idle = data.is_blank() || (field.computed && field.deprecated);
    if *data == Data::Null
        || !field.is_writable()
        || (is_idle && !is_needed && (detail == Detail::Brief || is_block))
    {
        return None;
    }
    let value = match (field.form, data.items()) {
        (Form::Block { most: 1, .. }, [only]) => written(field.of.part("0"), only, detail),
        _ => written(&field.of, data, detail),
    };
    Some(marked(Some(field), value))
}

fn written(of: &Type, data: &Data, detail: Detail) -> Value {
    match (of, data) {
        (Type::Object(fields), Data::Map(_)) => Value::map(
            fields
                .iter()
                .filter_map(|(name, it)| Some((name.clone(), property(it, data.get(name), detail)?))),
        ),
        (Type::List(item) | Type::Set(item), Data::List(items)) => {
            Value::list(items.iter().map(|it| written(item, it, detail)))
        }
        (Type::Map(item), Data::Map(entries)) => {
            Value::map(entries.iter().map(|(key, it)| (key.clone(), written(item, it, detail))))
        }
        _ => attributes(of, data),
    }
}

/// What was written as `old` and led to `before`, with just those parts rewritten in which `after` differs.
pub fn observed(of: &Type, old: &Value, before: &Data, after: &Data) -> Value {
    match (of, old, before, after) {
        _ if before.is_like(after) => old.clone(),
        (Type::List(item) | Type::Set(item), Value::Map(_), Data::List(was), Data::List(is))
            if was.len() == 1 && is.len() == 1 =>
        {
            observed(item, old, &was[0], &is[0])
        }
        (Type::List(item), Value::List(items), Data::List(was), Data::List(is))
            if was.len() == items.len() && is.len() == items.len() =>
        {
            Value::list(items.iter().zip(was).zip(is).map(|((old, was), is)| observed(item, old, was, is)))
        }
        (Type::Object(_) | Type::Map(_), Value::Map(entries), Data::Map(was), Data::Map(is)) => {
            let mut entries = entries.clone();
            let changed = was.keys().chain(is.keys().filter(|key| !was.contains_key(*key)));
            for key in changed.filter(|key| was.get(*key) != is.get(*key)) {
                let (was, is) = (before.get(key), after.get(key));
                let part = match (entries.get(key), of.field(key)) {
                    (Some(old), _) if *is != Data::Null => Some(observed(of.part(key), old, was, is)),
                    (_, Some(field)) if was.is_like(is) || (field.computed && !entries.contains_key(key)) => {
                        continue;
                    }
                    (_, Some(field)) => property(field, is, Detail::Brief),
                    (_, None) => (*is != Data::Null).then(|| written(of.part(key), is, Detail::Brief)),
                };
                match part {
                    Some(part) => {
                        Arc::make_mut(&mut entries).insert(key.clone(), marked(of.field(key), part))
                    }
                    None => Arc::make_mut(&mut entries).shift_remove(key),
                };
            }
            Value::Map(entries)
        }
        _ if matches!(old, Value::Secret(..)) => written(of, after, Detail::Brief).into_secret(),
        _ => written(of, after, Detail::Brief),
    }
}
