"""Does what its argument says, as probe.ts does."""

import os
import sys
import time

from sinter_program import Stack, concat, run, secret

DATA = ["${a.b} $${c}", {"get_file": "x"}, {"if": {"get_param": "${y}"}}, 123456789012345678901234567890]
PASSWORD = 'hunter2 "$${a}" %{b} \\ \n\x01 é😀'


def chain(stack: Stack, mode: str) -> None:
    network = stack.resource(
        "network", "api::Resource", {"path": "/nets", "body": {"name": "net", "size": 2}}
    )
    size = network["response"]["size"].get(if_unknown=1)
    if mode == "raise":
        raise RuntimeError("halfway")
    if mode == "crash":
        os._exit(9)
    if mode == "quit":
        sys.exit(0)
    for index in range(1 if mode == "fewer" else size):
        name = network["response"]["name"].apply(str.upper)
        body = {"name": concat(name, "-", index), "uses": network.id}
        stack.resource(f"host{index}", "api::Resource", {"path": "/hosts", "body": body})
    stack.resource("last", "test::Value", {"value": size})
    stack.output("network", network.id)


def program(stack: Stack) -> None:
    mode = sys.argv[1]
    if mode == "wide":
        for index in range(20):
            stack.resource(f"r{index}", "api::Resource", {"path": "/wide", "body": {}})
    elif mode == "data":
        value = stack.resource("value", "test::Value", {"value": DATA})["value"]
        stack.output("referred", value)
        stack.output("fetched", value.get(if_unknown=None))
        stack.output("joined", concat("$", value[0], "<0>"))
        stack.output("keyed", stack.resource("keyed", "test::Value", {"value": {"${a}": 1}})["value"]["${a}"])
    elif mode == "secret":
        text = stack.resource("text", "test::Value", {"value": secret(PASSWORD)})
        plain = stack.resource("plain", "test::Value", {"value": {"a$b": ["seen"]}})
        seen = plain["value"]["a$b"][0]
        stack.output("passed", text["value"])
        stack.output("data", secret(DATA))
        stack.output("joined", concat("password=", secret(PASSWORD)))
        stack.output("made", secret([seen, concat(seen, "!"), seen.apply(str.upper)]))
        stack.output("open", seen)
    elif mode == "peek":
        stack.resource("token", "random::Password", {"length": 20})["value"].get(if_unknown="")
    elif mode == "read":
        found = stack.read("found", "api::Resource", "id-1", {"path": "/nets"})
        stack.output("name", found["response"]["name"])
    elif mode == "idle":
        while not os.path.exists("wake"):
            time.sleep(0.05)
    else:
        chain(stack, mode)


run(program)
