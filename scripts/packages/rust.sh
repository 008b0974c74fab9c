#!/bin/sh
# Writes OUT/sinter-sdk-VERSION.crate.
#
#   scripts/packages/rust.sh OUT
set -eu

mkdir -p "$1"
out=$(cd "$1" && pwd)
cd "$(dirname "$0")/../.."
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

cp -R providers/sdk/rust/Cargo.toml providers/sdk/rust/src providers/sdk/rust/wit LICENSE-* "$stage"
cargo package --quiet --no-verify --manifest-path "$stage/Cargo.toml" --target-dir "$stage/target"
cp "$stage"/target/package/*.crate "$out"
