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
    if "properties" in schema and isinstance(old, dict) and isinstance(new, dict):
        for name, part in schema["properties"].items():
            found = differences(part, old.get(name), new.get(name), unknown, pointer(place, name))
            yield from ((inner, replaces or "x-replace" in schema) for inner, replaces in found)
    elif not is_known(place, unknown) or _canonical(schema, old) != _canonical(schema, new):
        yield place, _replaces(schema)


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


def _replaces(schema: Schema) -> bool:
    return "x-replace" in schema or any(_replaces(part) for part in schema.get("properties", {}).values())


def _canonical(schema: Schema, value: Any) -> list[str]:
    items = value if "x-unordered" in schema and isinstance(value, list) else [value]
    return sorted(json.dumps(item, sort_keys=True) for item in items)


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
