"""Databases in an HTTP API that takes a while to make them."""

from dataclasses import dataclass
from typing import Annotated, Any

from sinter_sdk import (
    IDENTITY,
    REPLACE,
    STABLE,
    WRITE_ONLY,
    Change,
    Check,
    Existing,
    Failure,
    Pending,
    Progress,
    Provider,
    Resource,
    Secret,
    State,
    echo,
    http,
)


@dataclass
class Config:
    base_url: str


@dataclass
class Properties:
    name: Annotated[str, REPLACE, IDENTITY, {"minLength": 1}]
    size: Annotated[int, "In GiB. A smaller size needs a new database.", {"minimum": 1}] = 10
    password: Annotated[Secret | None, WRITE_ONLY] = None


@dataclass
class Attributes:
    name: Annotated[str, echo("name")]
    address: Annotated[str, STABLE]


Stored = Existing[Properties, Attributes]


class Database(Resource[Properties, Attributes]):
    """A database, at /databases."""

    config: Config
    repeatable_create = True

    def plan(self, old: Stored | None, properties: Properties, change: Change) -> Change:
        shrinks = old and properties.size < old.properties.size
        return "replace-delete-first" if shrinks and change == "update" else change

    def create(self, properties: Properties) -> Progress[Attributes]:
        # The API answers a repeated key with the first database, so a lost answer makes no second one.
        headers = {"Idempotency-Key": self.context.key}
        return progress(http.request("POST", self.url(), json=properties, headers=headers).json())

    def update(self, old: Stored, properties: Properties) -> Progress[Attributes]:
        return progress(http.request("PUT", self.url(old.state.id), json=properties).json())

    def delete(self, old: Stored) -> Pending[Attributes] | None:
        response = http.request("DELETE", self.url(old.state.id))
        # Only the object's own address shows that it is gone: a 404 to DELETE may be about the route.
        if http.request("GET", self.url(old.state.id)).status == 404:
            return None
        response.ok()
        return Pending(note="deleting")

    def check(self, check: Check[Properties, Attributes]) -> Progress[Attributes] | None:
        assert check.state
        response = http.request("GET", self.url(check.state.id))
        if check.verb == "delete":
            return None if response.status == 404 else Pending(note=response.json()["status"])
        return progress(response.json())

    def read(self, id: str, properties: Properties, state: State[Attributes] | None) -> Stored | None:
        response = http.request("GET", self.url(id))
        if response.status == 404:
            return None
        database = response.json()
        return Existing(Properties(database["name"], database["size"]), state_of(database))

    def url(self, id: str | None = None) -> str:
        return f"{self.config.base_url}/databases" + ("" if id is None else f"/{http.segment(id)}")


def state_of(database: dict[str, Any]) -> State[Attributes]:
    return State(database["id"], Attributes(database["name"], f"{database['id']}.db.example.test"))


def progress(database: dict[str, Any]) -> Progress[Attributes]:
    state, status = state_of(database), database["status"]
    if status == "failed":
        raise Failure("the database failed to start", state=state)
    return state if status == "ready" else Pending(state, note=status)


provider = Provider("databases", "0.1.0", [Database], config=Config, needs={"http": "to reach `base_url`"})
