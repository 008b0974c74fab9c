//! Operators and the conditional.

use num_traits::Zero;
use sinter_model::{Diagnostic, Value};

use super::Evaluator;
use crate::eval::call::{Call, Halt, Outcome};
use crate::eval::conversion::number;
use crate::ir::decimal::Exact;
use crate::ir::{Arithmetic, Expression, Form, Operator};

impl Evaluator<'_> {
    /// Evaluates an operand and converts it, with any fault placed at the operand.
    pub(super) fn operand<T>(
        &self,
        operand: &Expression,
        convert: impl FnOnce(&Value) -> Outcome<T>,
    ) -> Outcome<T> {
        convert(&self.value(operand)?).map_err(|halt| self.placed(operand, halt))
    }

    pub(super) fn placed(&self, expression: &Expression, halt: Halt) -> Halt {
        match halt {
            Halt::Fault(fault) => self.document.place(expression.at, *fault).into(),
            Halt::Unknown => Halt::Unknown,
        }
    }

    pub(super) fn binary(
        &self,
        whole: &Expression,
        operator: Operator,
        [left, right]: &[Expression; 2],
    ) -> Result<Value, Diagnostic> {
        self.run(whole.at, None, |call| match operator {
            Operator::Arithmetic(_) => Ok(number(&self.exact(call, whole)?)),
            Operator::Compare(holds) => {
                let (left, right) = both(self.exact(call, left), self.exact(call, right))?;
                Ok(Value::Bool(holds(left.cmp(&right))))
            }
            Operator::Equal(equal) => {
                let (left, right) = (self.value(left)?, self.value(right)?);
                // Whatever a list or map holds, it is not null.
                let same = match (call.is_null(&left)?, call.is_null(&right)?) {
                    (false, false) => call.exact_identity(&left)? == call.exact_identity(&right)?,
                    (left, right) => left == right,
                };
                Ok(Value::Bool(same == equal))
            }
            Operator::Logic { decisive } => self.short_circuit(call, decisive, left, right).map(Value::Bool),
        })
    }

    /// The right side is not read once the left decides. While the left is unknown, it may not be read at all.
    fn short_circuit(
        &self,
        call: &Call,
        decisive: bool,
        left: &Expression,
        right: &Expression,
    ) -> Outcome<bool> {
        match self.truth(call, left) {
            Ok(holds) if holds == decisive => Ok(decisive),
            Ok(_) => self.truth(call, right),
            Err(Halt::Unknown) => match self.truth(call, right) {
                Ok(holds) if holds == decisive => Ok(decisive),
                Err(Halt::Fault(fault)) if fault.is_about_size() => Err(Halt::Fault(fault)),
                _ => Err(Halt::Unknown),
            },
            Err(fault) => Err(fault),
        }
    }

    pub(super) fn truth(&self, call: &Call, operand: &Expression) -> Outcome<bool> {
        self.operand(operand, |value| call.boolean(value))
    }

    /// Nothing is rounded between operators, so `1 / 3 * 3` is 1.
    fn exact(&self, call: &Call, expression: &Expression) -> Outcome<Exact> {
        let Form::Binary(Operator::Arithmetic(operator), operands) = &expression.form else {
            return self.operand(expression, |value| call.number(value));
        };
        let _level = self.meter.descend()?;
        let (left, right) = both(self.exact(call, &operands[0]), self.exact(call, &operands[1]))?;
        let result = match operator {
            Arithmetic::Divide | Arithmetic::Remainder if right.is_zero() => Err("division by zero".into()),
            Arithmetic::Add => call.afford(left + right),
            Arithmetic::Subtract => call.afford(left - right),
            Arithmetic::Multiply => call.afford(left * right),
            Arithmetic::Divide => call.afford(left / right),
            Arithmetic::Remainder => call.afford(left % right),
        };
        result.map_err(|halt| self.placed(expression, halt))
    }

    /// Only the branch that is taken is read.
    pub(super) fn conditional(&self, [condition, yes, no]: &[Expression; 3]) -> Result<Value, Diagnostic> {
        self.run(condition.at, None, |call| {
            Ok(self.value(if self.truth(call, condition)? { yes } else { no })?)
        })
    }
}

/// A fault in either comes before an unknown.
fn both<T>(left: Outcome<T>, right: Outcome<T>) -> Outcome<(T, T)> {
    match (left, right) {
        (Err(Halt::Unknown), Err(fault)) => Err(fault),
        (left, right) => Ok((left?, right?)),
    }
}
