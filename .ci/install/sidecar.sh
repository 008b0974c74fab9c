#!/bin/bash
# Installs what the sidecar's tests drive it with: a browser, a reverse proxy and schemathesis.
set -euo pipefail
tools=${SINTER_TOOLS:-$HOME/.cache/sinter/tools}
mkdir -p "$tools"

if [ ! -x "$tools/schemathesis/bin/schemathesis" ]; then
  python3 -m venv "$tools/schemathesis"
  "$tools/schemathesis/bin/pip" install --quiet schemathesis==4.32.5
fi

packages=(chromium chromium-driver fonts-dejavu-core fonts-inter nginx-light)
if ! dpkg -s "${packages[@]}" >/dev/null 2>&1; then
  apt-get update -qq
  apt-get install -y -qq -o DPkg::Lock::Timeout=300 --no-install-recommends "${packages[@]}"
fi
