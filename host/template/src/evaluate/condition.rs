//! Conditions. One is `None` while it depends on a parameter that is not known yet.

use sinter_model::{Diagnostic, Diagnostics, Value};

use super::Evaluator;
use crate::blueprint::Verdict;
use crate::expression::Expression;
use crate::functions::Function;
use crate::order::describe_cycle;
use crate::{Blueprint, Unresolved, spelling};

impl Evaluator<'_> {
    /// A condition is a boolean, or the name of one in the `conditions` section.
    pub fn holds(&self, condition: &Expression) -> Result<Option<bool>, Diagnostic> {
        let value = self.value(condition)?;
        let fault = match &value {
            Value::String(name) => {
                let conditions = &self.blueprint.template.conditions;
                match conditions.get_index_of(name) {
                    Some(index) => return Ok(self.verdict(index)),
                    None if self.blueprint.flawed => return Ok(None),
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

    fn verdict(&self, index: usize) -> Option<bool> {
        if let Verdict::Decided(holds) = self.blueprint.conditions[index] {
            return holds;
        }
        self.undecided.borrow_mut().push(index);
        None
    }

    pub(super) fn logic(
        &self,
        function: Function,
        argument: &Expression,
    ) -> Result<Option<bool>, Diagnostic> {
        if function == Function::Not {
            return Ok(self.holds(argument)?.map(|holds| !holds));
        }
        let operands = argument.items().unwrap_or_default().iter().map(|operand| self.holds(operand));
        let operands = operands.collect::<Result<Vec<_>, _>>()?;
        let decisive = function == Function::Or;
        Ok(if operands.contains(&Some(decisive)) {
            Some(decisive)
        } else {
            (!operands.contains(&None)).then_some(!decisive)
        })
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
/// the file, so the stack is explicit.
pub(crate) fn decide_conditions(blueprint: &mut Blueprint, faults: &mut Diagnostics) {
    let template = blueprint.template.clone();
    let mut work: Vec<usize> = (0..template.conditions.len()).rev().collect();
    let mut trail: Vec<usize> = Vec::new();
    while let Some(&index) = work.last() {
        let Some((name, expression)) = template.conditions.get_index(index) else { break };
        match blueprint.conditions[index] {
            Verdict::Decided(_) => {
                work.pop();
                continue;
            }
            Verdict::Unread => trail.push(index),
            Verdict::Waiting => {}
        }
        blueprint.conditions[index] = Verdict::Waiting;
        let evaluator = Evaluator::new(blueprint, &template.document, &Unresolved);
        // Heat does not let a condition be just another's name.
        let mut outcome = if template.dialect.is_hot() {
            let value = evaluator.value(expression);
            value.and_then(|value| {
                truth(&value).map_err(|fault| template.document.place(expression.at, fault))
            })
        } else {
            evaluator.holds(expression)
        };
        let wanted = evaluator.undecided.into_inner();
        if let Some(&again) = wanted.iter().find(|&&other| blueprint.conditions[other] == Verdict::Waiting) {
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
        blueprint.conditions[index] = Verdict::Decided(outcome.ok().flatten());
        trail.pop();
    }
}
