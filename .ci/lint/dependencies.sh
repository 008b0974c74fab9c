#!/usr/bin/env bash
# Checks the licences and sources of all that goes into the binary, the built-in providers included.
set -euo pipefail
cd "$(dirname "$0")/../.."
tool=${SINTER_TOOLS:-$HOME/.cache/sinter/tools}/cargo-deny

[[ -x $tool/bin/cargo-deny ]] || micromamba create --yes --quiet --prefix "$tool" --channel conda-forge cargo-deny
for workspace in . providers; do
    "$tool/bin/cargo-deny" --locked --manifest-path "$workspace/Cargo.toml" check --config deny.toml licenses sources
done
