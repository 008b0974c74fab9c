#!/usr/bin/env bash
# Installs moto, which checks AWS signatures in tests/containment. platform.sh installs etcd and the API server.
set -euo pipefail
tools=${SINTER_TOOLS:-$HOME/.cache/sinter/tools}

[[ -x $tools/moto/venv/bin/pip ]] || python3 -m venv "$tools/moto/venv"
"$tools/moto/venv/bin/pip" install --quiet --disable-pip-version-check --no-compile 'moto[s3]==5.2.5' flask flask-cors
# Only this is on the tests' PATH, so that moto's Python hides no other.
mkdir -p "$tools/moto/bin"
ln -sf ../venv/bin/moto_server "$tools/moto/bin/moto_server"
