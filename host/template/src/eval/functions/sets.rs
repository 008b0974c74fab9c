//! The functions of sets, and the conversions. A set is a sorted list without repeats.

use sinter_model::{Value, limits};

use super::collections::{distinct, identities};
use super::{MANY, Row};
use crate::eval::call::{Call, Outcome};
use crate::eval::conversion::number;
use crate::ir::{Semantics, spelling};

pub(super) const ROWS: &[Row] = &[
    ("setunion", 1..=MANY, |call, args| set(call, operands(call, args)?.concat())),
    ("setintersection", 1..=MANY, |call, args| narrow(call, args, true)),
    ("setsubtract", 2..=2, |call, args| narrow(call, args, false)),
    ("setproduct", 2..=MANY, product),
    ("tobool", 1..=1, |call, args| convert(call, args, |it| Ok(Value::Bool(call.boolean(it)?)))),
    ("tonumber", 1..=1, |call, args| convert(call, args, |it| Ok(number(&call.number(it)?)))),
    ("tostring", 1..=1, |call, args| convert(call, args, |it| Ok(Value::String(call.string(it)?)))),
    ("tolist", 1..=1, |call, args| convert(call, args, |it| Ok(Value::list(call.unify(call.items(it)?)?)))),
    ("toset", 1..=1, |call, args| convert(call, args, |it| set(call, call.unify(call.items(it)?)?))),
    ("tomap", 1..=1, |call, args| {
        convert(call, args, |it| {
            let (keys, values): (Vec<_>, Vec<_>) = call.sorted_entries(it)?.into_iter().unzip();
            Ok(Value::map(keys.into_iter().zip(call.unify(&values)?)))
        })
    }),
];

/// Null stays null.
fn convert(call: &Call, args: &[Value], conversion: impl Fn(&Value) -> Outcome) -> Outcome {
    if call.is_null(&args[0])? { Ok(Value::Null) } else { conversion(&args[0]) }
}

/// `items` have one type.
fn set(call: &Call, items: Vec<Value>) -> Outcome {
    let mut keyed = Vec::new();
    for item in distinct(call, items)? {
        let number = matches!(item, Value::Number(_)).then(|| call.number(&item)).transpose()?;
        keyed.push(((item == Value::Null, number, spelling::text(&item, Semantics::PLAIN)), item));
    }
    keyed.sort_unstable_by(|(left, _), (right, _)| left.cmp(right));
    Ok(Value::list(keyed.into_iter().map(|(_, item)| item)))
}

/// The lists, with one type for the items of all.
fn operands(call: &Call, args: &[Value]) -> Outcome<Vec<Vec<Value>>> {
    let lists = args.iter().map(|list| call.items(list)).collect::<Outcome<Vec<_>>>()?;
    let mut items = call.unify(&lists.concat())?.into_iter();
    Ok(lists.iter().map(|list| items.by_ref().take(list.len()).collect()).collect())
}

/// The items of the first list that each other one holds, or that none does.
fn narrow(call: &Call, args: &[Value], held: bool) -> Outcome {
    let mut lists = operands(call, args)?.into_iter();
    let mut kept = lists.next().unwrap_or_default();
    for other in lists {
        let other = identities(call, &other)?;
        for item in std::mem::take(&mut kept) {
            if other.contains(&call.exact_identity(&item)?) == held {
                kept.push(item);
            }
        }
    }
    set(call, kept)
}

fn product(call: &Call, args: &[Value]) -> Outcome {
    let mut rows = vec![Vec::new()];
    for list in args {
        let items = call.unify(call.items(list)?)?;
        call.spend(
            [items.len(), args.len(), limits::ITEM_WEIGHT]
                .into_iter()
                .fold(rows.len(), usize::saturating_mul),
        )?;
        rows = rows
            .iter()
            .flat_map(|row| items.iter().map(|item| [&row[..], std::slice::from_ref(item)].concat()))
            .collect();
    }
    Ok(Value::list(rows.into_iter().map(Value::list)))
}
