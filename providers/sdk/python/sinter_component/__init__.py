"""The component's entry point: joins the generated bindings to `provider` in provider.py.

All of this runs while the component is built. Each call starts from a snapshot of its end.
"""

import gc
import sys

sys.pycache_prefix = "/1/bytecode"

from . import bundle  # noqa: E402

bundle.install()

from . import host, libraries, sockets  # noqa: E402

host.install()
libraries.install()
with sockets.unavailable():
    from .exports import Actions, Lifecycle, LookUps, Planning, Reading, Upgrades
sockets.install()
bundle.fill()

__all__ = ["Actions", "Lifecycle", "LookUps", "Planning", "Reading", "Upgrades"]

# The snapshot is copied on write. A collection that walked these objects would copy all their pages.
gc.collect()
gc.freeze()
