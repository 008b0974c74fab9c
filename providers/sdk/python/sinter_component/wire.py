"""Converts between the SDK's types and the generated ones."""

import json
from typing import Any

from wit_world.imports import sinter_provider_types as wit

from sinter_sdk import ChildStack, Existing, Failure, Pending, State
from sinter_sdk.provider import Declaration
from sinter_sdk.schema import Shape, dump, masked

PLAIN = Shape({}, lambda data: data)

_encode = json.JSONEncoder(allow_nan=False, separators=(",", ":")).encode
_VERBS = {wit.Verb_Create: "create", wit.Verb_Update: "update", wit.Verb_Delete: "delete"}


def load_verb(verb: Any) -> str:
    return _VERBS.get(type(verb)) or str(verb.value)


def load_opaque(data: bytes) -> Any:
    return json.loads(data.decode()) if data else None


def load_state(state: Any, attributes: Shape) -> State[Any]:
    data = json.loads(state.attributes.data)
    return State(state.id, attributes.load(data or None), state.reference, load_opaque(state.private))


def load_existing(old: Any, properties: Shape, attributes: Shape) -> Existing[Any, Any]:
    return Existing(
        properties.load(json.loads(old.properties.data)),
        load_state(old.state, attributes),
        old.unfinished and load_verb(old.unfinished),
    )


def load_old(old: Any, declaration: Declaration) -> Existing[Any, Any] | None:
    return None if old is None else load_existing(old, declaration.properties, declaration.attributes)


def value(data: Any, unknown: list[str] | None = None) -> Any:
    secrets: list[str] = []
    return wit.Value(_encode(dump(data, secrets)), secrets, unknown or [])


def opaque(data: Any) -> bytes:
    return b"" if data is None else _encode(dump(data)).encode()


def text(given: object, what: str) -> str:
    """The bindings would trap on anything else, and lose the reason."""
    if not isinstance(given, str):
        raise TypeError(f"{what} must be a str, not {type(given).__name__}")
    return given.encode(errors="replace").decode()


def state(given: State[Any] | None) -> Any:
    if given is None:
        return None
    if not isinstance(given, State):
        raise TypeError(f"expected a State, not {type(given).__name__}")
    reference = None if given.reference is None else text(given.reference, "a reference")
    attributes = value({} if given.attributes is None else given.attributes)
    return wit.State(text(given.id, "an id"), reference, attributes, opaque(given.private))


def progress(answer: State[Any] | Pending[Any] | None) -> Any:
    if not isinstance(answer, Pending):
        return wit.Progress_Done(state(answer))
    note = None if answer.note is None else masked(text(answer.note, "a note"))
    delay = _milliseconds(answer.retry_after)
    return wit.Progress_Pending(wit.Waiting(state(answer.state), opaque(answer.checkpoint), delay, note))


def child_stack(child: ChildStack) -> Any:
    template = child.template if isinstance(child.template, str) else _encode(dump(child.template))
    return wit.ChildStack(wit.TemplateSource_Inline(template), value(child.parameters), list(child.keep))


def failure(given: Failure, kind: str) -> Any:
    return wit.Failure(
        wit.FailureKind[kind.upper().replace("-", "_")],
        masked(text(str(given), "a message")),
        given.property,
        state(given.state),
        _milliseconds(given.retry_after),
    )


def _milliseconds(seconds: float | None) -> int | None:
    return None if seconds is None else min(max(round(seconds * 1000), 0), 2**32 - 1)
