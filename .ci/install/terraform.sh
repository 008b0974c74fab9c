#!/usr/bin/env bash
# Installs OpenTofu, the real providers that tests/terraform runs, and bubblewrap, which confines them.
# credentials.sh installs moto, and languages.sh the Go that builds the tests' own provider.
set -euo pipefail
tools=${SINTER_TOOLS:-$HOME/.cache/sinter/tools}

providers=(aws=6.46.0 helm=3.1.2 kubernetes=3.1.0 postgresql=1.26.0 random=3.9.0 tls=4.3.0 vault=5.9.0)
[[ -x $tools/terraform/bin/tofu ]] || micromamba create --yes --quiet --prefix "$tools/terraform" \
    --channel conda-forge opentofu "${providers[@]/#/terraform-provider-}"
# An older release, whose states the newer one must upgrade.
[[ -d $tools/terraform/earlier/plugins ]] || micromamba create --yes --quiet --prefix "$tools/terraform/earlier" \
    --channel conda-forge terraform-provider-random=3.1.0

if ! command -v bwrap >/dev/null || ! command -v gpg >/dev/null || ! command -v gpgv >/dev/null; then
    if ((EUID == 0)); then
        apt-get update --quiet
        DEBIAN_FRONTEND=noninteractive apt-get install --quiet --yes --no-install-recommends \
            -o DPkg::Lock::Timeout=300 bubblewrap gnupg gpgv
    else
        echo "install the packages bubblewrap, gnupg and gpgv, or the tests of Terraform's providers cannot run" >&2
        exit 1
    fi
fi
