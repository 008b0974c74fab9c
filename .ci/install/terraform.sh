#!/usr/bin/env bash
# Installs OpenTofu, the real providers that tests/terraform runs, and bubblewrap, which confines them.
# credentials.sh installs moto, and languages.sh the Go that builds the tests' own provider.
set -euo pipefail
tools=${SINTER_TOOLS:-$HOME/.cache/sinter/tools}

providers=(aws=6.46.0 helm=3.1.2 kubernetes=3.1.0 postgresql=1.26.0 random=3.9.0 tls=4.3.0 vault=5.9.0)
[[ -x $tools/terraform/bin/tofu ]] || micromamba create --yes --quiet --prefix "$tools/terraform" \
    --channel conda-forge opentofu "${providers[@]/#/terraform-provider-}"

if ! command -v bwrap >/dev/null; then
    if ((EUID == 0)); then
        apt-get update --quiet
        DEBIAN_FRONTEND=noninteractive apt-get install --quiet --yes --no-install-recommends \
            -o DPkg::Lock::Timeout=300 bubblewrap
    else
        echo "install the package bubblewrap, or the tests of Terraform's providers cannot run" >&2
        exit 1
    fi
fi
