//! The one syntax tree that functions and `${…}` both become.

use std::sync::Arc;

use sinter_model::{Diagnostic, Value};

use crate::dialect::{self, Dialect};
use crate::document::{Document, Position};
use crate::functions::Function;
use crate::interpolation;
use crate::syntax::{Entry, Node, Shape};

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
    Call(Function, Box<Expression>),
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

/// Turns nodes into expressions.
#[derive(Clone, Copy)]
pub(crate) struct Compiler<'a> {
    pub document: &'a Document,
    pub dialect: Dialect,
    /// Conditions have functions of their own, and lack most others.
    pub in_condition: bool,
}

impl Compiler<'_> {
    pub fn compile(self, node: &Node) -> Expression {
        let form = self.form(node).unwrap_or_else(|fault| Form::Invalid(Box::new(fault)));
        Expression { at: node.at, form }
    }

    pub fn condition(self, node: &Node) -> Expression {
        Self { in_condition: true, ..self }.compile(node)
    }

    fn form(self, node: &Node) -> Result<Form, Diagnostic> {
        Ok(match &node.shape {
            Shape::Scalar(..) => match node.data(self.document, self.dialect)? {
                Value::String(text) => self.text(node.at, text),
                other => Form::Literal(other),
            },
            Shape::List(items) => Form::List(items.iter().map(|item| self.compile(item)).collect()),
            Shape::Map(entries) => match &**entries {
                [entry] if let Some(function) = self.function(entry)? => self.call(function, entry)?,
                _ => Form::Map(entries.iter().map(|entry| self.entry(entry)).collect()),
            },
        })
    }

    fn entry(self, entry: &Entry) -> (Expression, Expression) {
        let key = self.text(entry.at, entry.data_key(self.dialect));
        (Expression { at: entry.at, form: key }, self.compile(&entry.value))
    }

    fn text(self, at: Position, text: Arc<str>) -> Form {
        if self.dialect.is_hot() || !text.contains("${") {
            return Form::Literal(Value::String(text));
        }
        interpolation::parse(&text, at, self.in_condition)
            .unwrap_or_else(|fault| Form::Invalid(Box::new(self.document.place(at, fault))))
    }

    /// The function that a map of this one entry calls. With any other key the map is data.
    fn function(self, entry: &Entry) -> Result<Option<Function>, Diagnostic> {
        let refuse = |reason: String| Err(self.document.error(entry.at, format!("`{}` {reason}", entry.key)));
        let Some(function) = Function::named(&entry.key) else { return Ok(None) };
        let versions = function.versions();
        match self.dialect {
            Dialect::Native if function.is_legacy() => return Ok(None),
            Dialect::Hot(version) if version < *versions.start() => return Ok(None),
            Dialect::Hot(version) if version > *versions.end() => {
                return refuse(format!("is not in HOT after version {}", dialect::spelling(*versions.end())));
            }
            _ => {}
        }
        match function {
            Function::Yaql | Function::GetAzs => refuse("is not supported".to_owned()),
            Function::Equals | Function::Not | Function::And | Function::Or => {
                Ok(self.in_condition.then_some(function))
            }
            Function::GetParam | Function::Contains => Ok(Some(function)),
            _ if self.in_condition => refuse("cannot be used in a condition".to_owned()),
            _ => Ok(Some(function)),
        }
    }

    fn call(self, function: Function, entry: &Entry) -> Result<Form, Diagnostic> {
        let argument = match (&entry.value.shape, function) {
            (Shape::List(items), Function::If) => {
                let item = |(index, item)| Self { in_condition: index == 0, ..self }.compile(item);
                Expression {
                    at: entry.value.at,
                    form: Form::List(items.iter().enumerate().map(item).collect()),
                }
            }
            _ => self.compile(&entry.value),
        };
        if !function.accepts(&argument, self.dialect) {
            let fault = self.document.error(entry.at, format!("wrong arguments for `{}`", entry.key));
            return Err(fault.with_hint(format!("write `{}: {}`", entry.key, function.usage())));
        }
        Ok(Form::Call(function, Box::new(argument)))
    }
}
