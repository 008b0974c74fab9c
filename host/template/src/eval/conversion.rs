//! Reads the operands of operators and functions, converted as HCL converts them: between text and
//! numbers or booleans, and in no other way.

use std::collections::BTreeMap;
use std::sync::Arc;

use num_bigint::BigInt;
use num_traits::ToPrimitive;
use sinter_model::number::MAX_DIGITS;
use sinter_model::{Map, Value, limits};

use super::call::{Call, Halt, Outcome};
use crate::ir::decimal::{self, Exact};
use crate::ir::spelling;

pub(super) fn expected(what: &str, found: &Value) -> Halt {
    format!("expected {what}, not {}", spelling::kind(found)).into()
}

pub(super) fn too_long() -> Halt {
    format!("the number has more digits than the limit of {MAX_DIGITS}").into()
}

impl Call<'_> {
    pub fn string(&self, value: &Value) -> Outcome<Arc<str>> {
        let text = match self.open(value)? {
            Value::String(text) => text.clone(),
            Value::Number(_) => decimal::spell(&self.number(value)?).as_str().into(),
            Value::Bool(flag) => flag.to_string().into(),
            other => return Err(expected("text", other)),
        };
        self.spend(text.len() / 4)?;
        Ok(text)
    }

    pub fn number(&self, value: &Value) -> Outcome<Exact> {
        let exact = match self.open(value)? {
            Value::Number(number) => decimal::parse(number.as_str()).ok_or_else(too_long)?,
            Value::String(text) => {
                decimal::parse(text).ok_or_else(|| format!("expected a number, not {}", self.quote(text)))?
            }
            other => return Err(expected("a number", other)),
        };
        self.afford(exact)
    }

    /// Arithmetic takes quadratic time.
    pub fn afford(&self, exact: Exact) -> Outcome<Exact> {
        let digits = decimal::size(&exact);
        if digits > MAX_DIGITS {
            return Err(too_long());
        }
        self.spend(digits + digits * digits / 16)?;
        Ok(exact)
    }

    pub fn whole(&self, value: &Value) -> Outcome<BigInt> {
        let exact = self.number(value)?;
        if !exact.is_integer() {
            let found = self.quote(decimal::spell(&exact).as_str());
            return Err(format!("expected a whole number, not {found}").into());
        }
        Ok(exact.to_integer())
    }

    pub fn integer(&self, value: &Value) -> Outcome<i64> {
        Ok(self.whole(value)?.to_i64().ok_or("the number is out of range")?)
    }

    /// An integer that is not negative.
    pub fn count(&self, value: &Value, role: &str) -> Outcome<usize> {
        Ok(self.integer(value)?.try_into().map_err(|_| format!("{role} must not be negative"))?)
    }

    pub fn boolean(&self, value: &Value) -> Outcome<bool> {
        match self.open(value)? {
            Value::Bool(flag) => Ok(*flag),
            Value::String(text) if matches!(&**text, "true" | "1") => Ok(true),
            Value::String(text) if matches!(&**text, "false" | "0") => Ok(false),
            other => Err(expected("true or false", other)),
        }
    }

    pub fn items<'v>(&self, value: &'v Value) -> Outcome<&'v [Value]> {
        match self.open(value)? {
            Value::List(_) => self.list(value, ""),
            other => Err(expected("a list", other)),
        }
    }

    pub fn strings(&self, value: &Value) -> Outcome<Vec<Arc<str>>> {
        self.items(value)?.iter().map(|item| self.string(item)).collect()
    }

    pub fn entries(&self, value: &Value) -> Outcome<Arc<Map>> {
        match self.open(value)? {
            Value::Map(_) => self.map(value, ""),
            other => Err(expected("a map", other)),
        }
    }

    /// HCL goes through a map in the order of its keys.
    pub fn sorted_entries(&self, value: &Value) -> Outcome<Vec<(Arc<str>, Value)>> {
        let mut entries: Vec<_> =
            self.entries(value)?.iter().map(|(key, it)| (key.clone(), it.clone())).collect();
        entries.sort_unstable_by(|(left, _), (right, _)| left.cmp(right));
        Ok(entries)
    }

    /// What two values share if `==` holds.
    pub fn exact_identity(&self, value: &Value) -> Outcome<String> {
        Ok(spelling::exact_identity(self.read(value)?))
    }

    pub fn is_null(&self, value: &Value) -> Outcome<bool> {
        Ok(matches!(self.open(value)?, Value::Null))
    }

    /// A list, each of whose items is paid for before the next is made.
    pub fn collect(&self, items: impl IntoIterator<Item = Outcome>) -> Outcome {
        let paid = items.into_iter().map(|item| self.spend(limits::ITEM_WEIGHT).and(item));
        Ok(Value::List(Arc::new(paid.collect::<Outcome<_>>()?)))
    }

    /// Text that has been built, no more than a few times as long as what was read for it.
    pub fn made(&self, text: impl AsRef<str>) -> Outcome {
        self.spend(text.as_ref().len())?;
        Ok(text.as_ref().into())
    }

    /// Gives values one type, as the items of an HCL list or set have: among text, numbers and
    /// booleans become text too.
    pub fn unify(&self, values: &[Value]) -> Outcome<Vec<Value>> {
        values.iter().try_for_each(|value| self.read(value).map(drop))?;
        let mut values: Vec<_> = values.iter().map(unmarked).collect();
        self.unify_in_place(values.iter_mut().collect())?;
        Ok(values)
    }

    fn unify_in_place(&self, mut values: Vec<&mut Value>) -> Outcome<()> {
        values.retain(|value| **value != Value::Null);
        if values.iter().any(|value| matches!(value, Value::String(_))) {
            for value in values.iter_mut().filter(|it| matches!(it, Value::Number(_) | Value::Bool(_))) {
                **value = Value::String(self.string(value)?);
            }
        }
        let mut kinds = values.iter().map(|value| spelling::kind(value));
        let Some(first) = kinds.next() else { return Ok(()) };
        if let Some(other) = kinds.find(|kind| *kind != first) {
            return Err(format!("the items must have one type, and there are {first} and {other}").into());
        }
        let (count, mut items, mut fields) = (values.len(), Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for value in values {
            match value {
                Value::List(own) => items.push(Arc::make_mut(own)),
                Value::Map(own) => Arc::make_mut(own)
                    .iter_mut()
                    .for_each(|(key, it)| fields.entry(key).or_default().push(it)),
                _ => {}
            }
        }
        // Lists of one length are tuples, with a type for each place.
        let length =
            items.first().map(|first| first.len()).filter(|first| items.iter().all(|it| it.len() == *first));
        let mut places: Vec<Vec<_>> = (0..length.unwrap_or(1)).map(|_| Vec::new()).collect();
        for (index, item) in items.into_iter().flat_map(|own| own.iter_mut().enumerate()) {
            places[length.map_or(0, |_| index)].push(item);
        }
        // Likewise maps with the same keys are objects.
        match fields.values().all(|field| field.len() == count) {
            true => places.extend(fields.into_values()),
            false => places.push(fields.into_values().flatten().collect()),
        }
        places.into_iter().try_for_each(|group| self.unify_in_place(group))
    }
}

/// The value with no secret mark at any depth. Only for what [`Call::read`] has read.
pub(super) fn unmarked(value: &Value) -> Value {
    match value.exposed() {
        Value::List(items) => Value::list(items.iter().map(unmarked)),
        Value::Map(entries) => Value::map(entries.iter().map(|(key, entry)| (key.clone(), unmarked(entry)))),
        scalar => scalar.clone(),
    }
}

pub(super) fn number(exact: &Exact) -> Value {
    Value::Number(decimal::spell(exact))
}

pub(super) fn size(count: usize) -> Value {
    Value::Number((count as i64).into())
}
