#!/usr/bin/env bash
# Has OpenTofu plan the edits in this folder's cases, and writes its steps to the .steps.json files.
# An argument selects tests, such as `aws`.
set -euo pipefail
cd "$(dirname "$0")"
SINTER_RECORD=1 cargo test --workspace --test terraform "lives::${1:-}"
