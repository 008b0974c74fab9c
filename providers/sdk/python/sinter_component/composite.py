"""The life of a `Composite`: each operation is handed to its child stack."""

from typing import Any

from wit_world.imports import sinter_provider_types as wit

from sinter_sdk import Composite, Failure, State

from . import wire


def converge(resource: Composite[Any, Any], properties: Any, old: Any = None) -> Any:
    work = wit.ChildWork_Converge(wire.child_stack(resource.expand(properties)))
    return _delegate(work, old.state if old else wire.state(State(resource.context.unique_name)))


def delete(old: Any) -> Any:
    return _delegate(wit.ChildWork_Delete(), old.state)


def act(action: Any, old: Any) -> Any:
    return _delegate(wit.ChildWork_Act(action), old.state)


def _delegate(work: Any, state: Any) -> Any:
    return wit.Progress_Child(wit.Delegation(work, state, b""))


def conclude(check: Any) -> Any:
    verb, outcome = wire.load_verb(check.verb), check.child
    if isinstance(outcome, wit.ChildOutcome_Failed):
        raise Failure(outcome.value)
    if isinstance(outcome, wit.ChildOutcome_Cancelled):
        raise Failure("the child stack was cancelled")
    if verb == "delete":
        return wit.Progress_Done(None)
    if not isinstance(outcome, wit.ChildOutcome_Complete):
        raise Failure("the child stack is missing")
    if verb in ("create", "update"):
        check.state.attributes = outcome.value.outputs
    return wit.Progress_Done(check.state)
