//! Turns expressions into values.

mod calls;
mod condition;
mod loops;
mod operators;
mod reference;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use sinter_model::weight::Excess;
use sinter_model::{Diagnostic, Map, Value};

use super::call::{Call, Halt, Outcome};
use super::functions::join_texts;
use super::intrinsics;
use super::meter::Meter;
use crate::ir::{EACH, Expression, Form, Intrinsic, spelling};
use crate::syntax::{Document, Position};
use crate::{Blueprint, Scope};

pub(crate) use condition::decide_conditions;
pub(crate) use loops::Binding;
pub(crate) use reference::ID;

/// A local's value, and whether it has read a secret and an unknown.
type EvaluatedLocal = (Result<Value, Diagnostic>, bool, bool);

/// Evaluates the expressions of one resource, output or condition, within the limits of one value.
pub(crate) struct Evaluator<'a> {
    blueprint: &'a Blueprint,
    document: &'a Document,
    scope: &'a dyn Scope,
    meter: Rc<Meter>,
    /// Innermost last.
    variables: RefCell<Vec<(Arc<str>, Binding)>>,
    /// The locals that expansion has not evaluated.
    locals: RefCell<HashMap<usize, EvaluatedLocal>>,
    /// The named conditions that were asked for before they were decided.
    undecided: RefCell<Vec<usize>>,
}

impl<'a> Evaluator<'a> {
    pub fn new(blueprint: &'a Blueprint, document: &'a Document, scope: &'a dyn Scope) -> Self {
        let (meter, variables, locals, undecided) = Default::default();
        Self { blueprint, document, scope, meter, variables, locals, undecided }
    }

    /// `each` is what a member of a `for_each` has.
    pub fn for_member(self, each: Option<&Value>) -> Self {
        each.into_iter().for_each(|each| self.bind(&EACH.into(), Binding::Value(each.clone())));
        self
    }

    /// The work that it has done, in steps.
    pub fn cost(&self) -> usize {
        self.meter.used()
    }

    /// What it takes to keep a value that it has given.
    pub fn footprint(&self, value: &Value) -> usize {
        value.weight().min(self.meter.built())
    }

    /// A whole value, within the limits.
    pub fn bounded(&self, expression: &Expression) -> Result<Value, Diagnostic> {
        let value = self.value(expression)?;
        self.meter.weigh(&value).map_err(|excess| self.document.place(expression.at, excess.into()))?;
        Ok(value)
    }

    pub fn value(&self, expression: &Expression) -> Result<Value, Diagnostic> {
        Ok(self.item(expression)?.unwrap_or_default())
    }

    /// `None` from an `if` that has nothing for false, which drops the item from its list or map.
    fn item(&self, expression: &Expression) -> Result<Option<Value>, Diagnostic> {
        let place = |excess: Excess| self.document.place(expression.at, excess.into());
        let _level = self.meter.descend().map_err(place)?;
        // What is under no variable is evaluated once, so its text bounds the work.
        self.meter.step(usize::from(!self.variables.borrow().is_empty())).map_err(place)?;
        let value = match &expression.form {
            Form::Intrinsic(Intrinsic::If, argument) => match self.branch(argument)? {
                Branch::Taken(branch) => return self.item(branch),
                Branch::Omitted => return Ok(None),
                Branch::Unknown => Value::Unknown,
            },
            _ => self.compute(expression)?,
        };
        self.meter.note(false, matches!(value, Value::Unknown));
        Ok(Some(value))
    }

    fn compute(&self, expression: &Expression) -> Result<Value, Diagnostic> {
        let at = expression.at;
        match &expression.form {
            Form::Literal(value) => Ok(value.clone()),
            Form::List(items) => self.items(items).map(|items| Value::List(Arc::new(items))),
            Form::Map(entries) => self.map(entries),
            Form::Text(pieces) => {
                self.run(at, None, |call| intrinsics::concatenate(call, &self.items(pieces)?))
            }
            Form::Template(pieces) => self.run(at, None, |call| {
                let texts = pieces.iter().map(|piece| self.operand(piece, |value| call.string(value)));
                join_texts(call, &texts.collect::<Outcome<Vec<_>>>()?, "")
            }),
            Form::Intrinsic(function, argument) => self.call(at, *function, argument),
            Form::Variable(_) => self.access(expression, &[]),
            Form::Access(start, steps) => self.access(start, steps),
            Form::Local(index) => self.local(*index),
            Form::Not(operand) => self.run(at, None, |call| Ok(Value::Bool(!self.truth(call, operand)?))),
            Form::Binary(operator, operands) => self.binary(expression, *operator, operands),
            Form::Conditional(parts) => self.conditional(parts),
            Form::For(it) => self.run(at, None, |call| self.for_loop(call, it)),
            Form::Call(call) => self.function(at, call),
            Form::Invalid(_) if self.blueprint.flawed => Ok(Value::Unknown),
            Form::Invalid(fault) => Err((**fault).clone()),
        }
    }

    /// Each is evaluated once, however often it is used.
    fn local(&self, index: usize) -> Result<Value, Diagnostic> {
        if let Some(value) = &self.blueprint.locals[index] {
            return Ok(value.clone());
        } else if let Some((outcome, secret, unknown)) = self.locals.borrow().get(&index) {
            self.meter.note(*secret, *unknown);
            return outcome.clone();
        }
        let before = self.meter.tally();
        let outcome = self.bounded(&self.blueprint.template.locals[index].value);
        let after = self.meter.tally();
        self.locals.borrow_mut().insert(
            index,
            (outcome.clone(), after.secrets > before.secrets, after.unknowns > before.unknowns),
        );
        outcome
    }

    fn items(&self, items: &[Expression]) -> Result<Vec<Value>, Diagnostic> {
        let mut values = Vec::with_capacity(items.len());
        for item in items {
            values.extend(self.item(item)?);
        }
        Ok(values)
    }

    fn map(&self, entries: &[(Expression, Expression)]) -> Result<Value, Diagnostic> {
        let mut map = Map::with_capacity(entries.len());
        let mut secret = false;
        for (key, value) in entries {
            let name = self.value(key)?;
            secret |= matches!(name, Value::Secret(..));
            self.meter.note(secret, false);
            let text = match name.exposed() {
                Value::Unknown => return Ok(Value::Unknown),
                Value::Null | Value::List(_) | Value::Map(_) => {
                    let message = format!("a key must be text, not {}", spelling::kind(&name));
                    return Err(self.document.error(key.at, message));
                }
                scalar => spelling::text(scalar, self.blueprint.template.semantics),
            };
            if let Some(value) = self.item(value)?
                && map.insert(text, value).is_some()
                && !self.blueprint.template.semantics.python
            {
                return Err(self
                    .document
                    .error(key.at, format!("duplicate key {}", spelling::quoted(&name))));
            }
        }
        let map = Value::Map(Arc::new(map));
        Ok(if secret { map.into_secret() } else { map })
    }

    fn call(&self, at: Position, function: Intrinsic, argument: &Expression) -> Result<Value, Diagnostic> {
        if matches!(function, Intrinsic::Not | Intrinsic::And | Intrinsic::Or) {
            return Ok(self.logic(function, argument)?.map_or(Value::Unknown, Value::Bool));
        }
        let argument = self.value(argument)?;
        match function.computation() {
            Some(compute) => self.run(at, Some(function.name()), |call| compute(call, &argument)),
            None => self.run(at, None, |call| self.look_up(call, function, &argument)),
        }
    }

    /// An error that has no place yet gets this one, and names the `function` if there is one.
    fn run(
        &self,
        at: Position,
        function: Option<&str>,
        work: impl FnOnce(&Call) -> Outcome,
    ) -> Result<Value, Diagnostic> {
        Call::run(self.blueprint.template.semantics, &self.meter, work).map_err(|fault| match function {
            _ if fault.line > 0 => fault,
            Some(function) => self.document.place(at, fault).about(format_args!("`{function}`")),
            None => self.document.place(at, fault),
        })
    }

    /// A name that is not there. If expansion has reported faults, this is one of them.
    fn missing(&self, fault: impl FnOnce() -> Diagnostic) -> Halt {
        if self.blueprint.flawed { Halt::Unknown } else { fault().into() }
    }

    /// Which way an `if` goes.
    pub fn branch<'e>(&self, argument: &'e Expression) -> Result<Branch<'e>, Diagnostic> {
        let Some([condition, branches @ ..]) = argument.items() else { return Ok(Branch::Omitted) };
        Ok(match self.holds(condition)? {
            Some(holds) => branches.get(usize::from(!holds)).map_or(Branch::Omitted, Branch::Taken),
            None => Branch::Unknown,
        })
    }
}

pub(crate) enum Branch<'e> {
    Taken(&'e Expression),
    Omitted,
    Unknown,
}
