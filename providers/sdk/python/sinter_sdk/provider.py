"""A provider, and what the SDK derives from its classes."""

import inspect
import typing
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from .resource import Composite, LookUp, Resource, ResourceType
from .schema import Schema, shape_of


@dataclass
class _NoConfig:
    pass


class Signature:
    """A class of a resource type or a look-up, with the shapes of its data."""

    def __init__(self, cls: type[Any]) -> None:
        if inspect.isabstract(cls):
            raise TypeError(f"{cls.__name__} lacks {', '.join(sorted(cls.__abstractmethods__))}")
        self.cls = cls
        self.description = inspect.cleandoc(cls.__doc__ or "")
        self.properties, self.attributes = (shape_of(argument) for argument in _type_arguments(cls))


class Declaration(Signature):
    """A resource type, with what its methods say of it."""

    def __init__(self, cls: type[ResourceType[Any, Any]]) -> None:
        super().__init__(cls)
        self.composite = issubclass(cls, Composite)
        self.repeatable_create = getattr(cls, "repeatable_create", True)
        self.actions = (
            ["suspend", "resume"]
            if self.composite
            else [name for name, member in inspect.getmembers(cls) if hasattr(member, "is_action")]
        )

        self.properties_schema: Schema = dict(self.properties.schema)
        if not self.composite and not self._defines("plan") and not self._defines("plan_unknown"):
            self.properties_schema["x-plan"] = False
        if not self.composite and not self._defines("update"):
            self.properties_schema["x-replace"] = True
        if not self._defines("read"):
            self.properties_schema["x-read"] = False
        # An object that is still being made may have no attributes yet.
        self.attributes_schema: Schema = {**self.attributes.schema, "required": []}

    def _defines(self, method: str) -> bool:
        return getattr(self.cls, method, None) not in (None, getattr(Resource, method))


def _type_arguments(cls: type) -> tuple[Any, ...]:
    for ancestor in cls.__mro__:
        for base in vars(ancestor).get("__orig_bases__", ()):
            arguments = typing.get_args(base)
            if len(arguments) == 2 and not any(isinstance(it, typing.TypeVar) for it in arguments):
                return arguments
    raise TypeError(f"{cls.__name__} must name its dataclasses, as in Resource[Properties, Attributes]")


class Provider:
    """Assign one to `provider` in provider.py."""

    def __init__(
        self,
        name: str,
        version: str,
        types: Iterable[type[ResourceType[Any, Any]]],
        *,
        config: type = _NoConfig,
        needs: Mapping[str, str] | None = None,
        look_ups: Iterable[type[LookUp[Any, Any]]] = (),
    ) -> None:
        """`config` is a dataclass. `needs` gives the reason for each key of `allow` that is asked for."""
        self.name = name
        self.version = version
        self.types = {cls.__name__: Declaration(cls) for cls in types}
        self.look_ups = {cls.__name__: Signature(cls) for cls in look_ups}
        self.config = shape_of(config)
        self.needs = dict(needs or {})
