#!/usr/bin/env bash
# Installs the servers and clients that examples/platform and tests/platform use.
set -euo pipefail
tools=${SINTER_TOOLS:-$HOME/.cache/sinter/tools}

packages=(openssl postgresql procps)
if ! dpkg -s "${packages[@]}" >/dev/null 2>&1; then
    apt-get update -qq
    apt-get install -y -qq -o DPkg::Lock::Timeout=300 --no-install-recommends "${packages[@]}"
fi

if [[ ! -x $tools/kubernetes/bin/kube-apiserver ]]; then
    micromamba create --yes --quiet --prefix "$tools/kubernetes" --channel conda-forge \
        etcd kubernetes-server kubernetes-client
fi
