#!/bin/bash
# Checks the types of the live page's scripts.
set -euo pipefail
cd "$(dirname "$0")/../.."
"${SINTER_TOOLS:-$HOME/.cache/sinter/tools}/node/node_modules/.bin/tsc" -p host/server/src/page/jsconfig.json
