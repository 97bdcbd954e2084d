"""The pause when a flow's path dies, and what hedges cost where none does."""

import argparse
import os
import time
from typing import Any

from scenarios import rounds
from testbed import Diamond, Load, World

SETTINGS: dict[str, dict[str, Any]] = {
    "no hedging": {"net_hedging": False},
    "hedged": {},
    "twin": {"net_twin_topics": "load"},
}
LOADS: dict[str, dict[str, Any]] = {
    "full load": {"sizes": 16384},
    "1,000 a second": {"sizes": 1000, "rate": 1000},
}


def share_copied(net: Diamond) -> float:
    sent = net.west.metric("flow_bytes_total", direction="sent")
    return 100 * net.west.metric("flow_copy_bytes_total") / sent


def black_hole(transport: str, mode: str, load_name: str) -> rounds.Figures:
    with World.open() as world:
        net = Diamond(world, transport, **SETTINGS[mode])
        load = Load(net.west, net.east, **LOADS[load_name])
        time.sleep(2)
        spare = net.west.route(net.east)["spares"][0]
        net.cut_the_route()
        net.west.wait_for_path(*(r for r in net.relays if r.node in spare["path"]), net.east)
        load.finish(1000)
        return {"Pause, ms": load.longest_pause_ms, "Spare's round trip": spare["rtt"]}


def busy_host(transport: str, load_name: str, seconds: int) -> rounds.Figures:
    with World.open() as world:
        net = Diamond(world, transport)
        load = Load(net.west, net.east, **LOADS[load_name])
        for _ in range(4 * len(os.sched_getaffinity(0))):
            world.spawn("hog", "sh", "-c", "while kill -0 $PPID; do :; done")
        time.sleep(seconds)
        load.finish(1)
        return {"Copies, % of bytes": share_copied(net), "Pause, ms": load.longest_pause_ms}


def run_round(flags: argparse.Namespace) -> dict[str, rounds.Figures]:
    cases = [(transport, load) for transport in ("dpdk", "uring") for load in LOADS]
    if flags.busy:
        return {", ".join(case): busy_host(*case, flags.seconds) for case in cases}
    return {
        f"{transport}, {load}, {mode}": black_hole(transport, mode, load)
        for transport, load in cases
        for mode in SETTINGS
    }


def main() -> None:
    parser = rounds.parser(__doc__, seconds=10, rounds=3)
    parser.add_argument("--busy", action="store_true", help="no path dies, and the host is busy")
    flags = parser.parse_args()
    if os.geteuid() != 0:
        parser.error("network namespaces need root")
    rounds.repeat(flags, lambda _: run_round(flags))


if __name__ == "__main__":
    main()
