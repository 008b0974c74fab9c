//! What a tree asks of its host, and what it takes back.

use std::collections::BTreeSet;
use std::sync::Arc;

use sinter_model::budget::Budget;
use sinter_model::id::{CallId, StackId, TraversalId};
use sinter_model::provider::{Answer, Call};
use sinter_model::{Answered, Diagnostics, Value};
use sinter_template::{Blueprint, Decisions, Instance, Library};

use crate::record::scope::ProviderScope;
use crate::state::graph::Graph;

pub enum Input {
    /// Carries on what the rows show to be under way. Any other input or request implies it.
    Resume,
    Expanded(Expanded),
    Answer(CallId, Answer),
    /// The answer of a call that failed, with the provider's last log lines.
    Failure(CallId, Answer, Vec<String>),
    /// What the provider has warned of. It must come before the call's answer.
    Warnings(CallId, Vec<String>),
    /// What a call reached and was denied. It must come before the call's answer.
    Audit(CallId, Vec<String>),
    /// The time of the tree's next wake has come.
    Tick,
    /// The host is about to stop: make no more calls.
    Drain,
    /// The host cannot go on with this stack. Fails its traversal, with this reason.
    Fault(String),
}

impl Input {
    /// All that came of a call, in order.
    pub fn of_call(call: CallId, Answered { answer, audit, warnings, log }: Answered) -> Vec<Self> {
        let audit = (!audit.is_empty()).then_some(Self::Audit(call, audit));
        let warnings = (!warnings.is_empty()).then_some(Self::Warnings(call, warnings));
        let answer =
            if log.is_empty() { Self::Answer(call, answer) } else { Self::Failure(call, answer, log) };
        [audit, warnings, Some(answer)].into_iter().flatten().collect()
    }
}

/// To be dispatched once the commit that came with it is durable.
#[expect(clippy::large_enum_variant, reason = "nearly every effect is a call")]
pub enum Effect {
    Expand(Box<Expansion>),
    Call(CallId, Call),
}

/// Turns a template into a graph. It touches nothing but its budget, and may take a while.
pub struct Expansion {
    pub(crate) stack: StackId,
    pub(crate) traversal: TraversalId,
    pub(crate) library: Arc<Library>,
    pub(crate) instance: Instance,
    pub(crate) scope: ProviderScope,
    pub(crate) decisions: Decisions,
    /// What the plan made of the stack at this path.
    pub(crate) planned: Option<Arc<(Instance, Blueprint)>>,
    /// The run's. It is stopped when the run ends.
    pub(crate) budget: Budget,
}

pub struct Expanded {
    pub(crate) stack: StackId,
    pub(crate) traversal: TraversalId,
    pub(crate) result: Result<Box<(Blueprint, Graph)>, Diagnostics>,
    providers: BTreeSet<Arc<str>>,
    is_reused: bool,
}

impl Expansion {
    pub fn run(self) -> Input {
        let Self { stack, traversal, library, instance, scope, decisions, planned, budget } = self;
        let reused = planned.and_then(|planned| reuse(planned, &instance)).map(|it| it.within(&budget));
        let is_reused = reused.is_some();
        let blueprint = reused.map_or_else(|| library.expand_with(&instance, decisions, &budget), Ok);
        let definitions = blueprint.iter().flat_map(|blueprint| blueprint.resources.values());
        let mut providers = BTreeSet::new();
        providers.extend(definitions.filter_map(|definition| Some(scope.resolve(definition).ok()?.provider)));
        let result = blueprint.map(|blueprint| {
            let graph = Graph::of_blueprint(&blueprint);
            Box::new((blueprint, graph))
        });
        Input::Expanded(Expanded { stack, traversal, result, providers, is_reused })
    }
}

/// A stack that did not exist when it was planned had no id yet.
fn reuse(planned: Arc<(Instance, Blueprint)>, instance: &Instance) -> Option<Blueprint> {
    if planned.0 == *instance {
        return Some(Arc::unwrap_or_clone(planned).1);
    }
    let unnamed = Instance { stack_id: Value::Unknown, ..instance.clone() };
    (planned.0 == unnamed)
        .then(|| Arc::unwrap_or_clone(planned).1.with_stack_id(instance.stack_id.clone()))?
}

impl Expanded {
    /// The providers that the host must have loaded before it applies this.
    pub fn providers(&self) -> &BTreeSet<Arc<str>> {
        &self.providers
    }

    /// Whether the plan's blueprint served, so that the template was not expanded again.
    pub fn is_reused(&self) -> bool {
        self.is_reused
    }
}
