//! What a run holds of its request's budget. It is not stored: after a restart the size is counted from the rows.

use std::collections::BTreeMap;
use std::sync::Arc;

use sinter_model::Value;
use sinter_model::budget::{Budget, Overrun, Share};
use sinter_model::id::StackId;

use crate::plan::weight;
use crate::record::node::NodeRef;
use crate::record::report::Fault;

#[derive(Default)]
pub(crate) struct Ledger {
    pub budget: Budget,
    /// Properties and outputs.
    stacks: BTreeMap<StackId, Share>,
    /// The heaviest answer of each node that has had one past its allowance.
    answers: BTreeMap<NodeRef, Share>,
    /// The path at which the budget ran out.
    culprit: Option<Arc<str>>,
    /// The output of that path's stack, if one did it.
    output: Option<Arc<str>>,
}

impl Ledger {
    pub fn hold(&mut self, stack: StackId, weight: usize) -> Result<(), Overrun> {
        self.stacks.entry(stack).or_insert_with(|| self.budget.share()).hold(weight)
    }

    /// An answer is on record whatever it weighs, as it may tell of an object. The run then ends before its next step.
    pub fn hold_answer(&mut self, node: &NodeRef, weight: usize, properties: &Value) {
        let beyond = weight::beyond_allowance(weight, properties);
        if beyond > 0 {
            _ = self.answers.entry(node.clone()).or_insert_with(|| self.budget.share()).grow_to(beyond);
        }
    }

    /// The stack is traversed anew, and what comes of that takes the place of what it held.
    pub fn release(&mut self, stack: StackId) {
        self.stacks.remove(&stack);
        self.answers.extract_if(NodeRef::all_of(stack), |_, _| true).for_each(drop);
    }

    /// To be called after any work that may have overrun the budget.
    pub fn blame(&mut self, path: impl FnOnce() -> Arc<str>) {
        if self.budget.check().is_err() {
            self.culprit.get_or_insert_with(path);
        }
    }

    pub fn blame_output(&mut self, name: &Arc<str>) {
        self.output = Some(name.clone());
    }

    pub fn overrun(&self) -> Option<Fault> {
        let overrun = self.budget.check().err()?;
        let place = self.output.as_ref().map(|name| format!("output `{name}`: ")).unwrap_or_default();
        Some(Fault::new(self.culprit.as_deref().unwrap_or_default(), format!("{place}{overrun}")))
    }
}

/// Expansions that are still under way stop.
impl Drop for Ledger {
    fn drop(&mut self) {
        self.budget.stop(Overrun::CalledOff);
    }
}
