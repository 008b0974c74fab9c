//! The functions of lists and maps. Those that only move items about leave each its own mark, and
//! let it be unknown.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use sinter_model::{Diagnostic, Map, Value};
use unicode_segmentation::UnicodeSegmentation;

use super::{MANY, Row};
use crate::eval::call::{Call, Outcome};
use crate::eval::conversion::{expected, size};

pub(super) const ROWS: &[Row] = &[
    ("alltrue", 1..=1, |call, args| Ok(Value::Bool(!truths(call, &args[0])?.contains(&false)))),
    ("anytrue", 1..=1, |call, args| Ok(Value::Bool(truths(call, &args[0])?.contains(&true)))),
    ("chunklist", 2..=2, |call, args| {
        let (items, length) = (call.unify(call.items(&args[0])?)?, call.count(&args[1], "the size")?);
        let chunks = items.chunks(if length == 0 { usize::MAX } else { length });
        Ok(Value::list(chunks.map(|chunk| Value::list(chunk.to_vec()))))
    }),
    ("coalesce", 1..=MANY, |call, args| {
        let first = call.unify(args)?.into_iter().find(|it| *it != Value::Null && *it != "".into());
        Ok(first.ok_or("every argument is null or empty")?)
    }),
    ("coalescelist", 1..=MANY, coalesce_lists),
    ("compact", 1..=1, compact),
    ("concat", 1..=MANY, |call, args| {
        Ok(Value::list(args.iter().map(|list| call.items(list)).collect::<Outcome<Vec<_>>>()?.concat()))
    }),
    ("contains", 2..=2, |call, args| Ok(Value::Bool(position(call, args)?.is_some()))),
    ("index", 2..=2, |call, args| Ok(size(position(call, args)?.ok_or("the list does not hold the value")?))),
    ("distinct", 1..=1, |call, args| Ok(Value::list(distinct(call, call.unify(call.items(&args[0])?)?)?))),
    ("element", 2..=2, |call, args| {
        let (items, index) = (call.items(&args[0])?, call.integer(&args[1])?);
        Ok(items[index.checked_rem_euclid(items.len() as i64).ok_or("the list is empty")? as usize].clone())
    }),
    ("flatten", 1..=1, |call, args| {
        let mut flat = Vec::new();
        flatten(call, &args[0], &mut flat).map(|()| Value::list(flat))
    }),
    ("keys", 1..=1, |call, args| {
        Ok(Value::list(call.sorted_entries(&args[0])?.into_iter().map(|(key, _)| Value::String(key))))
    }),
    ("values", 1..=1, |call, args| {
        Ok(Value::list(call.sorted_entries(&args[0])?.into_iter().map(|(_, value)| value)))
    }),
    ("length", 1..=1, |call, args| match call.open(&args[0])? {
        Value::List(items) => Ok(size(items.len())),
        Value::Map(entries) => Ok(size(entries.len())),
        Value::String(text) => call.spend(text.len()).map(|()| size(text.graphemes(true).count())),
        other => Err(expected("text, a list or a map", other)),
    }),
    ("lookup", 2..=3, look_up),
    ("matchkeys", 3..=3, match_keys),
    ("merge", 0..=MANY, merge),
    ("one", 1..=1, |call, args| match call.items(&args[0])? {
        [] => Ok(Value::Null),
        [only] => Ok(only.clone()),
        _ => Err("the list has more than one item".into()),
    }),
    ("reverse", 1..=1, |call, args| Ok(Value::list(call.items(&args[0])?.iter().rev().cloned()))),
    ("slice", 3..=3, |call, args| {
        let (items, range) =
            (call.items(&args[0])?, call.count(&args[1], "the start")?..call.count(&args[2], "the end")?);
        Ok(Value::list(
            items.get(range).ok_or("the start and the end must be in order, and within the list")?.to_vec(),
        ))
    }),
    ("sort", 1..=1, |call, args| {
        let mut texts = call.strings(&args[0])?;
        texts.sort_unstable();
        Ok(Value::list(texts.into_iter().map(Value::String)))
    }),
    ("transpose", 1..=1, transpose),
    ("zipmap", 2..=2, |call, args| match (call.strings(&args[0])?, call.items(&args[1])?) {
        (keys, values) if keys.len() == values.len() => Ok(Value::map(keys.into_iter().zip(values.to_vec()))),
        _ => Err("there must be as many keys as values".into()),
    }),
];

/// Null counts as false.
fn truths(call: &Call, list: &Value) -> Outcome<Vec<bool>> {
    call.items(list)?.iter().map(|item| Ok(!call.is_null(item)? && call.boolean(item)?)).collect()
}

fn coalesce_lists(call: &Call, args: &[Value]) -> Outcome {
    for list in args {
        if !call.is_null(list)? && !call.items(list)?.is_empty() {
            return Ok(list.clone());
        }
    }
    Err("every list is empty".into())
}

fn compact(call: &Call, args: &[Value]) -> Outcome {
    let mut kept = Vec::new();
    for item in call.items(&args[0])? {
        if !call.is_null(item)? {
            kept.extend(Some(call.string(item)?).filter(|text| !text.is_empty()).map(Value::String));
        }
    }
    Ok(Value::list(kept))
}

fn position(call: &Call, args: &[Value]) -> Outcome<Option<usize>> {
    let (items, wanted) = (call.items(&args[0])?, call.exact_identity(&args[1])?);
    for (index, item) in items.iter().enumerate() {
        if call.exact_identity(item)? == wanted {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

pub(super) fn identities(call: &Call, items: &[Value]) -> Outcome<HashSet<String>> {
    items.iter().map(|item| call.exact_identity(item)).collect()
}

pub(super) fn distinct(call: &Call, items: Vec<Value>) -> Outcome<Vec<Value>> {
    let (mut seen, mut kept) = (HashSet::new(), Vec::new());
    for item in items {
        if seen.insert(call.exact_identity(&item)?) {
            kept.push(item);
        }
    }
    Ok(kept)
}

fn flatten(call: &Call, list: &Value, flat: &mut Vec<Value>) -> Outcome<()> {
    for item in call.items(list)? {
        match item.exposed() {
            Value::List(_) | Value::Unknown => flatten(call, item, flat)?,
            _ => flat.push(item.clone()),
        }
    }
    Ok(())
}

fn look_up(call: &Call, args: &[Value]) -> Outcome {
    let Value::Map(entries) = call.open(&args[0])? else { return Err(expected("a map", &args[0])) };
    let key = call.string(&args[1])?;
    entries.get(&key).or(args.get(2)).cloned().ok_or_else(|| {
        let fault = Diagnostic::new(format!("the map has no key {}", call.quote(&key)));
        call.suggest_key(fault, &key, &args[0]).into()
    })
}

fn match_keys(call: &Call, args: &[Value]) -> Outcome {
    let (values, keys) = (call.unify(call.items(&args[0])?)?, call.items(&args[1])?);
    if values.len() != keys.len() {
        return Err("there must be as many keys as values".into());
    }
    let all = call.unify(&[keys, call.items(&args[2])?].concat())?;
    let (keys, wanted) = all.split_at(keys.len());
    let (wanted, mut kept) = (identities(call, wanted)?, Vec::new());
    for (key, value) in keys.iter().zip(values) {
        if wanted.contains(&call.exact_identity(key)?) {
            kept.push(value);
        }
    }
    Ok(Value::list(kept))
}

fn merge(call: &Call, args: &[Value]) -> Outcome {
    let mut merged = Map::new();
    for map in args {
        if !call.is_null(map)? {
            merged.extend(Map::clone(&*call.entries(map)?));
        }
    }
    Ok(Value::Map(Arc::new(merged)))
}

fn transpose(call: &Call, args: &[Value]) -> Outcome {
    let mut transposed = BTreeMap::<_, Vec<_>>::new();
    for (key, list) in call.sorted_entries(&args[0])? {
        for item in call.strings(&list)? {
            transposed.entry(item).or_default().push(Value::String(key.clone()));
        }
    }
    Ok(Value::map(transposed.into_iter().map(|(key, keys)| (key, Value::list(keys)))))
}
