#!/bin/bash
# Sends a file through two gateways over a DPDK lane, shows their throughput, then runs a mesh.
set -euo pipefail
here=$(dirname "$0")
bin=${TRUNKLINE_BUILD:-$here/../../build}
dir=$(mktemp -d)

finish() {
    local running
    mapfile -t running < <(jobs -p)
    ((${#running[@]} == 0)) || kill "${running[@]}" 2>/dev/null || true
    wait
}
trap 'finish; rm -rf "$dir"' EXIT

# await WHAT COMMAND...
await() {
    for _ in {1..600}; do
        "${@:2}" >/dev/null 2>&1 && return
        sleep 0.05
    done
    echo "Gave up waiting for $1." >&2
    cat "$dir"/*.log >&2
    exit 1
}

# gateway REGION SETTING...
gateway() {
    "$bin/trunkline" cert issue "$dir" --region "$1" --agent gw --gateway >/dev/null
    "$bin/trunklined" -Dstate_dir="$dir/$1" -Dadmin_port=0 -Dworkers=1 -Dtls_ca="$dir/ca.pem" \
        -Dtls_cert="$dir/$1_gw.pem" -Dtls_key="$dir/$1_gw.key" "${@:2}" 2>"$dir/$1.log" &
}

# at REGION VERB...
at() {
    "$bin/trunkline" --socket "$dir/$1/gateway.sock" "${@:2}"
}

is_on_dpdk() {
    at "$1" status --json | grep '"state":"up"[^}]*"transport":"dpdk"'
}

free_port() {
    python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
}

echo "Starting two gateways, joined by mutual TLS over a DPDK memif port."
"$bin/trunkline" cert init "$dir" >/dev/null
port=$(free_port)
gateway east -Dbroker_port="$port" \
    -Ddpdk_device="net_memif0,role=server,socket=$dir/memif" -Ddpdk_address=192.0.2.1/24
await "east to start" at east status
gateway west -Dbroker_port=0 -Dregional_peers="127.0.0.1:$port" \
    -Ddpdk_device="net_memif0,role=client,socket=$dir/memif" -Ddpdk_address=192.0.2.2/24
await "the link" is_on_dpdk west

file=${1:-$bin/trunklined}
size=$(stat -Lc %s "$file")
echo "Publishing $(basename "$file") ($size bytes) in the west, and subscribing in the east."
at east sub global.event --bytes "$size" --timeout-ms 30000 >"$dir/received" 2>"$dir/sub.log" &
subscriber=$!
await "the subscription" grep subscribed "$dir/sub.log"
at west pub global.event --chunk 65536 <"$file"
wait $subscriber

sent=$(sha256sum <"$file")
received=$(sha256sum <"$dir/received")
printf '  sent      %s\n  received  %s\n' "${sent% *}" "${received% *}"
[[ $sent == "$received" ]] || {
    echo "The checksums differ." >&2
    exit 1
}
printf 'The checksums match.\n\n'
at west status
finish

printf '\nThroughput with 16 KiB frames, every byte checked:\n'
"$bin/trunkline-perf" bridge --transport dpdk --size 16384 --seconds 5

echo
PYTHONPATH=$here/.. TRUNKLINE_BUILD=$bin /usr/bin/python3 -Bu "$here/mesh_demo.py"
