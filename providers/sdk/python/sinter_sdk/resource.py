"""The classes that a resource type derives from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, Generic, TypeVar

from .failures import NeedsReplacement
from .model import A, Change, Check, ChildStack, Context, Existing, P, Pending, Progress, State

Method = TypeVar("Method", bound=Callable[..., Any])


class ResourceType(ABC, Generic[P, A]):
    """`P` and `A` are the dataclasses of the properties and attributes, and the docstring the description.

    An instance serves one call. Nothing in memory outlives it.
    """

    context: Context
    config: Any
    """The operator's settings. Annotate it again with the class that `Provider` was given."""
    state_version: ClassVar[int] = 0
    """Raise it when stored properties or state need `upgrade`."""

    def plan(self, old: Existing[P, A] | None, properties: P, change: Change) -> Change:
        """Validates properties that are all known, and may overrule the `change` that the schema implies."""
        return change

    def plan_unknown(self, old: Existing[P, A] | None, properties: dict[str, Any], change: Change) -> Change:
        """As `plan`, while some properties are not known. They are plain JSON here, with `UNKNOWN` in it."""
        return change

    def upgrade(self, from_version: int, old: Existing[Any, Any]) -> Existing[Any, Any]:
        """Carries forward what an older release stored. Properties and attributes are plain JSON here."""
        return old


class Resource(ResourceType[P, A]):
    """A type that manages an object itself. Every method but `create` must be safe to repeat."""

    repeatable_create: ClassVar[bool] = False
    """`create` makes no second object when it is called again with the same `context.key`."""

    @abstractmethod
    def create(self, properties: P) -> Progress[A]: ...

    def update(self, old: Existing[P, A], properties: P) -> Progress[A]:
        """Without this method, any change replaces the object."""
        raise NeedsReplacement("this type cannot be updated in place")

    @abstractmethod
    def delete(self, old: Existing[P, A]) -> Pending[A] | None:
        """An object that is already gone counts as deleted."""

    def check(self, check: Check[P, A]) -> Progress[A] | None:
        """Carries on an operation that answered `Pending`. A finished delete answers `None`."""
        raise NotImplementedError(f"{type(self).__name__} answered Pending, so it needs a `check` method")

    def read(self, id: str, properties: P, state: State[A] | None) -> Existing[P, A] | None:
        """The object as it is now, or `None` if it is gone. An import has no `state`."""
        raise NotImplementedError(f"{type(self).__name__} cannot be read")


class Composite(ResourceType[P, A]):
    """A type that consists of a child stack, whose outputs are its attributes."""

    @abstractmethod
    def expand(self, properties: P) -> ChildStack: ...


class LookUp(ABC, Generic[P, A]):
    """What a template's `data` section can ask for. `P` says which object is wanted, and `A` what it has."""

    context: Context
    config: Any

    @abstractmethod
    def look_up(self, properties: P) -> Iterable[A]:
        """Each object that matches. It runs with read-only grants, and the host wants exactly one."""


def action(method: Method) -> Method:
    """Offers `method(self, old, arguments) -> Progress` to `sinter act`, or as `suspend` or `resume`."""
    method.__dict__["is_action"] = True
    return method
