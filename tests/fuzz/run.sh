#!/usr/bin/env bash
# Fuzzes each target, or those named, for SECONDS_EACH (60) seconds. It needs `cargo install cargo-fuzz`.
set -euo pipefail
cd "$(dirname "$0")"

# The parsers have no `unsafe`, so they need no sanitizer, and a stable compiler will do.
options=(--fuzz-dir . --sanitizer none --dev)
for target in ${*:-$(cargo fuzz list --fuzz-dir .)}; do
    mkdir -p "corpus/$target"
    if [ "$target" = expression ]; then
        split -l 1 -a 3 --filter 'tr -d "\n" > "$FILE"' ../../host/template/tests/opentofu/expressions.txt "corpus/$target/"
    fi
    cargo fuzz run "${options[@]}" "$target" "corpus/$target" seeds ../hot/cases -- \
        -dict=words.dict -max_len=4096 -timeout=20 -max_total_time="${SECONDS_EACH:-60}"
done
