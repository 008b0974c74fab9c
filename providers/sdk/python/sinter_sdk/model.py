"""What a resource type is given, and what it answers."""

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar

P = TypeVar("P")
A = TypeVar("A")

Change = Literal["keep", "create", "update", "replace-create-first", "replace-delete-first"]


class _Unknown(enum.Enum):
    UNKNOWN = enum.auto()

    def __bool__(self) -> bool:
        raise TypeError("this value is not known yet: test it with `is UNKNOWN`")


UNKNOWN = _Unknown.UNKNOWN
"""In `plan_unknown`, a value that is known only once another resource has converged."""


@dataclass(slots=True)
class Context:
    """Says which resource a call is about, and which operation it belongs to."""

    stack: str
    resource_name: str
    unique_name: str
    """A DNS label that this object alone has, for its whole life."""
    key: str = ""
    """The same in every call of one operation, and in no other. Empty outside an operation."""
    uncertain: bool = False
    """An earlier call with this key may have taken effect, and its answer was lost."""
    abandoned: bool = False
    """Nobody waits for this operation any more. Call it off, if that is possible."""


@dataclass(slots=True)
class State(Generic[A]):
    """What the host remembers of a real object."""

    id: str
    attributes: A | None = None
    reference: str | None = None
    """What a template gets for the resource, where that is not `id`."""
    private: Any = None
    """JSON that is stored encrypted, given back to the provider and shown to nobody."""


@dataclass(slots=True)
class Existing(Generic[P, A]):
    """An object as its last operation left it."""

    properties: P
    state: State[A]
    unfinished: str | None = None
    """The verb of that operation if it failed or was abandoned: the object may not match `properties`."""
    unchecked: bool = False
    """From `read`: nothing could be compared, so a drift check must not call the object in sync."""


@dataclass(slots=True)
class Pending(Generic[A]):
    """The work is under way elsewhere, so the host calls `check` later."""

    state: State[A] | None = None
    """Give it as soon as the object has an id, so that it can always be cleaned up."""
    checkpoint: Any = None
    """JSON that `check` gets back."""
    retry_after: float | None = None
    """In seconds. Without it the host backs off by itself."""
    note: str | None = None


Progress = State[A] | Pending[A]


@dataclass(slots=True)
class Check(Generic[P, A]):
    """An operation that answered `Pending`."""

    verb: str
    """`create`, `update`, `delete` or the name of an action."""
    properties: P
    state: State[A] | None
    """The latest state that the provider gave."""
    checkpoint: Any
    old: Existing[P, A] | None
    """The object before an update, delete or action began."""


@dataclass(slots=True)
class ChildStack:
    """The resources that a `Composite` consists of."""

    template: str | Mapping[str, Any]
    """A template's text, or its structure. Pass data in `parameters`, where it stays data."""
    parameters: Mapping[str, Any] = field(default_factory=dict)
    keep: Sequence[str] = ()
    """Resources to leave as they are for now."""
