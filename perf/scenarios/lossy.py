"""Lanes against kernel TCP with CUBIC and with BBR, each in turn on a long and lossy path."""

import argparse
import functools
import os
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from scenarios import rounds
from testbed import Gateway, Host, Load, RoutedHosts, World, wait_for, wait_until_linked

SHARDS = 4
CUBIC = "kernel TCP, cubic"


@dataclass
class Competitor:
    bytes_received: Callable[[], float]
    check: Callable[[], None]


def host_of(gateway: Gateway) -> Host:
    assert gateway.host
    return gateway.host


def large_counts(host: Host, field: str, algorithm: str = "") -> list[int]:
    """A byte count from `ss` for each connection that carries the load."""
    lines = str(host.run("ss -tinHO state established"), "utf-8").splitlines()
    found = ((line, re.search(rf"{field}:(\d{{7,}})", line)) for line in lines)
    loaded = [(line, int(match[1])) for line, match in found if match]
    assert all(f" {algorithm}" in line for line, _ in loaded), loaded
    return [count for _, count in loaded]


def start_tcp(algorithm: str, west: Gateway, east: Gateway, connections: int) -> Competitor:
    world, sender, receiver = west.world, host_of(west), host_of(east)
    server = world.spawn("iperf3", *receiver.prefix, "iperf3", "-s", "--forceflush")
    wait_for(lambda: b"listening" in server.out_path.read_bytes(), "iperf3 to listen")
    flags = ["-c", east.settings["broker_bind_address"], "-t", 7200, "-P", connections]
    world.spawn("iperf3", *sender.prefix, "iperf3", *flags, "-C", algorithm)

    def check() -> None:
        assert len(large_counts(sender, "bytes_acked", algorithm)) == connections, "one broke off"

    return Competitor(lambda: sum(large_counts(receiver, "bytes_received")), check)


def start_lanes(transport: str, west: Gateway, east: Gateway, connections: int) -> Competitor:
    wait_until_linked(east.start(), west.start(), transport=transport)
    west.wait_for_path(east)
    load = Load(west, east, sizes=16384, keys=SHARDS)

    def check() -> None:
        assert west.metric("link_lanes", transport=transport) == connections, "the lanes changed"
        load.finish(1)

    return Competitor(lambda: east.metric("frame_bytes_total", stage="delivered"), check)


Start = Callable[[Gateway, Gateway, int], Competitor]


def measure(name: str, start: Start, flags: argparse.Namespace, seed: int) -> rounds.Figures:
    """Host, router, token bucket, delay line, router, host."""
    count = flags.connections
    with World.open() as world:
        # Left alone, the tuner might add spare lanes, and TCP would be outnumbered.
        hosts = RoutedHosts(
            world,
            "af_xdp" if name.startswith("dpdk") else None,
            dataplane_shards=min(count, SHARDS),
            net_connections_min=count,
            net_connections_max=count,
        )
        bits_per_s = flags.mbit_per_s * 1_000_000
        queue_bytes = round(bits_per_s / 8 * flags.rtt_ms / 1000)
        line_flags = f"--loss={flags.loss}", f"--seed={seed}"
        far = hosts.add_far_router(bits_per_s, queue_bytes, flags.rtt_ms, *line_flags)
        east = hosts.prepare("east", router=far)
        west = hosts.prepare("west", east)
        for number, gateway in enumerate([east, west], 1):  # As on most hosts.
            host_of(gateway).run(f"ip route change default via 10.{number}.1.254 congctl cubic")
        competitor = start(west, east, count)

        def sample_after(delay_s: float) -> tuple[float, float]:
            time.sleep(delay_s)
            return competitor.bytes_received(), time.monotonic()

        before, after = sample_after(flags.warm_up), sample_after(flags.seconds)
        assert hosts.line.child.poll() is None, hosts.line.log()
        competitor.check()
    rate = 8e-6 * (after[0] - before[0]) / (after[1] - before[1])
    return {"Mbit/s": rate, "Of the line": rate / flags.mbit_per_s}


def run_round(flags: argparse.Namespace, seed: int) -> dict[str, rounds.Figures]:
    algorithms = Path("/proc/sys/net/ipv4/tcp_available_congestion_control").read_text().split()
    starts: dict[str, Start] = {
        f"{transport} lanes": functools.partial(start_lanes, transport)
        for transport in ("dpdk", "uring")
    } | {
        f"kernel TCP, {algorithm}": functools.partial(start_tcp, algorithm)
        for algorithm in ("cubic", "bbr")
        if algorithm in algorithms
    }
    rows = {name: measure(name, start, flags, seed) for name, start in starts.items()}
    return {name: rounds.with_ratios(own, rows[CUBIC], "Mbit/s") for name, own in rows.items()}


def main() -> None:
    parser = rounds.parser(__doc__, seconds=15, rounds=3)
    parser.add_argument("--warm-up", type=float, default=8, help="seconds, to forget slow start")
    parser.add_argument("--connections", type=int, default=6, help="lanes, and TCP connections")
    parser.add_argument("--mbit-per-s", type=int, default=500, help="the line's rate")
    parser.add_argument("--rtt-ms", type=float, default=50)
    parser.add_argument("--loss", type=float, default=0.001, help="the share of packets, each way")
    flags = parser.parse_args()
    if os.geteuid() != 0:
        parser.error("network namespaces need root")
    rounds.repeat(flags, lambda number: run_round(flags, number))


if __name__ == "__main__":
    main()
