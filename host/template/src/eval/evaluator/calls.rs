//! Calls in `${…}`, and the functions that need more than the values of their arguments.

use std::sync::Arc;

use sinter_model::{Diagnostic, Value};

use super::{Binding, Evaluator};
use crate::eval::call::{Call, Halt, Outcome};
use crate::eval::functions::{self, Body};
use crate::frontend::text_template;
use crate::ir::{Expression, FunctionCall};
use crate::syntax::{Document, Position};

/// What parsing a text template costs, as a weight: for each, and for each byte.
const PARSING: (usize, usize) = (1024, 16);

impl Evaluator<'_> {
    pub(super) fn function(&self, at: Position, written: &FunctionCall) -> Result<Value, Diagnostic> {
        let function = match functions::find(&written.name, written.count()) {
            Ok(function) => function,
            Err(fault) => return self.run(at, None, |_| Err(self.missing(|| fault))),
        };
        let name = Some(&*written.name);
        match function.body {
            Body::Try | Body::Can if written.spreads_last => {
                Err(self.document.error(at, "`try` and `can` take no `...`"))
            }
            Body::Try => {
                self.run(at, None, |call| self.first_success(call, &written.arguments)?.map_err(Halt::from))
            }
            Body::Can => self.run(at, None, |call| {
                let before = self.meter.tally();
                let succeeds = self.first_success(call, &written.arguments)?.is_ok();
                call.inherit_mark(before);
                Ok(Value::Bool(succeeds))
            }),
            Body::Pure(compute) => self.run(at, name, |call| compute(call, &self.arguments(call, written)?)),
            Body::File => self.run(at, name, |call| {
                Ok(Value::String(self.file(call, &self.arguments(call, written)?[0])?.1))
            }),
            Body::TemplateFile | Body::TemplateString => self.run(at, name, |call| {
                let arguments = self.arguments(call, written)?;
                let (file, text) = match function.body {
                    Body::TemplateFile => self.file(call, &arguments[0])?,
                    _ => ("".into(), call.string(&arguments[0])?),
                };
                self.render(call, &Document::new(file, text), &arguments[1])
            }),
        }
    }

    fn arguments(&self, call: &Call, written: &FunctionCall) -> Outcome<Vec<Value>> {
        let mut values = self.items(&written.arguments)?;
        if let Some(last) = values.pop_if(|_| written.spreads_last) {
            values.extend_from_slice(call.items(&last)?);
            functions::find(&written.name, Some(values.len()))?;
        }
        Ok(values)
    }

    /// The first value, or the last fault. What has met an unknown may go either way in the run.
    fn first_success(&self, call: &Call, attempts: &[Expression]) -> Outcome<Result<Value, Diagnostic>> {
        let mut outcome = Ok(Value::Null);
        for (index, attempt) in attempts.iter().enumerate() {
            let before = self.meter.tally();
            outcome = self.value(attempt);
            match &outcome {
                Err(fault) if fault.is_about_size() => return Err(fault.clone().into()),
                _ if self.meter.tally().unknowns > before.unknowns => return Err(Halt::Unknown),
                // Whether the next is tried says something of what this one read.
                _ if index + 1 < attempts.len() => call.inherit_mark(before),
                _ => {}
            }
            if outcome.is_ok() {
                break;
            }
        }
        Ok(outcome)
    }

    /// Its name from the bundle's root, and its text.
    fn file(&self, call: &Call, name: &Value) -> Outcome<(Arc<str>, Arc<str>)> {
        let name = call.string(name)?;
        let text = self.blueprint.file(&name).map_err(|fault| self.absent_name(call, "file", || fault))?;
        Ok((crate::path::join(&self.blueprint.base, &name).into(), text.clone()))
    }

    fn render(&self, call: &Call, document: &Document, variables: &Value) -> Outcome {
        call.spend(
            PARSING.0 + PARSING.1 * document.text().len().min(sinter_model::limits::TEXT_TEMPLATE_BYTES),
        )?;
        call.spend(variables.weigh()? / 16)?;
        let inner =
            Evaluator { meter: self.meter.clone(), ..Evaluator::new(self.blueprint, document, self.scope) };
        for (name, value) in call.entries(variables)?.iter() {
            inner.bind(name, Binding::Value(call.share_mark(value)));
        }
        text_template(document).and_then(|template| inner.value(&template)).map_err(|fault| match fault {
            _ if call.has_read_secret() => {
                Diagnostic::new("the template has a fault, which may show a secret")
                    .of_kind(fault.kind)
                    .into()
            }
            // Text has no file to point into.
            _ if document.name.is_empty() => fault.at("", 0, 0).into(),
            _ => fault.into(),
        })
    }
}
