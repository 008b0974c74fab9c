//! The one syntax tree that functions and `${…}` both become.

use std::cmp::Ordering;
use std::sync::Arc;

use sinter_model::{Diagnostic, Value};

use super::Intrinsic;
use crate::syntax::Position;

#[derive(Debug)]
pub(crate) struct Expression {
    pub at: Position,
    pub form: Form,
}

#[derive(Debug)]
pub(crate) enum Form {
    Literal(Value),
    List(Box<[Expression]>),
    Map(Box<[(Expression, Expression)]>),
    /// Text with `${…}` in it, in pieces.
    Text(Box<[Expression]>),
    Intrinsic(Intrinsic, Box<Expression>),
    /// Bound by a loop, a text template or `for_each`.
    Variable(Arc<str>),
    /// By its place among the template's locals.
    Local(usize),
    Access(Box<Expression>, Box<[Step]>),
    /// As `Text`, where each piece must be a scalar.
    Template(Box<[Expression]>),
    Not(Box<Expression>),
    Binary(Operator, Box<[Expression; 2]>),
    Conditional(Box<[Expression; 3]>),
    For(Box<For>),
    Call(Box<FunctionCall>),
    /// An error, which counts only if the expression is used: Heat never reads a branch not taken.
    Invalid(Box<Diagnostic>),
}

/// The variable that holds a member's `key` and `value`.
pub(crate) const EACH: &str = "each";

#[derive(Debug)]
pub(crate) enum Step {
    Key(Expression),
    /// Takes this many of the steps after it from each item of a list.
    Splat {
        steps: usize,
    },
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Operator {
    Arithmetic(Arithmetic),
    Compare(fn(Ordering) -> bool),
    /// `==` with true, `!=` with false.
    Equal(bool),
    /// `||` if an operand that is true decides it, `&&` if one that is false does.
    Logic {
        decisive: bool,
    },
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

/// `[for KEY_VARIABLE, VARIABLE in COLLECTION : ITEM if FILTER]`, or with `KEY => ITEM` a map.
#[derive(Debug)]
pub(crate) struct For {
    pub key_variable: Option<Arc<str>>,
    pub variable: Arc<str>,
    pub collection: Expression,
    pub filter: Option<Expression>,
    pub key: Option<Expression>,
    pub item: Expression,
    /// Each key has the list of its items.
    pub groups: bool,
}

#[derive(Debug)]
pub(crate) struct FunctionCall {
    pub name: Box<str>,
    pub arguments: Box<[Expression]>,
    /// The last argument is a list of further ones.
    pub spreads_last: bool,
}

impl FunctionCall {
    /// The number of arguments, if that is known before they are evaluated.
    pub fn count(&self) -> Option<usize> {
        (!self.spreads_last).then_some(self.arguments.len())
    }
}

impl Step {
    pub fn key(&self) -> Option<&Expression> {
        if let Self::Key(key) = self { Some(key) } else { None }
    }
}

impl Form {
    /// Whether only evaluation can tell what kind of value it is.
    pub fn is_computed(&self) -> bool {
        !matches!(self, Self::Literal(_) | Self::List(_) | Self::Map(_) | Self::Text(_) | Self::Template(_))
    }
}

impl Expression {
    pub fn followed_by(self, steps: Vec<Step>) -> Self {
        if steps.is_empty() {
            self
        } else {
            Self { at: self.at, form: Form::Access(Box::new(self), steps.into()) }
        }
    }

    /// Visits the expressions that are directly in this one.
    pub fn for_each_part<'a>(&'a self, visit: &mut dyn FnMut(&'a Self)) {
        match &self.form {
            Form::Literal(_) | Form::Variable(_) | Form::Local(_) | Form::Invalid(_) => {}
            Form::List(parts) | Form::Text(parts) | Form::Template(parts) => parts.iter().for_each(visit),
            Form::Map(entries) => entries.iter().flat_map(|(key, value)| [key, value]).for_each(visit),
            Form::Intrinsic(_, part) | Form::Not(part) => visit(part),
            Form::Access(start, steps) => {
                [&**start].into_iter().chain(steps.iter().filter_map(Step::key)).for_each(visit)
            }
            Form::Binary(_, parts) => parts.iter().for_each(visit),
            Form::Conditional(parts) => parts.iter().for_each(visit),
            Form::For(it) => {
                [&it.collection, &it.item].into_iter().chain(&it.filter).chain(&it.key).for_each(visit)
            }
            Form::Call(call) => call.arguments.iter().for_each(visit),
        }
    }

    /// Visits this expression and all in it, in every branch.
    pub fn walk<'a>(&'a self, visit: &mut dyn FnMut(&'a Self)) {
        visit(self);
        self.for_each_part(&mut |part| part.walk(visit));
    }

    pub fn reads_resource(&self) -> bool {
        matches!(self.form, Form::Intrinsic(function, _) if function.reads_resource())
    }

    pub fn literal(at: Position, value: Value) -> Self {
        Self { at, form: Form::Literal(value) }
    }

    pub fn as_text(&self) -> Option<&Arc<str>> {
        match &self.form {
            Form::Literal(Value::String(text)) => Some(text),
            _ => None,
        }
    }

    pub fn items(&self) -> Option<&[Self]> {
        match &self.form {
            Form::List(items) => Some(items),
            _ => None,
        }
    }

    /// The key and the value of an entry of a map that is written out.
    pub fn entry(&self, key: &str) -> Option<&(Self, Self)> {
        let Form::Map(entries) = &self.form else { return None };
        entries.iter().find(|(own, _)| own.as_text().is_some_and(|own| &**own == key))
    }

    /// The place nearest to what these keys reach in the value: the last key itself with `in_key`.
    pub fn locate(&self, keys: &[String], in_key: bool) -> Position {
        let Some((key, rest)) = keys.split_first() else { return self.at };
        let item = || self.items()?.get(key.parse::<usize>().ok()?);
        match self.entry(key) {
            Some((key, _)) if in_key && rest.is_empty() => key.at,
            Some((_, value)) => value.locate(rest, in_key),
            None => item().map_or(self.at, |item| item.locate(rest, in_key)),
        }
    }
}
