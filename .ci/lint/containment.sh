#!/usr/bin/env bash
# Checks the misbehaving provider, which is outside the host's workspace.
set -euo pipefail
cd "$(dirname "$0")/../.."
source providers/toolchain.sh

cargo fmt --check --manifest-path tests/guests/Cargo.toml
cargo clippy --quiet --locked --release --target wasm32-unknown-unknown --manifest-path tests/guests/Cargo.toml \
    --target-dir "${CARGO_TARGET_DIR:-target}/tmp/guests" -- -D warnings
