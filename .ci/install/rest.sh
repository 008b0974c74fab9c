#!/usr/bin/env bash
# Installs the real APIs against which examples/gitea and tests/platform run the rest provider.
set -euo pipefail
tools=${SINTER_TOOLS:-$HOME/.cache/sinter/tools}

packages=(curl git procps)
if ! dpkg -s "${packages[@]}" >/dev/null 2>&1; then
    apt-get update -qq
    apt-get install -y -qq -o DPkg::Lock::Timeout=300 --no-install-recommends "${packages[@]}"
fi

# Each is one self-contained program. Their packages' dependencies would put a second git and perl on the tests' PATH.
if [[ ! -x $tools/rest/bin/gitea || ! -x $tools/rest/bin/vault ]]; then
    micromamba create --yes --quiet --no-deps --prefix "$tools/rest" --channel conda-forge gitea vault
fi
