#!/usr/bin/env bash
# Installs PostgreSQL, which the tests of the store and of many hosts start for themselves, and openssl.
set -euo pipefail
tools=${SINTER_TOOLS:-$HOME/.cache/sinter/tools}

has_postgres() {
    compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || [[ -x $tools/postgresql/bin/initdb ]]
}

if has_postgres && { command -v openssl >/dev/null || [[ -x $tools/postgresql/bin/openssl ]]; }; then
    exit
elif ((EUID == 0)); then
    # The server cannot run as root, so it must not be inside root's home.
    apt-get update --quiet
    DEBIAN_FRONTEND=noninteractive apt-get install --quiet --yes --no-install-recommends postgresql openssl
else
    micromamba create --yes --quiet --prefix "$tools/postgresql" --channel conda-forge postgresql=15 openssl
fi
