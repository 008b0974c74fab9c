#!/usr/bin/env bash
# Keeps the fuzz targets compiling. `tests/fuzz/run.sh` runs them.
set -euo pipefail
cd "$(dirname "$0")/../../tests/fuzz"

cargo fmt --check
# Checking links nothing, so libFuzzer's C++ need not be compiled.
CARGO_TARGET_DIR=../../target/fuzz CUSTOM_LIBFUZZER_PATH=/unused/libfuzzer.a cargo clippy --quiet --locked -- -D warnings
