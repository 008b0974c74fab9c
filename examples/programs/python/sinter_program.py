"""Declares a stack from a program that `sinter up --program` runs."""

from __future__ import annotations

import http.client
import json
import os
import re
import socket
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar
from urllib.parse import urlsplit

T = TypeVar("T")
Path = tuple[str | int, ...]

_MOST_REQUESTS = 64
_HEARTBEAT_SECONDS = 10
_PATIENCE_SECONDS = 60
# A map whose only key is one of these would be taken for a call of a template function.
_FUNCTION = re.compile(
    r"(get|list|map|str)_\w+|Fn::\w+|Ref|and|contains|digest|equals|filter|if|make_url|not|or|repeat"
    r"|resource_facade|yaql"
)


class SinterError(Exception):
    """A resource failed, or the run is over."""


class Output:
    """A value that is known once its resources have converged. Whatever is given one depends on them."""

    def __init__(self, resources: Iterable[Resource], expression: Callable[[bool], Any]) -> None:
        """`expression` writes the value in the template language, as a secret if it is asked to."""
        self._resources = frozenset(resources)
        self._expression = expression

    def __str__(self) -> str:
        raise TypeError("an output is not text yet: use concat(), apply() or get()")


class Reference(Output):
    """A resource's id or attribute. It is sent as a reference, so a secret never enters the program."""

    def __init__(self, resource: Resource, path: Path) -> None:
        super().__init__([resource], lambda hidden: resource._refer(path, hidden))
        self._resource, self._path = resource, path

    def __getitem__(self, key: str | int) -> Reference:
        return Reference(self._resource, (*self._path, key))

    __iter__ = None

    def apply(self, function: Callable[[Any], Any]) -> Output:
        """Computes data from the value. In a preview that lacks the value, the result is unknown too."""

        def expression(hidden: bool) -> Any:
            value, unknown = self._resource._look_up(self._path)
            return self._resource._refer(unknown, hidden) if unknown else _encode(function(value), hidden)

        return Output([self._resource], expression)

    def get(self, if_unknown: T) -> T:
        """Waits for the value, which a preview may lack. All that is declared later depends on it."""
        value, unknown = self._resource._look_up(self._path)
        self._resource._stack._observe(self._resource)
        return if_unknown if unknown else value


class Resource:
    """`resource["name"]` is an attribute, and `resource.id` what a template's `${resource.id}` is."""

    def __init__(self, stack: Stack, name: str, dependencies: frozenset[Resource]) -> None:
        self.name = name
        self._stack = stack
        self._dependencies = dependencies
        self._answer: Future[dict[str, Any]] = Future()

    @property
    def id(self) -> Reference:
        return Reference(self, ("id",))

    def __getitem__(self, attribute: str) -> Reference:
        return Reference(self, ("attributes", attribute))

    __iter__ = None

    def _refer(self, path: Path, hidden: bool) -> Any:
        if hidden:
            steps = ".id" if path == ("id",) else "".join(f"[{_literal(key)}]" for key in path[1:])
            return f"${{sensitive({self.name}{steps})}}"
        return (
            {"get_resource": self.name} if path == ("id",) else {"get_attr": [self.name, *_encode(path[1:])]}
        )

    def _look_up(self, path: Path) -> tuple[Any, Path | None]:
        """The value at `path`, or else the path of something in it that is unknown."""
        answer = self._answer.result()
        if _overlap(path, answer["secret"]):
            raise TypeError(f"{self.name}.{path[-1]} is or holds a secret: pass it on, or use concat()")
        if unknown := _overlap(path, answer["unknown"]):
            return None, unknown
        value: Any = answer
        for key in path:
            value = value[key]
        return value, None


def _overlap(path: Path, pointers: list[str]) -> Path | None:
    """The longer of `path` and the first JSON Pointer that lies above or below it."""
    for pointer in pointers:
        keys = tuple(key.replace("~1", "/").replace("~0", "~") for key in pointer.split("/")[1:])
        if all(str(ours) == theirs for ours, theirs in zip(path, keys, strict=False)):
            return (*path, *keys[len(path) :])
    return None


def concat(*parts: str | int | Output) -> Output:
    """Joins text and outputs. The result is secret if any part is."""
    named = {f"<{index}>": part for index, part in enumerate(parts)}

    def expression(hidden: bool) -> Any:
        if hidden:
            # Text that holds a secret is secret, and an empty one masks nothing elsewhere.
            return concat(*parts, secret(""))._expression(False)
        return {"str_replace": {"template": "".join(named), "params": _encode(named)}}

    return Output(_uses(parts), expression)


def secret(value: Any) -> Output:
    """Marks data or an output as secret. The host masks it, and all that is made from it."""
    value = _copy(value)
    return Output(_uses(value), lambda _: _encode(value, hidden=True))


def _items(value: Any) -> Iterable[Any]:
    return value.values() if isinstance(value, Mapping) else value if isinstance(value, list | tuple) else ()


def _uses(value: Any) -> set[Resource]:
    if isinstance(value, Output):
        return set(value._resources)
    return {resource for item in _items(value) for resource in _uses(item)}


def _copy(value: Any) -> Any:
    """Registration happens later, when the program may have changed what it passed."""
    if isinstance(value, Mapping):
        return {key: _copy(item) for key, item in value.items()}
    return [_copy(item) for item in value] if isinstance(value, list | tuple) else value


def _is_data(value: Any) -> bool:
    return not isinstance(value, Output) and all(map(_is_data, _items(value)))


def _literal(value: Any) -> str:
    """JSON in which an expression finds nothing to interpolate."""
    return json.dumps(value, allow_nan=False).replace("$", "\\u0024").replace("%", "\\u0025")


def _encode(value: Any, hidden: bool = False) -> Any:
    """Writes a value in the template language, so that data stays data whatever it looks like."""
    if isinstance(value, Output):
        return value._expression(hidden)
    if hidden and _is_data(value):
        return f"${{sensitive(jsondecode({json.dumps(_literal(value))}))}}"
    if isinstance(value, str):
        return value.replace("${", "$${")
    if isinstance(value, list | tuple):
        return [_encode(item, hidden) for item in value]
    if not isinstance(value, Mapping):
        return value
    if len(value) == 1 and _FUNCTION.fullmatch(key := str(*value)):
        return {"map_replace": [{"_": _encode(value[key], hidden)}, {"keys": {"_": key}}]}
    return {_encode(key): _encode(item, hidden) for key, item in value.items()}


class Stack:
    """Each method returns at once. A resource starts as soon as those that it depends on have converged."""

    def __init__(self) -> None:
        self.preview = "SINTER_PREVIEW" in os.environ
        self._pool = ThreadPoolExecutor(_MOST_REQUESTS)
        self._resources: dict[str, Resource] = {}
        self._observed: frozenset[Resource] = frozenset()
        self._outputs: dict[str, Any] = {}

    def resource(
        self,
        name: str,
        type: str,
        properties: Mapping[str, Any] | None = None,
        *,
        depends_on: Iterable[Resource] = (),
        **options: Any,
    ) -> Resource:
        """`options` are a template's other keys for a resource, such as `protect=True`."""
        return self._declare("resources", name, type, depends_on, {"properties": properties or {}, **options})

    def read(
        self,
        name: str,
        type: str,
        id: str,
        properties: Mapping[str, Any] | None = None,
        *,
        depends_on: Iterable[Resource] = (),
    ) -> Resource:
        """Looks up an object that the stack does not manage."""
        return self._declare("reads", name, type, depends_on, {"id": id, "properties": properties or {}})

    def output(self, name: str, value: Any) -> None:
        self._outputs[name] = _copy(value)

    def _observe(self, resource: Resource) -> None:
        self._observed = (self._observed - resource._dependencies) | {resource}

    def _declare(
        self, route: str, name: str, type: str, depends_on: Iterable[Resource], keys: dict[str, Any]
    ) -> Resource:
        if name in self._resources:
            raise ValueError(f"two resources are named {name!r}")
        keys = _copy(keys)
        dependencies = self._observed.union(depends_on, _uses(keys))
        resource = self._resources[name] = Resource(self, name, dependencies)

        def register() -> None:
            try:
                for dependency in dependencies:
                    dependency._answer.result()
                names = sorted(dependency.name for dependency in dependencies)
                body = keys | {"name": name, "type": type, "depends_on": names}
                resource._answer.set_result(_post(route, body | {"properties": _encode(keys["properties"])}))
            except BaseException as error:
                resource._answer.set_exception(error)

        self._after(list(dependencies), register)
        return resource

    def _after(self, waiting: list[Resource], work: Callable[[], None]) -> None:
        """Holds no thread meanwhile, so a long chain does not delay what is independent of it."""
        while waiting and waiting[-1]._answer.done():
            waiting.pop()
        if waiting:
            waiting[-1]._answer.add_done_callback(lambda _: self._after(waiting, work))
        else:
            self._pool.submit(work)

    def _settle(self) -> list[BaseException]:
        errors = (resource._answer.exception() for resource in self._resources.values())
        return [error for error in errors if error]


def run(program: Callable[[Stack], None]) -> None:
    """Runs `program` and ends the run. Only if nothing failed are resources that it left out deleted."""
    if not {"SINTER_SERVER", "SINTER_TOKEN", "SINTER_RUN"} <= os.environ.keys():
        sys.exit("run this program with `sinter up STACK --program COMMAND`")
    threading.Thread(target=_beat, daemon=True).start()
    stack = Stack()
    try:
        try:
            program(stack)
            for error in stack._settle():
                raise error
            _post("outputs", {"outputs": {name: _encode(value) for name, value in stack._outputs.items()}})
        except (Exception, SystemExit) as error:
            stack._settle()
            if not isinstance(error, SinterError):
                traceback.print_exc()
            reason = str(error) if isinstance(error, SinterError) else f"{type(error).__name__}: {error}"
            _post("finish", {"error": reason})
            sys.exit(1)
        _post("finish", {})
    except SinterError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        # sinter got the same signal and cancels the run. An orderly exit would wait for requests.
        os._exit(130)


def _beat() -> None:
    try:
        while True:
            _post("heartbeat", {})
            time.sleep(_HEARTBEAT_SECONDS)
    except SinterError:
        return


def _post(route: str, body: Mapping[str, Any]) -> Any:
    """Every route is safe to repeat, so this outlasts a restart of the server."""
    content = json.dumps(body, allow_nan=False).encode()
    deadline = None
    while True:
        try:
            status, text = _exchange(route, content)
        except (OSError, http.client.HTTPException) as error:
            status, text = 503, f"cannot reach {os.environ['SINTER_SERVER']}: {error}"
        if status < 300:
            return json.loads(text)
        deadline = deadline or time.monotonic() + _PATIENCE_SECONDS
        if status not in (429, 502, 503, 504) or time.monotonic() > deadline:
            raise SinterError(json.loads(text).get("detail", text) if text.startswith("{") else text)
        time.sleep(1)


def _exchange(route: str, content: bytes) -> tuple[int, str]:
    server = urlsplit(os.environ["SINTER_SERVER"])
    kind = http.client.HTTPSConnection if server.scheme == "https" else http.client.HTTPConnection
    connection, prefix = kind(server.netloc or "localhost"), server.path.rstrip("/")
    headers = {"Authorization": f"Bearer {os.environ['SINTER_TOKEN']}", "Content-Type": "application/json"}
    try:
        if server.scheme == "unix":
            connection.sock, prefix = socket.socket(socket.AF_UNIX), ""
            connection.sock.connect(server.path)
        connection.request("POST", f"{prefix}/v1/runs/{os.environ['SINTER_RUN']}/{route}", content, headers)
        response = connection.getresponse()
        return response.status, response.read().decode(errors="replace")
    finally:
        connection.close()
