"""Write sinter providers in Python: a class for each resource type, and dataclasses for its data."""

from .failures import Failure, Interrupted, NeedsReplacement, Transient, Undecidable
from .model import Change, Check, ChildStack, Context, Existing, Pending, Progress, State
from .provider import Provider
from .resource import Composite, Resource, action
from .schema import IDENTITY, REPLACE, SECRET, STABLE, UNORDERED, WRITE_ONLY, Secret, echo

__all__ = [
    "IDENTITY",
    "REPLACE",
    "SECRET",
    "STABLE",
    "UNORDERED",
    "WRITE_ONLY",
    "Change",
    "Check",
    "ChildStack",
    "Composite",
    "Context",
    "Existing",
    "Failure",
    "Interrupted",
    "NeedsReplacement",
    "Pending",
    "Progress",
    "Provider",
    "Resource",
    "Secret",
    "State",
    "Transient",
    "Undecidable",
    "action",
    "echo",
]
