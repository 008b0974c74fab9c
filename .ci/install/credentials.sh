#!/usr/bin/env bash
# Installs moto, which checks AWS signatures in tests/containment. platform.sh installs etcd and the API server.
set -euo pipefail
tools=${SINTER_TOOLS:-$HOME/.cache/sinter/tools}

if [[ ! -x $tools/moto/bin/moto_server ]]; then
    micromamba create --yes --quiet --prefix "$tools/moto/environment" --channel conda-forge 'moto=5' flask flask-cors
    # Only this is on the tests' PATH, so that moto's Python hides no other.
    mkdir -p "$tools/moto/bin"
    ln -sf ../environment/bin/moto_server "$tools/moto/bin/moto_server"
fi
