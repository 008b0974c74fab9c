"""Writes a page for each argument, an index of their checksums, and a secret."""

import sys

from sinter_program import Stack, concat, run


def program(stack: Stack) -> None:
    token = stack.resource("token", "random::Password", {"length": 32})
    stack.resource("env", "site::File", {"path": ".env", "content": concat("TOKEN=", token["value"], "\n")})

    links = []
    for name in sys.argv[1:]:
        properties = {"path": f"{name}.html", "content": f"<h1>{name}</h1>\n"}
        page = stack.resource(f"page-{name}", "site::File", properties)
        links.append(concat(page["path"], "?v=", page["sha256"].apply(lambda digest: digest[:8]), "\n"))

    index = stack.resource(
        "index", "site::File", {"path": "index.txt", "content": concat("Pages:\n", *links)}
    )
    stack.output("index", index["path"])
    stack.output("token", token["value"])


run(program)
