#!/bin/bash
# Lints all Python, TypeScript, JavaScript, Go and C, and checks the types of what is not a test.
set -euo pipefail
cd "$(dirname "$0")/../.."
tools=${SINTER_TOOLS:-$HOME/.cache/sinter/tools}
export PATH=$tools/python/bin:$tools/node/node_modules/.bin:$tools/go/bin:$PATH

ruff check --no-cache --config .ci/lint/ruff.toml .
ruff format --no-cache --config .ci/lint/ruff.toml --check .

# One folder at a time, as several have a provider.py. The SDK's entry point imports whichever is there.
for folder in $(git ls-files '*.py' ':!tests' ':!providers/sdk/python' | xargs dirname | sort -u); do
  sources=("$folder"/*.py)
  [ -e "$folder/provider.py" ] && sources+=(providers/sdk/python)
  mypy --config-file .ci/lint/mypy.ini --cache-dir "$tools/python/mypy-cache" "${sources[@]}"
done

tsc -p .ci/lint/tsconfig.json --typeRoots "$tools/node/node_modules/@types"
git ls-files '*.ts' '*.js' '*.mjs' '*.cjs' |
  NODE_PATH=$tools/node/node_modules xargs eslint --config .ci/lint/eslint.config.cjs --max-warnings 0

unformatted=$(git ls-files '*.go' | xargs gofmt -l)
[ -z "$unformatted" ] || { echo "run gofmt on: $unformatted" >&2; exit 1; }

# Go and C need the bindings that sinter generates, so each source is checked in a new project.
sinter=$(realpath "${SINTER:-${CARGO_TARGET_DIR:-target}/debug/sinter}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
for language in go c; do
  "$sinter" provider new "$work/$language" --lang "$language" >/dev/null
  for source in examples/providers tests/languages/{probes,specimens}; do
    mkdir "$work/$language/${source##*/}"
    cp "$source/$language"/*."$language" "$work/$language/${source##*/}"
  done
done

cd "$work/go"
go vet ./...
cd sdk
# This leaves out the bindings and their memory, which are made of raw pointers.
GOOS=wasip1 GOARCH=wasm go vet -tags sinter_http,sinter_net . ./tcp ./web ./internal/{effects,sockets,stream,transport}

cd "$work/c"
"$sinter" provider build >/dev/null
clang --target=wasm32-wasi -fsyntax-only -D_GNU_SOURCE -I. -Ibuild -Wall -Wextra -Wno-unused-parameter -Werror \
  ./*.c {sdk,test,providers,probes,specimens}/*.c
