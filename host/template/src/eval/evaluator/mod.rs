//! Turns expressions into values.

mod condition;
mod reference;

use std::cell::RefCell;
use std::sync::Arc;

use sinter_model::{Diagnostic, Map, Value};

use super::call::{Budget, Call, Halt, Outcome};
use super::intrinsics;
use crate::ir::{Expression, Form, Intrinsic, spelling};
use crate::syntax::{Document, Position};
use crate::{Blueprint, Scope};

pub(crate) use condition::decide_conditions;

/// Evaluates the expressions of one resource, output or condition, within one budget.
pub(crate) struct Evaluator<'a> {
    blueprint: &'a Blueprint,
    document: &'a Document,
    scope: &'a dyn Scope,
    budget: Budget,
    /// The named conditions that were asked for before they were decided.
    undecided: RefCell<Vec<usize>>,
}

impl<'a> Evaluator<'a> {
    pub fn new(blueprint: &'a Blueprint, document: &'a Document, scope: &'a dyn Scope) -> Self {
        Self { blueprint, document, scope, budget: Budget::default(), undecided: RefCell::default() }
    }

    /// A whole value, within the limits.
    pub fn bounded(&self, expression: &Expression) -> Result<Value, Diagnostic> {
        let value = self.value(expression)?;
        value.weigh().map_err(|excess| self.document.place(expression.at, excess.into()))?;
        Ok(value)
    }

    pub fn value(&self, expression: &Expression) -> Result<Value, Diagnostic> {
        Ok(self.item(expression)?.unwrap_or_default())
    }

    /// `None` from an `if` that has nothing for false, which drops the item from its list or map.
    fn item(&self, expression: &Expression) -> Result<Option<Value>, Diagnostic> {
        let at = expression.at;
        Ok(Some(match &expression.form {
            Form::Literal(value) => value.clone(),
            Form::List(items) => Value::List(Arc::new(self.items(items)?)),
            Form::Map(entries) => self.map(entries)?,
            Form::Text(pieces) => {
                let pieces = self.items(pieces)?;
                self.run(at, None, |call| intrinsics::concatenate(call, &pieces))?
            }
            Form::Intrinsic(Intrinsic::If, argument) => {
                return match self.branch(argument)? {
                    Branch::Taken(branch) => self.item(branch),
                    Branch::Omitted => Ok(None),
                    Branch::Unknown => Ok(Some(Value::Unknown)),
                };
            }
            Form::Intrinsic(function, argument) => self.call(at, *function, argument)?,
            Form::Invalid(_) if self.blueprint.flawed => Value::Unknown,
            Form::Invalid(fault) => return Err((**fault).clone()),
        }))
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
            Some(compute) => self.run(at, Some(function), |call| compute(call, &argument)),
            None => self.run(at, None, |call| self.look_up(call, function, &argument)),
        }
    }

    /// An error names the `function` if there is one.
    fn run(
        &self,
        at: Position,
        function: Option<Intrinsic>,
        work: impl FnOnce(&Call) -> Outcome,
    ) -> Result<Value, Diagnostic> {
        Call::run(self.blueprint.template.semantics, &self.budget, work).map_err(|fault| {
            let fault = self.document.place(at, fault);
            match function {
                Some(function) => fault.about(format_args!("`{}`", function.name())),
                None => fault,
            }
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
