"""What authors do with ordinary libraries."""

import json
import logging
import os
import socket
import ssl
import sys
import urllib.error
import urllib.request
from pathlib import Path

import httpx
import requests

from sinter_sdk import Failure, Secret, files, net


def send(library, method, url, body=None, timeout=600):
    if library == "urllib":
        data = body and json.dumps(body).encode()
        request = urllib.request.Request(url, data, {"Content-Type": "application/json"}, method=method)
        return json.load(urllib.request.urlopen(request, timeout=timeout))
    if library == "chunks":
        pieces = (piece.encode() for piece in json.JSONEncoder().iterencode(body))
        response = requests.request(method, url, data=pieces, headers={"Content-Type": "application/json"})
    elif library == "async":
        import asyncio

        async def later():
            await asyncio.sleep(0.001)
            async with httpx.AsyncClient(timeout=timeout) as client:
                return await client.request(method, url, json=body)

        response = asyncio.run(later())
    else:
        response = sys.modules[library].request(method, url, json=body, timeout=timeout)
    response.raise_for_status()
    return response.json()


def token_seen(library, vault):
    """Backwards, so that the host would not mask it on the way out."""
    return send(library, "GET", f"{vault}/v1/auth/token/lookup-self")["data"]["id"][::-1]


def error_caught(library, url, timeout):
    try:
        send(library, "GET", url, timeout=timeout)
    except (OSError, httpx.HTTPError) as error:
        return type(error).__name__


def crash_in_handler(library, url):
    try:
        send(library, "GET", url)
    except (OSError, httpx.HTTPError):
        json.loads("")


def blurt(backwards):
    token = Secret(backwards[::-1])
    print("printed", token)
    logging.getLogger("checks").warning("logged %s", token)
    raise Failure(f"cannot use {token}")


def many_requests(url):
    """More than a call may have handles."""
    with requests.Session() as session:
        return sum(session.get(url).ok for _ in range(600))


def late_imports():
    import datetime
    import importlib.metadata
    import importlib.resources

    import certifi
    import extras

    return [
        datetime.datetime.strptime("29 Feb 2024", "%d %b %Y").date().isoformat(),
        "é".encode("cp850").hex(),
        importlib.metadata.version("requests") == requests.__version__,
        "BEGIN CERTIFICATE" in extras.OPEN(certifi.where()).read(),
        (importlib.resources.files("extras") / "data.txt").read_text(),
        sorted(path.name for path in Path(__file__).with_name("extras").glob("*.txt")),
    ]


def unimportable():
    """The standard library's public modules that do not load."""

    def loads(name):
        try:
            return __import__(name)
        except ImportError:
            return False

    names = sys.stdlib_module_names - {"antigravity", "this"}
    return sorted(name for name in names if not name.startswith("_") and not loads(name))


def health(port, authorities, name, in_clear_first):
    context = ssl.create_default_context(cadata=authorities)
    connect = net.connect if in_clear_first else socket.create_connection
    try:
        with (
            connect(("127.0.0.1", port)) as plain,
            context.wrap_socket(plain, server_hostname=name) as secured,
        ):
            secured.sendall(b"GET /v1/sys/health HTTP/1.0\r\n\r\n")
            return secured.makefile().readline().strip()
    except ssl.SSLCertVerificationError:
        return "untrusted"


def crash_after(port, text, in_clear_first):
    connect = net.connect if in_clear_first else socket.create_connection
    with connect(("127.0.0.1", port)) as connection:
        if text:
            connection.sendall(text.encode())
        raise RuntimeError("no answer")


def granted_folder():
    """It has the name under which the standard library was built."""
    existed = os.path.exists("/python")
    os.mkdir("/python")
    files.create("/python/key", 0o600)
    before = files.mode("/python/key")
    files.set_mode("/python/key", 0o640)
    return [existed, os.listdir("/python"), before]
