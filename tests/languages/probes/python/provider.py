"""Shows what the SDK does with each kind of answer."""

import secrets
from dataclasses import dataclass
from typing import Any

from sinter_sdk import (
    Check,
    ChildStack,
    Composite,
    Existing,
    Failure,
    Interrupted,
    NeedsReplacement,
    Pending,
    Progress,
    Provider,
    Resource,
    Secret,
    State,
    action,
    http,
)


@dataclass
class Properties:
    mode: str
    value: Any = None


@dataclass
class Attributes:
    result: Any


Stored = Existing[Properties, Attributes]


class Probe(Resource[Properties, Attributes]):
    """Does what `mode` says."""

    repeatable_create = True

    def create(self, properties: Properties) -> Progress[Attributes]:
        match properties.mode:
            case "steps":
                return Pending(checkpoint="a", retry_after=0.001)
            case "lost" if not self.context.uncertain:
                raise Interrupted("no answer", retry_after=0.001)
            case "lost":
                return self.state("found again")
            case "half":
                raise Failure("half made", state=self.state(None))
            case "crash":
                raise ValueError("out of cheese")
            case "post":
                body, headers = {"text": "é" * 50000}, {"Idempotency-Key": self.context.key}
                return self.state(http.request("POST", properties.value, json=body, headers=headers).json())
            case "post-and-crash":
                return self.state(http.request("POST", properties.value, json={}).json()["absent"])
        return self.state(properties.value)

    def update(self, old: Stored, properties: Properties) -> Progress[Attributes]:
        if properties.mode != old.properties.mode:
            raise NeedsReplacement("another mode")
        return self.state(properties.value)

    def delete(self, old: Stored) -> None:
        pass

    def check(self, check: Check[Properties, Attributes]) -> Progress[Attributes]:
        trail = check.checkpoint + "+"
        return self.state(trail) if len(trail) == 3 else Pending(checkpoint=trail, retry_after=0.001)

    def read(self, id: str, properties: Properties, state: State[Attributes] | None) -> Stored | None:
        return state and Existing(properties, state, unchecked=True)

    @action
    def recall(self, old: Stored, arguments: dict[str, Any]) -> State[Attributes]:
        raise Failure(f"{old.state.private} and {arguments['word']}")

    def state(self, result: Any) -> State[Attributes]:
        return State(self.context.unique_name, Attributes(result), private="kept")


@dataclass
class Login:
    user: str


@dataclass
class Credentials:
    user: str
    line: str


class Account(Composite[Login, Credentials]):
    def expand(self, properties: Login) -> ChildStack:
        template = {
            "parameters": {"user": {"type": "string"}, "token": {"type": "string"}},
            "resources": {"line": {"type": "test::Value", "properties": {"value": "${params.token}"}}},
            "outputs": {"user": {"value": "${params.user}"}, "line": {"value": "${line.value}"}},
        }
        return ChildStack(template, {"user": properties.user, "token": Secret(f"token-of-{properties.user}")})


@dataclass
class Addressee:
    addressee: str


@dataclass
class Message:
    message: str


class Greeting(Resource[Addressee, Message]):
    """A later release of the scaffold's type, in which `name` has become `addressee`."""

    state_version = 1

    def create(self, properties: Addressee) -> State[Message]:
        return State(self.context.unique_name, Message(secrets.token_hex()))

    def delete(self, old: Existing[Addressee, Message]) -> None:
        pass

    def upgrade(self, from_version: int, old: Existing[Any, Any]) -> Existing[Any, Any]:
        return Existing({"addressee": old.properties["name"]}, old.state)


provider = Provider("probe", "0.2.0", [Probe, Account, Greeting])
