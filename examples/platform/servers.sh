#!/usr/bin/env bash
# Runs a throwaway PostgreSQL and Kubernetes API server on loopback, and writes their credentials to .servers/.
#
#   servers.sh start [postgres] [kubernetes]
#   servers.sh stop
set -euo pipefail
cd "$(dirname "$0")"
out=$PWD/.servers
: "${POSTGRES_PORT:=15432}" "${KUBERNETES_PORT:=16443}" "${ETCD_PORT:=23791}" "${ETCD_PEER_PORT:=23801}"
for folder in /usr/lib/postgresql/*/bin "${SINTER_TOOLS:-$HOME/.cache/sinter/tools}"/kubernetes/bin; do
    PATH=$PATH:$folder
done

fail() {
    echo "servers.sh: $*" >&2
    exit 1
}

need() {
    for program; do
        command -v "$program" >/dev/null || fail "$program is not installed; .ci/install/platform.sh installs it"
    done
}

# launch NAME COMMAND...
launch() {
    "${@:2}" >"$out/$1.log" 2>&1 </dev/null &
    echo $! >"$out/$1.pid"
}

# await NAME CHECK...
await() {
    for _ in $(seq 900); do
        "${@:2}" >/dev/null 2>&1 && return
        kill -0 "$(cat "$out/$1.pid")" 2>/dev/null || break
        sleep 0.2
    done
    tail -n 5 "$out/$1.log" >&2
    fail "$1 did not start"
}

make_certificates() {
    local new=(openssl req -x509 -nodes -days 365 -newkey ec -pkeyopt ec_paramgen_curve:P-256)
    "${new[@]}" -subj "/CN=Example servers" -keyout "$data/ca.key" -out "$out/ca.crt" 2>"$out/openssl.log"
    "${new[@]}" -subj /CN=localhost -keyout "$data/server.key" -out "$data/server.crt" -CA "$out/ca.crt" \
        -CAkey "$data/ca.key" -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1 2>"$out/openssl.log"
}

start_postgres() {
    need initdb postgres pg_isready
    local home=$data/postgres as=()
    printf %s "$(openssl rand -hex 16)" >"$out/password"
    mkdir "$home"
    cp "$out/password" "$data"/server.{crt,key} "$home"
    # PostgreSQL refuses to run as root.
    if ((EUID == 0)); then
        chown -R nobody "$home"
        as=(setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups)
    fi
    cd "$home"
    ${as[@]+"${as[@]}"} initdb --no-sync -D data -U admin --pwfile=password -A scram-sha-256 -E UTF8 --locale=C >"$out/initdb.log"
    launch postgres ${as[@]+"${as[@]}"} postgres -D data -h 127.0.0.1 -p "$POSTGRES_PORT" -k "" -c fsync=off \
        -c ssl=on -c ssl_cert_file="$home/server.crt" -c ssl_key_file="$home/server.key"
    await postgres pg_isready -h 127.0.0.1 -p "$POSTGRES_PORT"
    echo "PostgreSQL listens on 127.0.0.1:$POSTGRES_PORT. The password of admin is in .servers/password."
}

start_kubernetes() {
    need etcd kube-apiserver kube-controller-manager kubectl
    local etcd=http://127.0.0.1:$ETCD_PORT peer=http://127.0.0.1:$ETCD_PEER_PORT token
    token=$(openssl rand -hex 16)
    echo "$token,admin,1,system:masters" >"$data/tokens.csv"
    openssl genrsa -out "$data/accounts.key" 2048 2>"$out/openssl.log"
    cat >"$out/kubeconfig" <<CONFIG
apiVersion: v1
kind: Config
current-context: example
clusters: [{name: example, cluster: {server: "https://127.0.0.1:$KUBERNETES_PORT", certificate-authority: ca.crt}}]
users: [{name: admin, user: {token: "$token"}}]
contexts: [{name: example, context: {cluster: example, user: admin}}]
CONFIG
    launch etcd etcd --data-dir "$data/etcd" --unsafe-no-fsync --listen-client-urls "$etcd" --advertise-client-urls "$etcd" \
        --listen-peer-urls "$peer" --initial-advertise-peer-urls "$peer" --initial-cluster "default=$peer"
    launch apiserver kube-apiserver --etcd-servers="$etcd" --bind-address=127.0.0.1 --advertise-address=127.0.0.1 \
        --secure-port="$KUBERNETES_PORT" --tls-cert-file="$data/server.crt" --tls-private-key-file="$data/server.key" \
        --endpoint-reconciler-type=none --token-auth-file="$data/tokens.csv" --authorization-mode=RBAC \
        --service-account-issuer=https://localhost --service-account-key-file="$data/accounts.key" \
        --service-account-signing-key-file="$data/accounts.key" --service-cluster-ip-range=10.0.0.0/24 \
        --disable-admission-plugins=ServiceAccount
    await apiserver kubectl --kubeconfig "$out/kubeconfig" --cache-dir "$data/cache" get --raw /readyz
    # Without these controllers a namespace or a volume claim never finishes deleting.
    launch controllers kube-controller-manager --kubeconfig "$out/kubeconfig" --leader-elect=false --secure-port=0 \
        --controllers=namespace-controller,persistentvolumeclaim-protection-controller
    echo "Kubernetes listens on 127.0.0.1:$KUBERNETES_PORT. Its kubeconfig is .servers/kubeconfig."
}

stop() {
    local name pid signal
    [[ -f $out/data ]] || return 0
    data=$(cat "$out/data")
    for name in controllers apiserver etcd postgres; do
        [[ -f $out/$name.pid ]] || continue
        pid=$(cat "$out/$name.pid")
        # After a reboot the number may be another program's.
        [[ $(ps -ww -o args= -p "$pid") == *@("$data"|"$out")* ]] || continue
        if [[ $name == postgres ]]; then signal=QUIT; else signal=KILL; fi
        kill -s "$signal" "$pid"
        while [[ $(ps -o stat= -p "$pid") == [^Z]* ]]; do sleep 0.05; done
    done
    rm -rf "$data" "$out"
}

case ${1:-} in
start)
    shift
    (($#)) || set -- postgres kubernetes
    for server; do [[ $server == @(postgres|kubernetes) ]] || fail "there is no server named $server"; done
    [[ ! -e $out ]] || fail "the servers are running; ./servers.sh stop ends them"
    need openssl ps
    umask 077
    mkdir "$out"
    data=$(mktemp -d)
    chmod 711 "$data"
    echo "$data" >"$out/data"
    trap stop EXIT
    make_certificates
    for server; do "start_$server"; done
    trap - EXIT
    ;;
stop) stop ;;
*) fail "usage: servers.sh (start [postgres] [kubernetes] | stop)" ;;
esac
