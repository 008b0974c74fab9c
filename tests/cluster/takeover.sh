#!/usr/bin/env bash
# Prints how many seconds pass between `kill -9` of a host and another host's completing its stack.
# Usage: SINTER_KEY=... takeover.sh SINTER POSTGRES_URL
set -euo pipefail
sinter=$(realpath "$1")
export SINTER_STATE=$2
folder=$(mktemp -d)
servers=()
trap 'kill "${servers[@]}" 2>/dev/null || true; wait; rm -rf "$folder"' EXIT
cd "$folder"

serve() {
    "$sinter" serve --listen "unix:$folder/$1.sock" 2>"$1.log" &
    servers+=($!)
    until "$sinter" list --server "unix:$folder/$1.sock" >/dev/null 2>&1; do
        kill -0 $! || { cat "$1.log" >&2; exit 1; }
        sleep 0.1
    done
}

# The operation is over long before the lease is, so all that is timed is the takeover.
echo 'resources: {slow: {type: test::Resource, properties: {delay: 3s}}}' >stack.yaml
serve heir
serve doomed
"$sinter" up takeover -t stack.yaml --yes --detach --server "unix:$folder/doomed.sock" >/dev/null 2>&1
until "$sinter" events takeover --json | grep started >/dev/null; do sleep 0.05; done

disown "${servers[1]}"
kill -9 "${servers[1]}"
TIMEFORMAT=%1R
{ time "$sinter" wait takeover --server "unix:$folder/heir.sock" >/dev/null 2>&1; } 2>&1
"$sinter" delete takeover --yes >/dev/null 2>&1
