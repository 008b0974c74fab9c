"""One call from the host: it makes the type's instance, and turns exceptions into failures."""

import json
import sys
from collections.abc import Callable
from typing import Any

from componentize_py_types import Err
from provider import provider

from sinter_sdk import Context, Failure, http
from sinter_sdk.provider import Declaration

from . import transport, wire

http.transport = transport.send


def call(
    context: Any, operation: Any, work: Callable[[Any, Declaration], Any], *, creating: bool = False
) -> Any:
    """`creating` says that the call is part of a create whose object the host does not know yet."""
    try:
        declaration = provider.types[context.type_name]
        resource = declaration.cls()
        resource.config = provider.config.load(json.loads(context.config))
        attempt = (operation.key, operation.uncertain, operation.abandoned) if operation else ()
        resource.context = Context(context.stack, context.resource_name, context.unique_name, *attempt)
        return work(resource, declaration)
    except BaseException as error:
        failure = error if isinstance(error, Failure) else Failure(_describe(error))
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
    is_deliberate = isinstance(error, Failure) and not isinstance(error, http.HttpError)
    return "undecidable" if not is_deliberate and (http.wrote or uncertain) else "permanent"


def _describe(error: BaseException) -> str:
    """Names the exception, and the last line of the provider's own code that it passed."""
    place = ""
    frame = error.__traceback__
    while frame:
        module = frame.tb_frame.f_globals.get("__name__", "").partition(".")[0]
        if module not in sys.stdlib_module_names and module not in ("sinter_sdk", "sinter_component"):
            place = f" ({frame.tb_frame.f_code.co_filename.rpartition('/')[2]}:{frame.tb_lineno})"
        frame = frame.tb_next
    return f"{type(error).__name__}: {error}{place}"
