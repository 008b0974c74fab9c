#!/bin/bash
# Installs the toolchains that build providers in Python, TypeScript, Go and C, and their linters.
set -euo pipefail
cd "$(dirname "$0")/../.."
tools=${SINTER_TOOLS:-$HOME/.cache/sinter/tools}
mkdir -p "$tools/node"

[ -x "$tools/python/bin/pip" ] || python3 -m venv "$tools/python"
"$tools/python/bin/pip" install --quiet --disable-pip-version-check \
  -r providers/sdk/scaffolds/python/requirements.txt ruff==0.17.8 mypy==2.5.0 \
  pytest==9.2.0 build==1.6.1 requests==2.34.2 httpx==0.29.0

if [ ! -x "$tools/node/node_modules/.bin/tsx" ]; then
  cp providers/sdk/scaffolds/typescript/package.json "$tools/node"
  npm install --prefix "$tools/node" --include=dev --no-audit --no-fund --loglevel=error \
    @eslint/js@10.0.1 eslint@10.17.0 globals@17 typescript-eslint@8.77.0
fi

[ -x "$tools/go/bin/go" ] || micromamba create --quiet -y -p "$tools/go" -c conda-forge go-nocgo=1.26.3

packages=(clang lld make wasi-libc libclang-rt-dev-wasm32)
if ! dpkg -s "${packages[@]}" >/dev/null 2>&1; then
  apt-get update -qq
  apt-get install -y -qq -o DPkg::Lock::Timeout=300 --no-install-recommends "${packages[@]}"
fi
