//! Goes through the branches of an expression that are taken, and checks the names in them.

use std::sync::Arc;

use sinter_model::{Diagnostic, Diagnostics, Value};

use super::evaluator::{Branch, Evaluator};
use crate::ir::{Expression, Form, Intrinsic, spelling};
use crate::syntax::{Document, Position};
use crate::{Blueprint, Unresolved};

/// What holds the expressions, and is named in their errors.
#[derive(Clone, Debug)]
pub(crate) enum Holder {
    Resource(Arc<str>),
    Output(Arc<str>),
}

/// A reference to a resource that is there.
#[derive(Clone, Debug)]
pub(crate) struct Reference {
    /// The resource's place in the blueprint.
    pub index: usize,
    pub attribute: Option<Arc<str>>,
    pub at: Position,
}

pub(crate) struct ReferenceFinder<'a> {
    blueprint: &'a Blueprint,
    document: &'a Document,
    evaluator: Evaluator<'a>,
    holder: &'a Holder,
    faults: &'a mut Diagnostics,
    pub references: Vec<Reference>,
}

impl<'a> ReferenceFinder<'a> {
    pub fn new(
        blueprint: &'a Blueprint,
        document: &'a Document,
        holder: &'a Holder,
        faults: &'a mut Diagnostics,
    ) -> Self {
        let evaluator = Evaluator::new(blueprint, document, &Unresolved);
        Self { blueprint, document, evaluator, holder, faults, references: Vec::new() }
    }

    pub fn visit(&mut self, expression: &Expression) {
        match &expression.form {
            Form::Literal(_) => {}
            Form::List(items) | Form::Text(items) => items.iter().for_each(|item| self.visit(item)),
            Form::Map(entries) => {
                entries.iter().flat_map(|(key, value)| [key, value]).for_each(|it| self.visit(it))
            }
            Form::Invalid(fault) => self.report(|| (**fault).clone()),
            Form::Intrinsic(Intrinsic::If, argument) => match self.evaluator.branch(argument) {
                Ok(Branch::Taken(branch)) => self.visit(branch),
                Ok(Branch::Omitted | Branch::Unknown) => {}
                Err(fault) => self.report(|| fault),
            },
            Form::Intrinsic(function, argument) => {
                self.visit(argument);
                if function.computation().is_none() {
                    self.check(*function, argument);
                }
            }
        }
    }

    /// Whether the condition holds. `None` if that is not known, or at fault.
    pub fn holds(&mut self, condition: Option<&Expression>) -> Option<bool> {
        let holds = condition.map_or(Ok(Some(true)), |condition| self.evaluator.holds(condition));
        holds.map_err(|fault| self.report(|| fault)).ok().flatten()
    }

    /// The value of an expression that is needed before any resource converges. `None` if it is at
    /// fault, or waits on a parameter.
    pub fn constant(&mut self, expression: &Expression, what: &str) -> Option<Value> {
        let before = self.references.len();
        self.visit(expression);
        if self.references.drain(before..).count() > 0 {
            self.fault(expression.at, || Diagnostic::new(format!("{what} cannot depend on a resource")));
            return None;
        }
        let value = self.evaluator.bounded(expression).map_err(|fault| self.report(|| fault)).ok()?;
        (!value.has_unknown()).then_some(value)
    }

    pub fn refer(&mut self, name: &str, attribute: Option<Arc<str>>, at: Position) {
        let blueprint = self.blueprint;
        match blueprint.resources.get_index_of(name) {
            Some(index) => self.references.push(Reference { index, attribute, at }),
            None => self.fault(at, || blueprint.unknown_resource(name)),
        }
    }

    pub fn fault(&mut self, at: Position, fault: impl FnOnce() -> Diagnostic) {
        let document = self.document;
        self.report(|| document.place(at, fault()));
    }

    fn report(&mut self, fault: impl FnOnce() -> Diagnostic) {
        self.faults.push_with(|| fault().about(self.holder));
    }

    fn check(&mut self, function: Intrinsic, argument: &Expression) {
        let blueprint = self.blueprint;
        let parts = argument.items().unwrap_or(std::slice::from_ref(argument));
        let Some(first) = parts.first() else { return };
        // Heat finds no fault with an output's parameter or `get_resource` until it is evaluated.
        let lenient = blueprint.template.semantics.lazy_outputs && matches!(self.holder, Holder::Output(_));
        match function {
            Intrinsic::Attribute | Intrinsic::GetAttr => {
                let attribute = parts.get(1).and_then(|attribute| self.name(attribute));
                if let Some(name) = self.resource_name(first) {
                    self.refer(&name, attribute, first.at);
                }
            }
            Intrinsic::GetResource | Intrinsic::Ref if !lenient => match self.resource_name(first) {
                Some(name)
                    if function == Intrinsic::Ref
                        && blueprint.parameters.contains_key(&name)
                        && !blueprint.declares(&name) => {}
                Some(name) => self.refer(&name, None, first.at),
                None => {}
            },
            Intrinsic::Parameter | Intrinsic::GetParam if !lenient => {
                if let Some(name) = self.name(first).filter(|name| !blueprint.parameters.contains_key(name)) {
                    self.fault(first.at, || blueprint.template.unknown_parameter(&name));
                }
            }
            Intrinsic::GetFile => {
                if let Some(Err(fault)) = self.name(first).map(|name| blueprint.file(&name)) {
                    self.fault(first.at, || fault);
                }
            }
            _ => {}
        }
    }

    /// A name, if it is known by now and may be shown. Its faults are found when it is evaluated.
    fn name(&self, expression: &Expression) -> Option<Arc<str>> {
        match self.evaluator.value(expression) {
            Ok(Value::String(name)) => Some(name),
            _ => None,
        }
    }

    /// The graph needs a resource's name before anything converges.
    fn resource_name(&mut self, expression: &Expression) -> Option<Arc<str>> {
        let value = match &expression.form {
            Form::Literal(value) => value.clone(),
            _ => self.constant(expression, "a resource's name")?,
        };
        let found = match value {
            Value::String(name) => return Some(name),
            Value::Number(number) => return Some(number.as_str().into()),
            Value::Secret(..) => "a secret",
            other => spelling::kind(&other),
        };
        self.fault(expression.at, || Diagnostic::new(format!("a resource's name must be text, not {found}")));
        None
    }
}

impl std::fmt::Display for Holder {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Resource(name) => write!(formatter, "resource `{name}`"),
            Self::Output(name) => write!(formatter, "output `{name}`"),
        }
    }
}
