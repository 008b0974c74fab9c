"""The component's entry point: joins the generated bindings to `provider` in provider.py."""

import gc

from .exports import Actions, Lifecycle, Planning, Reading, Upgrades

__all__ = ["Actions", "Lifecycle", "Planning", "Reading", "Upgrades"]

# Each call starts from a copy-on-write snapshot of this moment. A collection that walked these
# objects would copy every page that holds one.
gc.collect()
gc.freeze()
