"""TCP, as far as `allow.tcp` grants it. `socket` and `ssl` work too."""

import socket
from typing import Any


def connect(address: tuple[str, int], *arguments: Any, **options: Any) -> socket.socket:
    """As `socket.create_connection`, for a protocol that starts TLS after it has spoken in clear.

    The host holds the connection. It always blocks, and no time-out but the call's ends a wait.
    """
    return _create_connection(address, *arguments, **options)


# A provider may put `connect` in its place.
_create_connection = socket.create_connection
