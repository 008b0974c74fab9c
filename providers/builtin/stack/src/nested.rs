//! What all types with a child stack do alike.

use sinter_sdk::prelude::*;
use sinter_sdk::{ChildOutcome, ChildResult, ChildStack, ChildWork, Marked};

/// The parts of [`Resource`] that only pass a request on to the child.
macro_rules! passes_requests_to_its_child {
    () => {
        const REPEATABLE_CREATE: bool = true;
        const ACTIONS: &[&str] = &["suspend", "resume"];
        type Config = Empty;

        fn delete(self, _: &Call<Self>, state: State<Self>) -> Outcome<Self> {
            Ok(state.delegate(sinter_sdk::ChildWork::Delete))
        }

        fn act(self, _: &Call<Self>, action: Action, state: State<Self>) -> Outcome<Self> {
            Ok(state.delegate(sinter_sdk::ChildWork::Act(action)))
        }
    };
}
pub(crate) use passes_requests_to_its_child;

pub fn converge<R: Resource>(state: State<R>, child: ChildStack) -> Outcome<R> {
    Ok(state.delegate(ChildWork::Converge(child)))
}

/// Ends a delete or an action, and leaves a child that has converged to `converged`.
pub fn conclude<R: Resource>(
    check: &mut Check<R>,
    converged: impl FnOnce(State<R>, ChildResult) -> Outcome<R>,
) -> Outcome<R> {
    let result = check.child.take().unwrap_or(ChildOutcome::Missing).into_result()?;
    match (check.verb.clone(), result) {
        (Verb::Delete, _) => Ok(Progress::Deleted),
        (Verb::Act(_), _) => Ok(check.take_state()?.done()),
        (_, Some(result)) => converged(check.take_state()?, result),
        (_, None) => Err(Failure::permanent("the child stack is gone")),
    }
}

/// Never a replacement: whatever went wrong or changed, the child can converge from there.
pub fn propose<R: Resource, A: Serialize>(
    plan: &Plan<R>,
    child: impl FnOnce() -> Result<Option<ChildStack>>,
    attributes: impl FnOnce(&ChildResult) -> Result<Marked<A>>,
) -> Result<Proposal> {
    let proposal = Proposal::new(match &plan.old {
        None => Change::Create,
        Some(old) if old.unfinished.is_none() && plan.changed().is_empty() => Change::Keep,
        Some(_) => Change::Update,
    });
    if let Some(result) = &plan.child {
        let Marked { data, marks } = attributes(result)?;
        return Ok(proposal.attributes(&data, &marks));
    }
    Ok(match child()? {
        Some(child) => proposal.child(child),
        None => proposal,
    })
}
