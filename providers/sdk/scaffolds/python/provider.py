from dataclasses import dataclass
from typing import Annotated

from sinter_sdk import Existing, Provider, Resource, State


@dataclass
class Properties:
    name: Annotated[str, "Whom to greet.", {"minLength": 1}]
    greeting: str = "Hello"


@dataclass
class Attributes:
    message: str


class Greeting(Resource[Properties, Attributes]):
    """A message for somebody."""

    repeatable_create = True

    def create(self, properties: Properties) -> State[Attributes]:
        return State(self.context.unique_name, greet(properties))

    def update(self, old: Existing[Properties, Attributes], properties: Properties) -> State[Attributes]:
        return State(old.state.id, greet(properties))

    def delete(self, old: Existing[Properties, Attributes]) -> None:
        pass


def greet(properties: Properties) -> Attributes:
    return Attributes(f"{properties.greeting}, {properties.name}!")


provider = Provider("my-provider", "0.1.0", [Greeting])
