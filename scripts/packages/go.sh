#!/bin/bash
# Writes the Go SDK, as $SINTER has it, to OUT/go: a folder for GOPROXY that holds the module's zip.
set -euo pipefail
out=$(realpath -m "${1:?usage: $0 OUT}")
root=$(realpath "$(dirname "$0")/../..")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# A new project's SDK has the WIT and the bindings that are generated from it.
"${SINTER:-sinter}" provider new "$work/project" --lang go >/dev/null
module=$(sed -n 's/^module //p' "$work/project/sdk/go.mod")
version=v$("${SINTER:-sinter}" --version | cut -d ' ' -f 2)
versions=$out/go/$module/@v
mkdir -p "$versions" "$work/$(dirname "$module")"
cp "$root"/LICENSE-* "$work/project/sdk"
cp "$work/project/sdk/go.mod" "$versions/$version.mod"
mv "$work/project/sdk" "$work/$module@$version"

cd "$work"
find "$module@$version" -type f | sort | python3 -c '
import sys, zipfile
with zipfile.ZipFile(sys.argv[1], "w", zipfile.ZIP_DEFLATED) as archive:
    for path in sys.stdin.read().splitlines():
        archive.write(path)
' "$versions/$version.zip"
echo "{\"Version\": \"$version\"}" >"$versions/$version.info"
echo "$version" >"$versions/list"
