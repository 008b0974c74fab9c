#!/usr/bin/env bash
# Measures the release binary beside OpenTofu, and prints the tables of docs/performance.md.
# Arguments choose sections: compare, scale, small, waiting, python, sidecar, postgres. --alone leaves OpenTofu out.
set -euo pipefail
cd "$(dirname "$0")/.."
tofu=${SINTER_TOOLS:-$HOME/.cache/sinter/tools}/opentofu

if ! command -v tofu >/dev/null && [[ ! -x $tofu/bin/tofu ]]; then
    micromamba create --yes --quiet --prefix "$tofu" --channel conda-forge opentofu
fi
type -P time >/dev/null || { echo "the benchmark needs GNU time: apt-get install time" >&2; exit 1; }

cargo bench --locked --workspace --bench compare -- "$@"
