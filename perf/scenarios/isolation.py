"""Round trips of calls beside a saturating stream: isolated, on shared sockets, and on NATS."""

import argparse
import functools
import json
import math
import os
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scenarios import rounds
from testbed import (
    BUILD,
    Gateway,
    Load,
    NatsServer,
    Process,
    RoutedHosts,
    World,
    must_run,
    pinned_pair,
    wait_for,
    wait_until_linked,
)

SWITCHES = [
    "controlplane_dedicated_connection",
    "agentconsumer_dedicated_connection",
    "broker_control_bridge_split",
]
FRAME_BYTES = 16384
LANES = 4
LIMIT_BITS_PER_S = 20_000_000


@dataclass
class Run:
    round_trips_ms: list[float]
    mb_per_s: float


@dataclass
class Stream:
    """`start(west, east, warm_up_bytes)` warms a load up, and returns a check to run after it."""

    start: Callable[[Gateway, Gateway, int], Callable[[], object]]
    settings: dict[str, Any]


def stream_frames(west: Gateway, east: Gateway, warm_up_bytes: int) -> Callable[[], object]:
    load = Load(west, east, sizes=FRAME_BYTES)
    load.wait_for_progress(warm_up_bytes // FRAME_BYTES)
    return lambda: load.finish(1)


def open_link(world: World, transport: str, settings: dict[str, Any]) -> tuple[Gateway, Gateway]:
    return pinned_pair(world, transport, settings, settings)


def limited_link(world: World, transport: str, settings: dict[str, Any]) -> tuple[Gateway, Gateway]:
    """Lanes and control connections cross one token bucket, whose plain queue drops nothing."""
    driver = "af_xdp" if transport == "dpdk" else None
    hosts = RoutedHosts(world, driver, **settings)
    east = hosts.gateway("east", router=hosts.add_far_router(LIMIT_BITS_PER_S))
    return hosts.gateway("west", east), east


def run_trunkline(
    link: Callable[[World, str, dict[str, Any]], tuple[Gateway, Gateway]],
    transport: str,
    mode: str,
    stream: Stream,
    seconds: float,
) -> Run:
    settings = {"net_autotune": False, **dict.fromkeys(SWITCHES, mode != "shared")}
    with World.open() as world:
        west, east = link(world, transport, settings | stream.settings)
        wait_until_linked(west, east, transport=transport)
        east.serve("echo")
        warm_up_bytes = FRAME_BYTES * (300 if link is limited_link else 20_000)
        finish = stream.start(west, east, warm_up_bytes) if mode != "idle" else None

        def delivered() -> tuple[float, float]:
            return east.metric("frame_bytes_total", stage="delivered"), time.monotonic()

        before = delivered()
        output = must_run(
            BUILD / "trunkline-perf",
            "calls",
            "east_echo",
            "--socket",
            west.socket,
            "--seconds",
            seconds,
        )
        rate = rate_between(before, delivered())
        if finish:
            finish()
        return Run(json.loads(output)["round_trips_ms"], rate)


def rate_between(before: tuple[float, float], after: tuple[float, float]) -> float:
    return (after[0] - before[0]) / (after[1] - before[1]) / 1e6


def nats_client(server: NatsServer, role: str, *arguments: object) -> Process:
    script = Path(__file__).with_name("nats_client.py")
    process = server.world.spawn(role, sys.executable, script, role, server.port, *arguments)
    process.wait_for_log("connected")
    return process


def run_nats(seconds: float) -> Run:
    with World.open() as world:
        east = NatsServer(world, "east")
        west = NatsServer(world, "west", east)
        nats_client(east, "echo")
        sink = nats_client(east, "sink")
        wait_for(
            lambda: any(
                {"request", "load"} <= set(route.get("subscriptions_list", []))
                for route in west.get("routez?subs=1")["routes"]
            ),
            "the subscriptions to cross",
        )
        flood = nats_client(west, "flood")
        wait_for(lambda: int(east.get("varz")["out_msgs"]) > 20_000, "the flood")
        before = east.get("varz")["out_bytes"], time.monotonic()
        output = nats_client(west, "calls", seconds).output()
        rate = rate_between(before, (east.get("varz")["out_bytes"], time.monotonic()))
        assert sink.child.poll() is None and flood.child.poll() is None, "the flood broke off"
        return Run(json.loads(output)["round_trips_ms"], rate)


def summarise(runs: list[Run]) -> dict[str, float]:
    times = sorted(ms for run in runs for ms in run.round_trips_ms)
    return {
        "calls": len(times),
        "p50_ms": statistics.median(times),
        "p99_ms": times[math.ceil(0.99 * len(times)) - 1],
        "mb_per_s": statistics.median(run.mb_per_s for run in runs),
    }


def compare(runs: dict[str, list[Run]], rows: dict[str, dict[str, float]]) -> dict[str, float]:
    figures = {}
    for transport in "dpdk", "uring":
        if (name := f"open {transport} isolated") in runs:
            pairs = zip(runs[name], runs[f"open {transport} shared"])
            figures[f"open {transport}: throughput, isolated / shared"] = statistics.median(
                isolated.mb_per_s / shared.mb_per_s for isolated, shared in pairs
            )
            figures[f"open {transport}: p99, NATS / isolated"] = (
                rows["open NATS"]["p99_ms"] / rows[name]["p99_ms"]
            )
        if (name := f"limited {transport} isolated") in runs:
            figures[f"limited {transport}: p99 over idle, ms"] = (
                rows[name]["p99_ms"] - rows[f"limited {transport} idle"]["p99_ms"]
            )
    return figures


def measure(flags: argparse.Namespace, stream: Stream) -> dict[str, Any]:
    cases: dict[str, Callable[[float], Run]] = {"open NATS": run_nats}
    for name, link in ("open", open_link), ("limited", limited_link):
        for transport in "dpdk", "uring":
            for mode in "idle", "isolated", "shared":
                cases[f"{name} {transport} {mode}"] = functools.partial(
                    run_trunkline, link, transport, mode, stream
                )
    runs: dict[str, list[Run]] = {name: [] for name in cases if name.startswith(flags.link or "")}
    for name in rounds.in_turn(runs, flags.rounds):
        runs[name].append(cases[name](flags.seconds))
    rows = {name: summarise(done) for name, done in runs.items()}
    return {"rows": rows, "figures": compare(runs, rows)}


def show(result: dict[str, Any]) -> None:
    print(f"{'':24}{'calls':>7}{'p50 ms':>9}{'p99 ms':>9}{'MB/s':>9}")
    for name, row in result["rows"].items():
        print("{:24}{calls:7}{p50_ms:9.2f}{p99_ms:9.2f}{mb_per_s:9.1f}".format(name, **row))
    for name, value in result["figures"].items():
        print(f"{name}: {value:.2f}")


def main() -> None:
    parser = rounds.parser(__doc__, seconds=5, rounds=3)
    parser.add_argument("--link", choices=["open", "limited"], help="only this one")
    flags = parser.parse_args()
    if os.geteuid() != 0 and flags.link != "open":
        parser.error("the limited link needs root; try --link open")

    result = measure(flags, Stream(stream_frames, {}))
    if flags.json:
        print(json.dumps(result))
    else:
        show(result)


if __name__ == "__main__":
    main()
