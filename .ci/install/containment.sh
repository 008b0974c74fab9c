#!/usr/bin/env bash
# Installs the OCI registry that providers are pushed to, and openssl for the tests' certificates.
set -euo pipefail

packages=(docker-registry openssl)
if ! dpkg -s "${packages[@]}" >/dev/null 2>&1; then
    apt-get update -qq
    apt-get install -y -qq -o DPkg::Lock::Timeout=300 --no-install-recommends "${packages[@]}"
fi
