"""Write sinter providers in Python: a class for each resource type, and dataclasses for its data."""

import logging

from .failures import Failure, Interrupted, NeedsReplacement, Transient, Undecidable
from .model import UNKNOWN, Change, Check, ChildStack, Context, Existing, Pending, Progress, State
from .provider import Provider
from .resource import Composite, LookUp, Resource, action
from .schema import IDENTITY, REPLACE, SECRET, STABLE, UNORDERED, WRITE_ONLY, Secret, echo

log = logging.getLogger("provider")
"""Writes to the host's log, at every level. Other loggers do so from their own level on."""
log.setLevel(logging.DEBUG)

__all__ = [
    "IDENTITY",
    "REPLACE",
    "SECRET",
    "STABLE",
    "UNKNOWN",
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
    "LookUp",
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
    "log",
]
