#!/usr/bin/env bash
# Builds the built-in providers into dist/, byte for byte the same on any machine.
#
#   build.sh [NAME]...   build these providers, or all
#   build.sh --check     build all, and fail if dist/ differs
set -euo pipefail
cd "$(dirname "$0")"
source ./toolchain.sh

check=false
if [[ ${1:-} == --check ]]; then
    check=true
    shift
fi
names=("$@")
if ((${#names[@]} == 0)); then
    for folder in builtin/*; do names+=("$(basename "$folder")"); done
fi

export CARGO_TARGET_DIR=${SINTER_GUEST_TARGET:-$PWD/target}
cargo build --quiet --locked --manifest-path componentize/Cargo.toml
cargo fetch --quiet --locked

# Panic messages hold source paths, which must not name this machine or its registry.
flags=(--cfg 'getrandom_backend="custom"' "--remap-path-prefix=$PWD=/providers")
for registry in "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*; do
    flags+=("--remap-path-prefix=$registry=/crates")
done
# See heap/src/lib.rs.
flags+=(-Clink-arg=--initial-heap=262144)

stale=()
for name in "${names[@]}"; do
    # One at a time, so that a provider's features do not depend on which others are built with it.
    CARGO_ENCODED_RUSTFLAGS=$(IFS=$'\x1f' && echo "${flags[*]}") \
        cargo build --release --locked --target wasm32-unknown-unknown --package "sinter-provider-$name"
    built=$CARGO_TARGET_DIR/$name.wasm
    "$CARGO_TARGET_DIR/debug/componentize" \
        "$CARGO_TARGET_DIR/wasm32-unknown-unknown/release/sinter_provider_$name.wasm" "$built"
    if ! cmp -s "$built" "dist/$name.wasm"; then
        if $check; then stale+=("dist/$name.wasm"); else cp "$built" "dist/$name.wasm"; fi
    fi
done

if ((${#stale[@]} > 0)); then
    echo "stale: ${stale[*]}; run providers/build.sh and commit the result" >&2
    exit 1
fi
