//! From the nodes that stand for values to expressions.

use std::sync::Arc;

use sinter_model::{Diagnostic, Value};

use super::native::interpolation::Text;
use super::native::names::Names;
use super::{Dialect, hot};
use crate::ir::{Expression, Form, Intrinsic};
use crate::syntax::{Document, Entry, Node, Position, Shape, Style};

/// Turns nodes into expressions.
#[derive(Clone, Copy)]
pub(super) struct Compiler<'a> {
    pub document: &'a Document,
    pub dialect: Dialect,
    pub names: Names<'a>,
    /// Conditions have functions of their own, and lack most others.
    pub in_condition: bool,
}

impl Compiler<'_> {
    pub fn compile(self, node: &Node) -> Expression {
        self.expression(node).unwrap_or_else(|fault| invalid(node.at, fault))
    }

    pub fn condition(self, node: &Node) -> Expression {
        Self { names: Names { early: Some("a condition"), ..self.names }, ..self }.late_condition(node)
    }

    /// One that may wait for resources.
    pub fn late_condition(self, node: &Node) -> Expression {
        Self { in_condition: true, ..self }.compile(node)
    }

    fn expression(self, node: &Node) -> Result<Expression, Diagnostic> {
        let form = match &node.shape {
            Shape::Scalar(_, style) => match node.data(self.document, self.dialect.yaml())? {
                Value::String(text) => return Ok(self.text(node.at, *style, text)),
                other => Form::Literal(other),
            },
            Shape::List(items) => Form::List(items.iter().map(|item| self.compile(item)).collect()),
            Shape::Map(entries) => match &**entries {
                [entry] if let Some(function) = self.function(entry)? => self.call(function, entry)?,
                _ => Form::Map(entries.iter().map(|entry| self.entry(entry)).collect()),
            },
        };
        Ok(Expression { at: node.at, form })
    }

    fn entry(self, entry: &Entry) -> (Expression, Expression) {
        (self.text(entry.at, entry.style, entry.data_key(self.dialect.yaml())), self.compile(&entry.value))
    }

    fn text(self, at: Position, style: Style, text: Arc<str>) -> Expression {
        if self.dialect.is_hot() || !text.contains("${") {
            return Expression::literal(at, Value::String(text));
        }
        Text { document: self.document, names: self.names, at, style, text: &text }
            .parse()
            .unwrap_or_else(|fault| invalid(at, fault))
    }

    /// The function that a map of this one entry calls. With any other key the map is data.
    fn function(self, entry: &Entry) -> Result<Option<Intrinsic>, Diagnostic> {
        let refuse = |reason: String| Err(self.document.error(entry.at, format!("`{}` {reason}", entry.key)));
        let Some(function) = Intrinsic::named(&entry.key) else { return Ok(None) };
        let versions = function.versions();
        match self.dialect {
            Dialect::Native if function.is_legacy() => return Ok(None),
            Dialect::Hot(version) if version < *versions.start() => return Ok(None),
            Dialect::Hot(version) if version > *versions.end() => {
                return refuse(format!("is not in HOT after version {}", hot::spelling(*versions.end())));
            }
            _ => {}
        }
        match function {
            Intrinsic::Yaql | Intrinsic::GetAzs => refuse("is not supported".to_owned()),
            Intrinsic::Equals | Intrinsic::Not | Intrinsic::And | Intrinsic::Or => {
                Ok(self.in_condition.then_some(function))
            }
            Intrinsic::GetParam | Intrinsic::Contains => Ok(Some(function)),
            _ if self.in_condition => refuse("cannot be used in a condition".to_owned()),
            _ => Ok(Some(function)),
        }
    }

    fn call(self, function: Intrinsic, entry: &Entry) -> Result<Form, Diagnostic> {
        let argument = match (&entry.value.shape, function) {
            (Shape::List(items), Intrinsic::If) => {
                let item = |(index, item)| if index == 0 { self.condition(item) } else { self.compile(item) };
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
        Ok(Form::Intrinsic(function, Box::new(argument)))
    }
}

fn invalid(at: Position, fault: Diagnostic) -> Expression {
    Expression { at, form: Form::Invalid(Box::new(fault)) }
}
