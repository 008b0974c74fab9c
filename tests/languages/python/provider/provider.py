"""Vault's policies through requests and through httpx, and a type that runs checks."""

import importlib
from dataclasses import dataclass
from typing import Annotated, Any

import extras  # noqa: F401
import httpx
import requests

from sinter_sdk import IDENTITY, REPLACE, Existing, Provider, Resource, State

print("A print while the provider is built leaves nothing behind that a call trips over.")


@dataclass
class Config:
    vault: str


@dataclass
class Policy:
    name: Annotated[str, REPLACE, IDENTITY]
    rules: str


@dataclass
class Nothing:
    pass


class Policies(Resource[Policy, Nothing]):
    repeatable_create = True

    def send(self, method, name, **options):
        return self.client().request(method, f"{self.config.vault}/v1/sys/policies/acl/{name}", **options)

    def create(self, properties):
        self.send("PUT", properties.name, json={"policy": properties.rules}).raise_for_status()
        return State(properties.name)

    def update(self, old, properties):
        return self.create(properties)

    def delete(self, old):
        self.send("DELETE", old.state.id).raise_for_status()

    def read(self, id, properties, state):
        response = self.send("GET", id)
        if response.status_code == 404:
            return None
        response.raise_for_status()
        return Existing(Policy(id, response.json()["data"]["policy"]), State(id))


class ByRequests(Policies):
    client = requests.Session


class ByHttpx(Policies):
    client = httpx.Client


@dataclass
class Call:
    function: str
    arguments: list[Any]


@dataclass
class Outcome:
    result: Any


class Check(Resource[Call, Outcome]):
    """Calls a function of checks.py, which nothing has imported before."""

    repeatable_create = True

    def create(self, properties):
        function = getattr(importlib.import_module("checks"), properties.function)
        return State(self.context.unique_name, Outcome(function(*properties.arguments)))

    def delete(self, old):
        pass


provider = Provider("libraries", "0.1.0", [ByRequests, ByHttpx, Check], config=Config)
