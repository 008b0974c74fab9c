//! Conditions. One is `None` while it depends on a parameter that is not known yet.

use sinter_model::{Diagnostic, Diagnostics, Value};

use super::Evaluator;
use crate::eval::blueprint::ConditionState;
use crate::ir::order::describe_cycle;
use crate::ir::{Expression, Intrinsic, spelling};
use crate::{Blueprint, Unresolved};

impl Evaluator<'_> {
    /// A condition is a boolean, or the name of one in the `conditions` section.
    pub fn holds(&self, condition: &Expression) -> Result<Option<bool>, Diagnostic> {
        let value = self.value(condition)?;
        let fault = match &value {
            Value::String(name) => {
                let conditions = &self.blueprint.template.conditions;
                match conditions.get_index_of(name) {
                    Some(index) => return Ok(self.decided(index)),
                    None if self.blueprint.flawed => return Ok(None),
                    None if name.contains(['.', '=', '(']) => {
                        Diagnostic::new(format!("unknown condition `{name}`"))
                            .with_hint("in a native template, an expression goes inside `${…}`")
                    }
                    None => Diagnostic::new(format!("unknown condition `{name}`"))
                        .suggesting(name, conditions.keys().map(|name| &**name)),
                }
            }
            _ => match truth(&value) {
                Err(_) if self.blueprint.flawed => return Ok(None),
                Err(fault) => fault,
                truth => return truth,
            },
        };
        Err(self.document.place(condition.at, fault))
    }

    fn decided(&self, index: usize) -> Option<bool> {
        if let ConditionState::Decided(holds) = self.blueprint.conditions[index] {
            return holds;
        }
        self.undecided.borrow_mut().push(index);
        None
    }

    pub(super) fn logic(
        &self,
        function: Intrinsic,
        argument: &Expression,
    ) -> Result<Option<bool>, Diagnostic> {
        if function == Intrinsic::Not {
            return Ok(self.holds(argument)?.map(|holds| !holds));
        }
        // What follows the operand that decides is not read, so it may be at fault.
        let (decisive, mut is_known) = (function == Intrinsic::Or, true);
        for operand in argument.items().unwrap_or_default() {
            match self.holds(operand) {
                Ok(Some(holds)) if holds == decisive => return Ok(Some(decisive)),
                Ok(holds) => is_known &= holds.is_some(),
                Err(fault) if is_known || fault.is_about_size() => return Err(fault),
                Err(_) => {}
            }
        }
        Ok(is_known.then_some(!decisive))
    }
}

fn truth(value: &Value) -> Result<Option<bool>, Diagnostic> {
    match value.exposed() {
        Value::Bool(holds) => Ok(Some(*holds)),
        Value::Unknown => Ok(None),
        other => {
            Err(Diagnostic::new(format!("a condition must be true or false, not {}", spelling::kind(other))))
        }
    }
}

/// Decides every named condition, each after those that it names. A chain of them may be as long as
/// the file, so the stack is explicit. It stops short if the budget is overrun.
pub(crate) fn decide_conditions(blueprint: &mut Blueprint, faults: &mut Diagnostics) {
    let template = blueprint.template.clone();
    let mut work: Vec<usize> = (0..template.conditions.len()).rev().collect();
    let mut trail: Vec<usize> = Vec::new();
    while let Some(&index) = work.last() {
        let Some((name, expression)) = template.conditions.get_index(index) else { break };
        match blueprint.conditions[index] {
            ConditionState::Decided(_) => {
                work.pop();
                continue;
            }
            ConditionState::Unread => trail.push(index),
            ConditionState::Waiting => {}
        }
        blueprint.conditions[index] = ConditionState::Waiting;
        let evaluator = Evaluator::new(blueprint, &template.document, &Unresolved);
        let mut outcome = if !template.semantics.condition_aliases {
            let value = evaluator.value(expression);
            value.and_then(|value| {
                truth(&value).map_err(|fault| template.document.place(expression.at, fault))
            })
        } else {
            evaluator.holds(expression)
        };
        if blueprint.budget.work(1 + evaluator.cost()).is_err() {
            return;
        }
        let wanted = evaluator.undecided.into_inner();
        if let Some(&again) =
            wanted.iter().find(|&&other| blueprint.conditions[other] == ConditionState::Waiting)
        {
            faults.push_with(|| {
                let cycle = trail.iter().skip_while(|&&step| step != again);
                let names = cycle.filter_map(|&step| Some(&**template.conditions.get_index(step)?.0));
                template
                    .document
                    .error(expression.at, format!("conditions form a cycle: {}", describe_cycle(names)))
            });
            outcome = Ok(None);
        } else if outcome.is_ok() && !wanted.is_empty() {
            work.extend(wanted);
            continue;
        }
        let outcome = outcome.map_err(|fault| faults.push(fault.about(format_args!("condition `{name}`"))));
        blueprint.conditions[index] = ConditionState::Decided(outcome.ok().flatten());
        trail.pop();
    }
}
