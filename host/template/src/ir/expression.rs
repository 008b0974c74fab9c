//! The one syntax tree that functions and `${…}` both become.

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
    /// An error, which counts only if the expression is used: Heat never reads a branch not taken.
    Invalid(Box<Diagnostic>),
}

impl Expression {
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
