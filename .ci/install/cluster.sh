#!/usr/bin/env bash
# Installs what the tests of the store, of many hosts and of the postgres provider start for themselves:
# Debian's PostgreSQL, the newest one, PgBouncer and openssl.
set -euo pipefail
tools=${SINTER_TOOLS:-$HOME/.cache/sinter/tools}

from_conda() {
    local prefix=$1 program=$2
    shift 2
    [[ -x $prefix/bin/$program ]] || micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "$@"
}

if ((EUID == 0)); then
    packages=(postgresql pgbouncer openssl)
    if ! dpkg -s "${packages[@]}" >/dev/null 2>&1; then
        apt-get update --quiet
        DEBIAN_FRONTEND=noninteractive apt-get install --quiet --yes --no-install-recommends \
            -o DPkg::Lock::Timeout=300 "${packages[@]}"
    fi
    # A server cannot run as root, so it must not be inside root's home.
    umask 022
    from_conda /usr/local/lib/sinter/postgresql-18 initdb postgresql=18
else
    if ! compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || ! command -v openssl >/dev/null; then
        from_conda "$tools/postgresql" initdb postgresql=15 openssl
    fi
    from_conda "$tools/postgresql-18" initdb postgresql=18
fi
