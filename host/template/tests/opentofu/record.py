#!/usr/bin/env python3
"""Records in answers.jsonl what the `tofu` on the PATH makes of each line of expressions.txt."""

import base64
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).parent


def ask(expressions: list[str]) -> list[str]:
    """Each value as JSON, or "" for an error."""
    items = "".join(f'    try(nonsensitive(sensitive(jsonencode([{it}]))), "[]"),\n' for it in expressions)
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(HERE / "greeting.tftpl", folder)
        Path(folder, "main.tf").write_text(f"locals {{\n  answers = [\n{items}  ]\n}}\n")
        printed = subprocess.run(
            ["tofu", "console", "-no-color"],
            input="base64encode(jsonencode(local.answers))",
            cwd=folder,
            env={**os.environ, "CHECKPOINT_DISABLE": "1"},
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        ).stdout
    return [answer[1:-1] for answer in json.loads(base64.b64decode(printed.split()[-1].strip('"')))]


def main() -> None:
    lines = (HERE / "expressions.txt").read_text().splitlines()
    expressions = [line for line in lines if not line.startswith("#")]
    with open(HERE / "answers.jsonl", "w") as answers:
        for expression, answer in zip(expressions, ask(expressions), strict=True):
            outcome = f'"value": {answer}' if answer else '"error": true'
            print(f'{{"expression": {json.dumps(expression, ensure_ascii=False)}, {outcome}}}', file=answers)


if __name__ == "__main__":
    main()
