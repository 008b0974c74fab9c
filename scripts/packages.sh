#!/bin/bash
# Builds every SDK, and the two clients for programs, as the packages of their ecosystems.
#
#   scripts/packages.sh OUT
#
# It needs the toolchains of .ci/install/languages.sh. SINTER names the binary, in place of a build of this checkout.
set -euo pipefail
out=$(realpath -m "${1:?usage: $0 OUT}")
[[ ${SINTER:-} != */* ]] || SINTER=$(realpath "$SINTER")
cd "$(dirname "$0")/.."
if [[ -z ${SINTER:-} ]]; then
    cargo build --locked --workspace
    SINTER=$(realpath "${CARGO_TARGET_DIR:-target}/debug/sinter")
fi
export SINTER

for language in rust go typescript; do
    "scripts/packages/$language.sh" "$out"
done
python3 -m pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir "$out" \
    providers/sdk/python examples/programs/python
find "$out" -name '*.crate' -o -name '*.whl' -o -name '*.tgz' -o -name '*.zip' | sort
