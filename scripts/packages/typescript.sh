#!/bin/bash
# Writes two npm packages to OUT: sinter-sdk, as $SINTER has it, and sinter-program, the client for programs.
set -euo pipefail
out=$(realpath -m "${1:?usage: $0 OUT}")
root=$(realpath "$(dirname "$0")/../..")
modules=${SINTER_TOOLS:-$HOME/.cache/sinter/tools}/node/node_modules
version=$("${SINTER:-sinter}" --version | cut -d ' ' -f 2)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$out" "$work/client"

pack() (
  cd "$1"
  shift
  "$modules/.bin/tsc" --ignoreConfig --strict --skipLibCheck --target es2022 --module nodenext --declaration \
    --typeRoots "$modules/@types" --types node "$@"
  cp "$root"/LICENSE-* .
  npm pkg set "version=$version"
  npm pack --silent --pack-destination "$out" >/dev/null
)

# A new project's SDK has the WIT.
"${SINTER:-sinter}" provider new "$work/project" --lang typescript >/dev/null
pack "$work/project/sdk" index.ts component/{main.ts,fs.ts,wasi.d.ts}

cp "$root"/examples/programs/typescript/{package.json,sinter-program.ts} "$work/client"
pack "$work/client" sinter-program.ts
