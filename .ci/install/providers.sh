#!/usr/bin/env bash
# Installs the compiler for Rust guests: the one that the committed components were built with.
set -euo pipefail
GUEST_TOOLCHAIN_OPTIONAL=1 source "$(dirname "$0")/../../providers/toolchain.sh"

if [[ ! -d $GUEST_TOOLCHAIN/lib/rustlib/wasm32-unknown-unknown ]]; then
    micromamba create --yes --quiet --prefix "$GUEST_TOOLCHAIN" --channel conda-forge \
        "rust=$GUEST_RUST" "rust-std-wasm32-unknown-unknown=$GUEST_RUST"
fi
