from provider import Attributes, Greeting, Properties

from sinter_sdk.testing import instance


def test_a_greeting_names_whom_it_is_for() -> None:
    state = instance(Greeting).create(Properties(name="Ann", greeting="Hi"))
    assert state.attributes == Attributes("Hi, Ann!")
