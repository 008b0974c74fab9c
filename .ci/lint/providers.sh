#!/usr/bin/env bash
# Formats, lints and unit tests of the Rust guests, and whether the committed components match their source.
set -euo pipefail
cd "$(dirname "$0")/../.."
source providers/toolchain.sh
export CARGO_TARGET_DIR=${SINTER_GUEST_TARGET:-$PWD/providers/target}

cmp wit/0.1.0/provider.wit providers/sdk/rust/wit/provider.wit
for package in data files net; do
    diff -r "wit/$package-0.1.0" "providers/sdk/rust/wit/$package"
done
for folder in providers providers/componentize examples/providers/rust examples/providers/composite; do
    (cd "$folder" && cargo fmt --check)
done
for folder in providers examples/providers/rust examples/providers/composite; do
    (cd "$folder" && cargo clippy --quiet --locked --release --workspace --target wasm32-unknown-unknown -- -D warnings)
done
(cd providers && cargo test --quiet --locked --workspace)
providers/build.sh --check
