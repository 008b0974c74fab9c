"""The interfaces that the component exports."""

import itertools
import json
from typing import Any

from provider import provider
from wit_world.exports import lifecycle, look_ups, planning
from wit_world.imports import sinter_provider_types as wit

from sinter_sdk import Change, Check, http, plan
from sinter_sdk.provider import Declaration, Signature
from sinter_sdk.schema import dump, pointer

from . import composite, wire
from .call import call


def _properties(value: Any, declaration: Signature) -> Any:
    return declaration.properties.load(json.loads(value.data))


class Lifecycle:
    def describe(self) -> Any:
        needs = [lifecycle.Need(capability, reason) for capability, reason in provider.needs.items()]
        types = [
            lifecycle.ResourceType(
                name,
                declaration.description,
                json.dumps(declaration.properties_schema),
                json.dumps(declaration.attributes_schema),
                declaration.cls.state_version,
                declaration.repeatable_create,
            )
            for name, declaration in provider.types.items()
        ]
        config = json.dumps(provider.config.schema)
        return lifecycle.Manifest(provider.name, provider.version, config, needs, types)

    def create(self, context: Any, operation: Any, properties: Any) -> Any:
        def work(resource: Any, declaration: Declaration) -> Any:
            if declaration.composite:
                return composite.converge(resource, _properties(properties, declaration))
            return wire.progress(resource.create(_properties(properties, declaration)))

        return call(context, operation, work, creating=True)

    def update(self, context: Any, operation: Any, old: Any, properties: Any) -> Any:
        def work(resource: Any, declaration: Declaration) -> Any:
            desired = _properties(properties, declaration)
            if declaration.composite:
                return composite.converge(resource, desired, old)
            return wire.progress(resource.update(wire.load_old(old, declaration), desired))

        return call(context, operation, work)

    def delete(self, context: Any, operation: Any, old: Any) -> Any:
        def work(resource: Any, declaration: Declaration) -> Any:
            if declaration.composite:
                return composite.delete(old)
            return wire.progress(resource.delete(wire.load_old(old, declaration)))

        return call(context, operation, work)

    def check_complete(self, context: Any, operation: Any, check: Any) -> Any:
        verb = wire.load_verb(check.verb)

        def work(resource: Any, declaration: Declaration) -> Any:
            if declaration.composite:
                return composite.conclude(check)
            properties = _properties(check.properties, declaration)
            state = check.state and wire.load_state(check.state, declaration.attributes)
            checkpoint, old = wire.load_opaque(check.checkpoint), wire.load_old(check.old, declaration)
            return wire.progress(resource.check(Check(verb, properties, state, checkpoint, old)))

        creating = verb == "create" and check.state is None
        # The create was accepted, so its object may exist without a state.
        http.wrote = creating
        return call(context, operation, work, creating=creating)


class Planning:
    def plan(self, context: Any, old: Any, properties: Any, child: Any) -> Any:
        def work(resource: Any, declaration: Declaration) -> Any:
            data, unknown = json.loads(properties.data), properties.unknown
            change, because = _implied_change(declaration, old, data, unknown)
            stack = None
            if unknown:
                partial = plan.with_unknowns(declaration.properties_schema, data, unknown)
                change = resource.plan_unknown(wire.load_old(old, declaration), partial, change)
            else:
                desired = declaration.properties.load(data)
                change = resource.plan(wire.load_old(old, declaration), desired, change)
                stack = wire.child_stack(resource.expand(desired)) if declaration.composite else None
            if child:
                attributes = child.outputs
            else:
                schema, before = declaration.attributes_schema, old and json.loads(old.state.attributes.data)
                known = plan.foreseen(schema, change, before, data, unknown)
                later = [name for name in schema.get("properties", ()) if name not in known]
                attributes = wire.value(known | dict.fromkeys(later), [pointer("", name) for name in later])
            step = planning.Change[change.upper().replace("-", "_")]
            return planning.Proposal(step, because if change.startswith("replace") else [], attributes, stack)

        return call(context, None, work)


def _implied_change(
    declaration: Declaration, old: Any, properties: Any, unknown: list[str]
) -> tuple[Change, list[str]]:
    """The change, and the properties to name if it turns out to be a replacement."""
    if old is None:
        return "create", []
    before = json.loads(old.properties.data)
    changed = dict(plan.differences(declaration.properties_schema, before, properties, unknown))
    forcing = [place for place, replaces in changed.items() if replaces]
    is_half_there = isinstance(old.unfinished, (wit.Verb_Create, wit.Verb_Delete))
    if forcing or (is_half_there and not declaration.composite):
        return "replace-create-first", forcing
    return "update" if changed or old.unfinished else "keep", list(changed)


class Reading:
    def read(self, context: Any, id: str, properties: Any, state: Any) -> Any:
        def work(resource: Any, declaration: Declaration) -> Any:
            given = json.loads(properties.data)
            stored = state and wire.load_state(state, declaration.attributes)
            found = resource.read(id, declaration.properties.load(given), stored)
            if found is None:
                return None
            if found.unchecked and state:
                return wit.Existing(wire.value(None, [""]), wire.state(found.state), None)
            # A dataclass does not tell a property that is null from one that is absent.
            nulls = {name: None for name, item in given.items() if item is None}
            return wit.Existing(wire.value(nulls | dump(found.properties)), wire.state(found.state), None)

        return call(context, None, work)


class LookUps:
    def supported(self) -> list[Any]:
        return [
            look_ups.LookUpType(
                name, it.description, json.dumps(it.properties.schema), json.dumps(it.attributes.schema)
            )
            for name, it in provider.look_ups.items()
        ]

    def look_up(self, context: Any, properties: Any) -> Any:
        def work(source: Any, signature: Signature) -> Any:
            # A second match fails the look-up, so a generator need not fetch any further page.
            matches = itertools.islice(source.look_up(_properties(properties, signature)), 2)
            return [wire.value(match) for match in matches]

        return call(context, None, work, among=provider.look_ups)


class Actions:
    def supported(self, type_name: str) -> list[str]:
        return list(provider.types[type_name].actions)

    def act(self, context: Any, operation: Any, action: Any, old: Any) -> Any:
        def work(resource: Any, declaration: Declaration) -> Any:
            if declaration.composite:
                return composite.act(action, old)
            method = getattr(resource, action.name)
            return wire.progress(method(wire.load_old(old, declaration), json.loads(action.arguments) or {}))

        return call(context, operation, work)


class Upgrades:
    def upgrade(self, context: Any, from_version: int, old: Any) -> Any:
        def work(resource: Any, declaration: Declaration) -> Any:
            new = resource.upgrade(from_version, wire.load_existing(old, wire.PLAIN, wire.PLAIN))
            return wit.Existing(wire.value(new.properties), wire.state(new.state), old.unfinished)

        return call(context, None, work)
