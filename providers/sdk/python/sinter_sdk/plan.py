"""What the schemas imply about a change, as the starting point of a type's own `plan`."""

import json
from collections.abc import Iterator
from typing import Any

from .model import UNKNOWN, Change
from .schema import Schema, pointer


def differences(
    schema: Schema, old: Any, new: Any, unknown: list[str], place: str = ""
) -> Iterator[tuple[str, bool]]:
    """Each place that differs or may differ, and whether that needs a new object."""
    fields, is_marked = schema.get("properties", {}), schema.get("x-replace") is True
    found = [
        (inner, replaces or is_marked)
        for name, part in fields.items()
        for inner, replaces in differences(
            part, _at(old, name), _at(new, name), unknown, pointer(place, name)
        )
    ]
    if found or (fields and isinstance(old, dict) and isinstance(new, dict)):
        yield from found
    elif not is_known(place, unknown) or _canonical(schema, old) != _canonical(schema, new):
        yield place, is_marked


def is_known(place: str, unknown: list[str]) -> bool:
    return not any(f"{it}/".startswith(f"{place}/") or place.startswith(f"{it}/") for it in unknown)


def with_unknowns(schema: Schema, properties: Any, unknown: list[str]) -> dict[str, Any]:
    """The properties, with `UNKNOWN` in each place that is."""

    def mark(value: Any, place: str) -> Any:
        if place in unknown:
            return UNKNOWN
        if isinstance(value, dict):
            return {key: mark(item, pointer(place, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [mark(item, pointer(place, index)) for index, item in enumerate(value)]
        return value

    return dict.fromkeys(schema.get("properties", ()), UNKNOWN) if "" in unknown else mark(properties, "")


def _at(value: Any, name: str) -> Any:
    return value.get(name) if isinstance(value, dict) else None


def _canonical(schema: Any, value: Any) -> str:
    """One spelling for all values that mean the same."""
    schema = schema if isinstance(schema, dict) else {}
    if isinstance(value, dict):
        fields, others = schema.get("properties", {}), schema.get("additionalProperties")
        entries = (f"{key!r}:{_canonical(fields.get(key, others), item)}" for key, item in value.items())
        return f"{{{','.join(sorted(entries))}}}"
    if isinstance(value, list):
        items = [_canonical(schema.get("items"), item) for item in value]
        return f"[{','.join(sorted(items) if schema.get('x-unordered') else items)}]"
    return json.dumps(int(value) if isinstance(value, float) and value.is_integer() else value)


def foreseen(schema: Schema, change: Change, old: Any, properties: Any, unknown: list[str]) -> dict[str, Any]:
    """The attributes that are known before `change` is made."""
    known = {}
    for name, part in schema.get("properties", {}).items():
        echoed = part.get("x-echo")
        if change == "keep" or (change == "update" and "x-stable" in part):
            known[name] = old.get(name)
        elif echoed and is_known(echoed, unknown):
            known[name] = properties.get(echoed[1:])
    return known
