#!/usr/bin/env bash
# Measures the release binary beside OpenTofu, and prints the tables of docs/performance.md. Each row also goes to
# standard error as soon as it is measured.
#
#   scripts/bench.sh [--alone] [--divide N] [SECTION]...
#
# The sections are small, waiting, python, sidecar, page, postgres, random, aws, compare, loop, scale and million, and
# chain, which runs only if it is named. --alone leaves OpenTofu out. --divide N makes every size N times smaller.
set -euo pipefail
cd "$(dirname "$0")/.."
tools=${SINTER_TOOLS:-$HOME/.cache/sinter/tools}
# This OpenTofu has the providers beside it.
export PATH=$tools/terraform/bin:$PATH

{
    .ci/install/terraform.sh
    [[ -x $tools/moto/bin/moto_server ]] || .ci/install/credentials.sh
    if [[ ! -x $tools/python/bin/componentize-py ]]; then
        python3 -m venv "$tools/python"
        "$tools/python/bin/pip" install --quiet --requirement providers/sdk/scaffolds/python/requirements.txt
    fi
    compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || .ci/install/cluster.sh
    if ! type -P time >/dev/null; then
        ((EUID == 0)) || { echo "install the package time, which the benchmark needs"; exit 1; }
        apt-get update --quiet
        apt-get install --quiet --yes time
    fi
} >&2

cargo bench --locked --workspace --bench compare -- "$@"
