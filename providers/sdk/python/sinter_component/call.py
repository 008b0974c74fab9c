"""One call from the host: it makes the type's instance, and turns exceptions into failures."""

import json
import sys
from collections.abc import Callable, Mapping
from typing import Any

from componentize_py_types import Err
from provider import provider

from sinter_sdk import Context, Failure, http

from . import bundle, host, sockets, trace, web, wire


def call(
    context: Any,
    operation: Any,
    work: Callable[[Any, Any], Any],
    *,
    creating: bool = False,
    among: Mapping[str, Any] = provider.types,
) -> Any:
    """`creating` says that the call is part of a create whose object the host does not know yet."""
    bundle.enter()
    host.enter()
    try:
        declaration = among[context.type_name]
        resource = declaration.cls()
        resource.config = provider.config.load(json.loads(context.config))
        attempt = (operation.key, operation.uncertain, operation.abandoned) if operation else ()
        resource.context = Context(context.stack, context.resource_name, context.unique_name, *attempt)
        return work(resource, declaration)
    except BaseException as raised:
        error = _of_library(raised) or raised
        failure = error if isinstance(error, Failure) else _of_crash(error)
        # Only the author's own failure can say what became of that which was sent over TCP.
        http.wrote |= sockets.sent and not _is_deliberate(error)
        kind = failure.kind
        if kind == "transient" and http.wrote:
            kind = "interrupted"
        elif kind == "permanent" and creating:
            kind = _of_create(error, operation.uncertain)
        raise Err(wire.failure(failure, kind)) from None
    finally:
        sys.stdout.flush()


def _of_create(error: BaseException, uncertain: bool) -> str:
    """The kind for a lasting error in a create, which stays permanent only if no object can exist."""
    if isinstance(error, http.HttpError) and not http.wrote:
        # A refused repeat says nothing about the first try, and the key can still settle that later.
        return "interrupted" if uncertain else "permanent"
    return "undecidable" if not _is_deliberate(error) and (http.wrote or uncertain) else "permanent"


def _is_deliberate(error: BaseException) -> bool:
    return isinstance(error, Failure) and not isinstance(error, http.HttpError)


def _of_library(error: BaseException) -> http.HttpError | None:
    """An HTTP library's error means what the same one of the SDK's own client does."""
    found = None if isinstance(error, Failure) or trace.is_own(error) else web.failure_behind(error)
    return found and http.HttpError(
        f"{found}{trace.place(error)}", found.kind, found.status, found.retry_after
    )


def _of_crash(error: BaseException) -> Failure:
    host.log("ERROR", trace.render(error))
    return Failure(f"{type(error).__name__}: {error}{trace.place(error)}")
