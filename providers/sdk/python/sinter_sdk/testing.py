"""For unit tests, which run a provider's classes natively."""

from typing import Any, TypeVar

from .model import Context
from .resource import LookUp, ResourceType

T = TypeVar("T", bound=ResourceType[Any, Any] | LookUp[Any, Any])


def instance(cls: type[T], config: Any = None, *, uncertain: bool = False) -> T:
    """An instance of a resource type or a look-up, as the host makes one for each call."""
    made = cls()
    made.config = config
    made.context = Context("test", "resource", "test-resource", "key", uncertain)
    return made
