//! A `for_each` or `condition` that refers to resources.
//!
//! Expansion leaves such an entry as a *gate*: one tentative definition that depends on what it refers to. Once
//! those are known the gate is decided, and the template is expanded again with that decision.

use std::collections::HashMap;
use std::sync::Arc;

use sinter_model::budget::Share;
use sinter_model::{Diagnostic, Value};

use super::evaluator::Evaluator;
use super::members;
use super::references::Holder;
use crate::{Blueprint, Scope};

/// What a gate has come to.
#[derive(Clone)]
pub struct Decision {
    /// The collection of a `for_each`, or a boolean.
    pub(crate) value: Value,
    /// False if expansion could tell with nothing known of any resource, so that nothing need be waited for.
    pub(crate) has_inputs: bool,
    _share: Arc<Share>,
}

/// By the gates' names.
pub type Decisions = HashMap<Arc<str>, Decision>;

impl Blueprint {
    /// Those that it was expanded with, and those that expansion has made.
    pub fn decisions(&self) -> &Decisions {
        &self.decisions
    }

    pub fn gates(&self) -> impl Iterator<Item = &Arc<str>> {
        self.resources.iter().filter(|(_, definition)| definition.is_gate).map(|(name, _)| name)
    }

    /// `None` while the gate's keys or truth are unknown. Its members' values may be unknown.
    pub fn decide(&self, gate: &str, scope: &dyn Scope) -> Result<Option<Decision>, Diagnostic> {
        let (decision, cost) = self.evaluate_gate(gate, scope);
        let decision = self.pay(cost, scope).map_err(Diagnostic::from).and(decision);
        decision.map_err(|fault| fault.about(Holder::Resource(gate.into())))
    }

    /// Also gives the steps that it took.
    pub(super) fn evaluate_gate(
        &self,
        gate: &str,
        scope: &dyn Scope,
    ) -> (Result<Option<Decision>, Diagnostic>, usize) {
        let Some(definition) = self.resources.get(gate) else { return (Ok(None), 0) };
        let declaration = &definition.declaration;
        let evaluator =
            Evaluator::new(self, &declaration.document, scope).for_member(definition.each.as_ref());
        let collection = declaration.option("for_each").filter(|_| definition.is_stand_in());
        let value = match (collection, declaration.option("condition")) {
            (Some(collection), _) => evaluator.bounded(collection).and_then(|value| {
                let entries =
                    members::entries(&value).map_err(|it| declaration.document.place(collection.at, it));
                Ok(entries?.map(|_| value))
            }),
            (None, Some(condition)) => evaluator.holds(condition).map(|holds| holds.map(Value::Bool)),
            (None, None) => Ok(None),
        };
        let decide = |value| {
            let share = self.budget.share();
            share.hold(evaluator.footprint(&value))?;
            Ok(Decision { value, has_inputs: true, _share: share.into() })
        };
        (value.and_then(|value| value.map(decide).transpose()), evaluator.cost())
    }
}

impl Decision {
    /// For one that was made with nothing known of any resource. `None` if that was not enough.
    pub(super) fn unaided(self) -> Option<Self> {
        (!self.value.has_unknown()).then_some(Self { has_inputs: false, ..self })
    }
}
