"""Shows what the SDK does with each kind of answer."""

import secrets
import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sinter_sdk import (
    UNKNOWN,
    Check,
    ChildStack,
    Composite,
    Existing,
    Failure,
    Interrupted,
    LookUp,
    NeedsReplacement,
    Pending,
    Progress,
    Provider,
    Resource,
    Secret,
    State,
    action,
    http,
    log,
    net,
)


@dataclass
class Properties:
    mode: str
    value: Any = None


@dataclass
class Attributes:
    result: Any


Stored = Existing[Properties, Attributes]


def deliberate_crash():
    raise ValueError("out of cheese")


def ping(host, port, authorities):
    context = ssl.create_default_context(cadata=authorities)
    with context.wrap_socket(net.connect((host, port)), server_hostname=host) as connection:
        connection.sendall(b"ping\n")
        return connection.makefile().readline().removesuffix("\n")


class Probe(Resource[Properties, Attributes]):
    """Does what `mode` says."""

    repeatable_create = True

    def plan(self, old, properties, change):
        return self.plan_unknown(old, vars(properties), change)

    def plan_unknown(self, old, properties, change):
        if properties["mode"] == "picky":
            word = "unknown" if properties.get("value") is UNKNOWN else "known"
            raise Failure(f"value is {word}", property="/value")
        return change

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
                log.info("about to crash with %s", properties.value)
                deliberate_crash()
            case "blame":
                raise Failure("not this one", property="/value")
            case "log":
                log.debug("probe says debug")
                log.info("probe says info")
                log.warning("probe says warn")
                log.error("probe says error")
                return self.state(None)
            case "secret":
                return self.state({"open": "plain", "token": Secret(f"minted-{self.context.unique_name}")})
            case "file":
                Path(properties.value).write_text("written")
                return self.state(Path(properties.value).read_text())
            case "tls":
                return self.state(ping(**properties.value))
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
        if old.properties.mode == "file":
            Path(old.properties.value).unlink(missing_ok=True)

    def check(self, check: Check[Properties, Attributes]) -> Progress[Attributes]:
        trail = check.checkpoint + "+"
        return self.state(trail) if len(trail) == 3 else Pending(checkpoint=trail, retry_after=0.001)

    def read(self, id: str, properties: Properties, state: State[Attributes] | None) -> Stored | None:
        if properties.mode == "file" and not Path(properties.value).exists():
            return None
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

    @action
    def sign(self, old: Existing[Addressee, Message], arguments: dict[str, Any]) -> State[Message]:
        return State(old.state.id, Message(f"{old.state.attributes.message} -- {arguments['by']}"))

    def upgrade(self, from_version: int, old: Existing[Any, Any]) -> Existing[Any, Any]:
        return Existing({"addressee": old.properties["name"]}, old.state)


@dataclass
class Search:
    text: str
    prefix: str


@dataclass
class Found:
    word: str
    token: str


class Word(LookUp[Search, Found]):
    def look_up(self, properties: Search) -> list[Found]:
        words = properties.text.split()
        return [Found(word, Secret(f"minted-{word}")) for word in words if word.startswith(properties.prefix)]


provider = Provider("probe", "0.2.0", [Probe, Account, Greeting], look_ups=[Word])
