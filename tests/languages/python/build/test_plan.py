"""What the SDK proposes to a type's own `plan`. It replaces nothing that the host would keep or update."""

import pytest

from sinter_sdk import REPLACE, UNORDERED, plan

SCHEMA = {
    "properties": {
        "weight": REPLACE,
        "note": {"x-replace": False},
        "rules": {**REPLACE, "items": {"properties": {"ports": UNORDERED}}},
        "spec": {"properties": {"zone": REPLACE, "size": {}}},
        "disk": {**REPLACE, "properties": {"size": {}}},
    }
}


@pytest.mark.parametrize(
    ("old", "new", "unknown", "expected"),
    [
        ({}, {"spec": {"size": 1}}, [], {"/spec/size": False}),
        ({"spec": {"size": 1}}, {}, [], {"/spec/size": False}),
        ({}, {"spec": {}}, [], {"/spec": False}),
        ({}, {"spec": {"zone": "a"}}, [], {"/spec/zone": True}),
        ({}, {"spec": None}, ["/spec"], {"/spec/zone": True, "/spec/size": False}),
        ({}, {"disk": {}}, [], {"/disk": True}),
        ({"disk": {}}, {"disk": {"size": None}}, [], {}),
        ({"note": "a"}, {"note": "b"}, [], {"/note": False}),
        ({"weight": 2}, {"weight": 2.0}, [], {}),
        ({"weight": 1}, {"weight": True}, [], {"/weight": True}),
        ({"rules": [{"ports": [1, 2]}]}, {"rules": [{"ports": [2, 1]}]}, [], {}),
        ({"rules": [{"ports": [1]}, {}]}, {"rules": [{}, {"ports": [1]}]}, [], {"/rules": True}),
    ],
)
def test_only_a_marked_place_that_differs_needs_a_new_object(old, new, unknown, expected):
    assert dict(plan.differences(SCHEMA, old, new, unknown)) == expected
