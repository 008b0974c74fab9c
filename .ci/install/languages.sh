#!/bin/bash
# Installs the toolchains that build providers in Python, TypeScript, Go and C, and their linters.
set -euo pipefail
tools=${SINTER_TOOLS:-$HOME/.cache/sinter/tools}
mkdir -p "$tools"

if [ ! -x "$tools/python/bin/componentize-py" ]; then
  python3 -m venv "$tools/python"
  "$tools/python/bin/pip" install --quiet componentize-py==0.25.1 ruff mypy
fi

if [ ! -x "$tools/go/bin/go" ]; then
  micromamba create --quiet -y -p "$tools/go" -c conda-forge go-nocgo=1.26.3
fi

packages=(clang lld wasi-libc libclang-rt-14-dev-wasm32)
if ! dpkg -s "${packages[@]}" >/dev/null 2>&1; then
  apt-get update -qq
  apt-get install -y -qq -o DPkg::Lock::Timeout=300 --no-install-recommends "${packages[@]}"
fi
