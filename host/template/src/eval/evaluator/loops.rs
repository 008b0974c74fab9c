//! `for`, splats and indexes, and the variables that loops bind.

use std::sync::Arc;

use indexmap::IndexMap;
use sinter_model::{Diagnostic, Value, limits};

use super::Evaluator;
use super::reference::{Absent, select};
use crate::eval::call::{Call, Halt, Outcome};
use crate::eval::conversion::{expected, size};
use crate::ir::{Expression, For, Form, Intrinsic, Step};

#[derive(Clone)]
pub(crate) enum Binding {
    Value(Value),
    /// A member of a `for_each`. One attribute of it may be known in a preview, while others are not.
    Resource(Arc<str>),
}

impl Evaluator<'_> {
    pub fn bind(&self, name: &Arc<str>, binding: Binding) {
        self.variables.borrow_mut().push((name.clone(), binding));
    }

    /// Drops the variables of a loop.
    pub fn unbind(&self, finished: &For) {
        let mut variables = self.variables.borrow_mut();
        let kept = variables.len() - 1 - usize::from(finished.key_variable.is_some());
        variables.truncate(kept);
    }

    pub fn bind_turn(&self, of: &For, key: Value, item: Binding) {
        of.key_variable.iter().for_each(|name| self.bind(name, Binding::Value(key.clone())));
        self.bind(&of.variable, item);
    }

    fn binding(&self, name: &str) -> Result<Binding, Diagnostic> {
        let variables = self.variables.borrow();
        let found = variables.iter().rfind(|(own, _)| &**own == name).map(|(_, binding)| binding.clone());
        found.ok_or_else(|| {
            Diagnostic::new(format!("unknown variable `{name}`"))
                .suggesting(name, variables.iter().map(|it| &*it.0))
        })
    }

    /// What the steps reach from `start`.
    pub(super) fn access(&self, start: &Expression, steps: &[Step]) -> Result<Value, Diagnostic> {
        let Form::Variable(name) = &start.form else { return self.follow(start, self.value(start)?, steps) };
        match self.binding(name).map_err(|fault| self.document.place(start.at, fault))? {
            Binding::Value(value) => self.follow(start, value, steps),
            Binding::Resource(name) => {
                let keys: Vec<_> =
                    steps.iter().map_while(Step::key).map(|key| self.value(key)).collect::<Result<_, _>>()?;
                let value = self.run(start.at, None, |call| self.member_of_stack(call, &name, &keys))?;
                self.follow(start, value, &steps[keys.len()..])
            }
        }
    }

    fn follow(&self, start: &Expression, mut value: Value, mut steps: &[Step]) -> Result<Value, Diagnostic> {
        while let Some((step, rest)) = steps.split_first() {
            (value, steps) = match step {
                Step::Key(key) => {
                    let keys = [self.value(key)?];
                    (
                        self.run(key.at, None, |call| {
                            select(call, &value, &keys, Absent::Error, &String::new)
                        })?,
                        rest,
                    )
                }
                Step::Splat { steps } => {
                    let (inner, rest) = rest.split_at((*steps).min(rest.len()));
                    (self.run(start.at, None, |call| self.splat(call, start, &value, inner))?, rest)
                }
            };
        }
        Ok(value)
    }

    /// Null has no items, and what is no list has one.
    fn splat(&self, call: &Call, start: &Expression, value: &Value, steps: &[Step]) -> Outcome {
        let _level = self.meter.descend()?;
        let items = match call.open(value)? {
            Value::Null => &[],
            Value::List(_) => call.items(value)?,
            _ => std::slice::from_ref(value),
        };
        call.collect(items.iter().map(|item| {
            self.meter.step(steps.len())?;
            Ok(self.follow(start, call.share_mark(item), steps)?)
        }))
    }

    pub(super) fn for_loop(&self, call: &Call, of: &For) -> Outcome {
        let (mut items, mut groups) = (Vec::new(), IndexMap::<Arc<str>, Vec<Value>>::new());
        for (key, item) in self.turns(call, &of.collection)? {
            call.spend(limits::ITEM_WEIGHT)?;
            self.bind_turn(of, key, item);
            let outcome = self.turn(call, of);
            self.unbind(of);
            match outcome? {
                None => {}
                Some((None, item)) => items.push(item),
                Some((Some(key), _)) if !of.groups && groups.contains_key(&key) => {
                    let fault = Diagnostic::new(format!("duplicate key {}", call.quote(&key)));
                    let fault = fault.with_hint("to group the values, put `...` after the value");
                    return Err(self.placed(of.key.as_ref().unwrap_or(&of.item), fault.into()));
                }
                Some((Some(key), item)) => groups.entry(key).or_default().push(item),
            }
        }
        let entry = |(key, mut items): (_, Vec<_>)| {
            (key, if of.groups { Value::list(items) } else { items.remove(0) })
        };
        Ok(if of.key.is_some() { Value::map(groups.into_iter().map(entry)) } else { Value::list(items) })
    }

    fn turn(&self, call: &Call, of: &For) -> Outcome<Option<(Option<Arc<str>>, Value)>> {
        if !of.filter.as_ref().map_or(Ok(true), |filter| self.truth(call, filter))? {
            return Ok(None);
        }
        let key = of.key.as_ref().map(|key| self.operand(key, |key| call.string(key))).transpose()?;
        Ok(Some((key, self.value(&of.item)?)))
    }

    fn turns(&self, call: &Call, collection: &Expression) -> Outcome<Vec<(Value, Binding)>> {
        if let Form::Intrinsic(Intrinsic::Attribute, keys) = &collection.form
            && let Some([name]) = keys.items()
            && let Some(members) = name.as_text().and_then(|name| self.blueprint.loops.get(name))
        {
            let mut members: Vec<_> = self.blueprint.members(members).ok_or(Halt::Unknown)?.collect();
            members.sort_unstable();
            self.meter.step(members.len())?;
            return Ok(members
                .into_iter()
                .map(|(key, name)| (key.into(), Binding::Resource(name.clone())))
                .collect());
        }
        self.operand(collection, |value| {
            // A variable can be used twice, so without this each loop could double a value for nothing.
            call.spend(value.weigh()? / 16)?;
            let turn =
                |key: Value, item: &Value| (call.share_mark(&key), Binding::Value(call.share_mark(item)));
            match call.open(value)? {
                Value::List(_) => Ok(call
                    .items(value)?
                    .iter()
                    .enumerate()
                    .map(|(index, item)| turn(size(index), item))
                    .collect()),
                Value::Map(_) => Ok(call
                    .sorted_entries(value)?
                    .into_iter()
                    .map(|(key, item)| turn(Value::String(key), &item))
                    .collect()),
                other => Err(expected("a list or a map", other)),
            }
        })
    }
}
