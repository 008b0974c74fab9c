"""Derives JSON Schemas from type annotations, and converts between JSON and those types.

In `Annotated[T, ...]`, a string is a description and a mapping holds schema keywords.
"""

import dataclasses
import enum
import types
import typing
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, NamedTuple

Schema = dict[str, Any]

REPLACE: Schema = {"x-replace": True}
IDENTITY: Schema = {"x-identity": True}
SECRET: Schema = {"x-secret": True}
STABLE: Schema = {"x-stable": True}
UNORDERED: Schema = {"x-unordered": True}
WRITE_ONLY: Schema = {"writeOnly": True}

_SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean", types.NoneType: "null"}


def echo(name: str) -> Schema:
    """Marks an attribute that equals the property `name`, so that a preview knows it."""
    return {"x-echo": pointer("", name)}


def pointer(parent: str, key: str | int) -> str:
    """The JSON Pointer of `key` within `parent`."""
    return f"{parent}/{str(key).replace('~', '~0').replace('/', '~1')}"


class Secret(str):
    """Text that the host masks and encrypts, wherever in an answer, a message or a log it stands."""

    __slots__ = ()

    def __new__(cls, text: object = "") -> "Secret":
        _issued.add(str.__str__(secret := super().__new__(cls, text)))
        return secret

    def __repr__(self) -> str:
        return "(secret)"


_issued: set[str] = set()
"""Those that the provider has made. The host knows them only once they are in a state."""
_SHORTEST_MASKED = 4


def masked(text: str) -> str:
    for secret in sorted(_issued, key=len, reverse=True):
        text = text.replace(secret, "(secret)") if len(secret) >= _SHORTEST_MASKED else text
    return text


class Shape(NamedTuple):
    """A type's schema, and the function that makes the type from JSON that is not null."""

    schema: Schema
    convert: Callable[[Any], Any]

    def load(self, data: Any) -> Any:
        return None if data is None else self.convert(data)


def _same(data: Any) -> Any:
    return data


def shape_of(annotation: Any, within: tuple[type, ...] = ()) -> Shape:
    """Runs while the provider is built, so that a call pays nothing for it."""
    origin, arguments = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if origin is Annotated:
        schema, convert = shape_of(arguments[0], within)
        for note in arguments[1:]:
            schema = {**schema, **({"description": note} if isinstance(note, str) else note)}
        return Shape(schema, convert)
    if origin is Any or origin is object:
        return Shape({}, _same)
    if origin is Secret:
        # The host masks these itself, together with any longer secret that holds one.
        return Shape({"type": "string", **SECRET}, lambda data: str.__new__(Secret, data))
    if origin in _SCALARS:
        return Shape({"type": _SCALARS[origin]}, int if origin is int else _same)
    if origin is Literal:
        return Shape({"enum": list(arguments)}, _same)
    if origin is typing.Union or origin is types.UnionType:
        return _union([shape_of(argument, within) for argument in arguments])
    if origin is list:
        item = shape_of(arguments[0] if arguments else Any, within)
        return Shape({"type": "array", "items": item.schema}, lambda data: [item.load(it) for it in data])
    if origin is dict:
        item = shape_of(arguments[1] if arguments else Any, within)
        return Shape(
            {"type": "object", "additionalProperties": item.schema},
            lambda data: {key: item.load(it) for key, it in data.items()},
        )
    if isinstance(origin, type) and issubclass(origin, enum.Enum):
        return Shape({"enum": [member.value for member in origin]}, origin)
    if isinstance(origin, type) and dataclasses.is_dataclass(origin):
        return _record(origin, within)
    raise TypeError(
        f"{annotation!r} has no JSON form: use str, int, float, bool, Secret, Any, Literal, "
        "an Enum, list, dict, a dataclass or a union"
    )


def _union(shapes: list[Shape]) -> Shape:
    others = [shape for shape in shapes if shape.schema.get("type") != "null"]
    if len(others) == 1:
        # Keywords such as `x-secret` stay at the top, where the host looks for them.
        schema = dict(others[0].schema)
        if "type" in schema:
            schema["type"] = [schema["type"], "null"]
        if "enum" in schema:
            schema["enum"] = [*schema["enum"], None]
        return Shape(schema, others[0].convert)
    if any(shape.convert not in (_same, int) for shape in others):
        raise TypeError("a union can join scalars, or one type and None; use Any for other mixtures")
    return Shape({"anyOf": [shape.schema for shape in shapes]}, _same)


def _record(record: type[Any], within: tuple[type, ...]) -> Shape:
    if record in within:
        raise TypeError(f"{record.__name__} contains itself; use Any for the inner one")
    hints = typing.get_type_hints(record, include_extras=True)
    shapes: dict[str, Shape] = {}
    properties: Schema = {}
    required: list[str] = []
    for field in dataclasses.fields(record):
        try:
            shapes[field.name] = shape_of(hints[field.name], (*within, record))
        except TypeError as error:
            raise TypeError(f"{record.__name__}.{field.name}: {error}") from None
        properties[field.name] = dict(shapes[field.name].schema)
        default = field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
        if default is dataclasses.MISSING:
            required.append(field.name)
        elif default is not None:
            properties[field.name]["default"] = dump(default)

    def convert(data: Mapping[str, Any]) -> Any:
        given = {name: shape.load(data[name]) for name, shape in shapes.items() if name in data}
        # An import may lack required properties.
        return record(**(dict.fromkeys(required) | given))

    schema = {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
    return Shape(schema, convert)


def dump(value: Any, secrets: list[str] | None = None, place: str = "") -> Any:
    """Makes JSON of `value`, and adds the pointer of each `Secret` in it to `secrets`."""
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, Secret) and secrets is not None:
        secrets.append(place)
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, (list, tuple)):
        return [dump(item, secrets, pointer(place, index)) for index, item in enumerate(value)]
    if dataclasses.is_dataclass(value):
        fields = ((field, getattr(value, field.name)) for field in dataclasses.fields(value))
        value = {field.name: item for field, item in fields if item is not None or field.default is not None}
    elif not isinstance(value, Mapping):
        raise TypeError(f"a {type(value).__name__} at {place or '/'} has no JSON form")
    return {key: dump(item, secrets, pointer(place, key)) for key, item in value.items()}
