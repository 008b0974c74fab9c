#!/usr/bin/env bash
# Runs a throwaway Gitea on loopback, and writes an administrator's token to .server/token.
#
#   server.sh start
#   server.sh stop
set -euo pipefail
cd "$(dirname "$0")"
out=$PWD/.server
: "${GITEA_PORT:=13000}"
PATH=$PATH:${SINTER_TOOLS:-$HOME/.cache/sinter/tools}/rest/bin

fail() {
    echo "server.sh: $*" >&2
    exit 1
}

start() {
    local program data as=()
    for program in curl git ps gitea; do
        command -v "$program" >/dev/null || fail "$program is not installed; .ci/install/rest.sh installs it"
    done
    [[ ! -e $out ]] || fail "the server is running; ./server.sh stop ends it"
    mkdir -m 700 "$out"
    data=$(mktemp -d)
    echo "$data" >"$out/data"
    trap stop EXIT
    cat >"$data/app.ini" <<CONFIG
WORK_PATH = $data
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = $GITEA_PORT
ROOT_URL = http://127.0.0.1:$GITEA_PORT/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
CONFIG
    program=$(command -v gitea)
    # Gitea refuses to run as root, and nobody else may be able to reach the program where it is.
    if ((EUID == 0)); then
        cp "$program" "$data/gitea"
        program=$data/gitea
        chown -R nobody "$data"
        as=(setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups env USER=nobody)
    fi
    local gitea=(${as[@]+"${as[@]}"} env HOME="$data" "$program" --config "$data/app.ini")
    cd "$data"
    "${gitea[@]}" migrate >"$out/gitea.log"
    "${gitea[@]}" admin user create --admin --username root --email root@example.test --random-password \
        --must-change-password=false >/dev/null
    printf %s "$("${gitea[@]}" admin user generate-access-token --username root --scopes all --raw)" >"$out/token"
    "${gitea[@]}" web >>"$out/gitea.log" 2>&1 </dev/null &
    echo $! >"$out/pid"
    for _ in $(seq 900); do
        if curl --silent --fail --noproxy '*' --output /dev/null "http://127.0.0.1:$GITEA_PORT/api/healthz"; then
            trap - EXIT
            echo "Gitea listens on 127.0.0.1:$GITEA_PORT. The token of root is in .server/token."
            return
        fi
        kill -0 $! 2>/dev/null || break
        sleep 0.2
    done
    tail -n 5 "$out/gitea.log" >&2
    fail "Gitea did not start"
}

stop() {
    local data pid
    [[ -f $out/data ]] || return 0
    data=$(cat "$out/data")
    # After a reboot the number may be another program's.
    if pid=$(cat "$out/pid" 2>/dev/null) && [[ $(ps -ww -o args= -p "$pid") == *"$data"* ]]; then
        kill -s KILL "$pid"
        while [[ $(ps -o stat= -p "$pid") == [^Z]* ]]; do sleep 0.05; done
    fi
    rm -rf "$data" "$out"
}

case ${1:-} in
start | stop) "$1" ;;
*) fail "usage: server.sh (start | stop)" ;;
esac
