#!/usr/bin/env bash
# Installs the servers and toolchains that the tests use, as far as this machine allows, and runs every test.
# A test whose tool is still missing names it and is skipped. With CI set, it fails.
set -euo pipefail
cd "$(dirname "$0")/.."

for installer in .ci/install/*.sh; do
    echo "== $installer"
    if ! bash "$installer"; then
        [[ -z ${CI:-} ]] || exit 1
        echo "$installer failed, so the tests that need its tools will be skipped" >&2
    fi
done

cargo test --locked --workspace --no-fail-fast "$@"
