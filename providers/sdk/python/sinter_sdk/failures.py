"""Exceptions that tell the host how a call failed."""

from typing import Any

from .model import State


class Failure(Exception):
    """Trying again will not help. A create raises this without a `state` only if nothing exists."""

    kind = "permanent"

    def __init__(
        self,
        message: str,
        *,
        property: str | None = None,
        state: State[Any] | None = None,
        retry_after: float | None = None,
    ) -> None:
        """`property` is a JSON Pointer, `state` what exists all the same, and `retry_after` in seconds."""
        super().__init__(message)
        self.property = property
        self.state = state
        self.retry_after = retry_after


class Transient(Failure):
    """Nothing changed, and the host tries again."""

    kind = "transient"


class Interrupted(Failure):
    """The call may have taken effect. The host calls again with `context.uncertain` set."""

    kind = "interrupted"


class Undecidable(Failure):
    """There is no way to find out whether the call took effect, so a person decides."""

    kind = "undecidable"


class NeedsReplacement(Failure):
    """From an update: this change needs a new object."""

    kind = "needs-replacement"
