"""Lanes against kernel TCP with CUBIC, on long and lossy paths that run side by side."""

import argparse
import os
import re
import time
from collections.abc import Callable
from dataclasses import dataclass

from scenarios import rounds
from testbed import BUILD, Gateway, Host, Load, RoutedHosts, World, wait_for, wait_until_linked


SHARDS = 4


@dataclass
class Competitor:
    bytes_received: Callable[[], float]
    check: Callable[[], None]


def lay_path(
    world: World, driver: str | None, flags: argparse.Namespace, seed: int
) -> tuple[Gateway, Gateway]:
    """Host, router, delay line, router, host. The hosts' gateways are not yet started."""
    # Left alone, the tuner would go on adding spare lanes, and TCP would be outnumbered.
    lanes = {"net_connections_min": flags.connections, "net_connections_max": flags.connections}
    hosts = RoutedHosts(world, driver, dataplane_shards=min(flags.connections, SHARDS), **lanes)
    far, line = hosts.add_router("far"), world.host("line")
    for router, name, own, other in (hosts.router, "near", 1, 2), (far, "far", 2, 1):
        router.connect("wan", f"10.9.0.{own}/24", line, name, None)
        router.run("ethtool -K wan tx off tso off gso off")
        router.run(f"ip route add default via 10.9.0.{other}")
    command = [BUILD / "trunkline-perf", "delay-line", "near", "far", f"--seed={seed}"]
    settings = f"--delay={flags.rtt_ms / 2}", f"--loss={flags.loss}"
    world.spawn("line", *line.prefix, *command, *settings).wait_for_log("joined")
    east = hosts.prepare("east", router=far)
    west = hosts.prepare("west", east)
    for number, gateway in enumerate([east, west], 1):
        host_of(gateway).run(f"ip route change default via 10.{number}.1.254 congctl cubic")
    return west, east


def host_of(gateway: Gateway) -> Host:
    assert gateway.host
    return gateway.host


def large_counts(host: Host, field: str) -> list[int]:
    """A byte count from `ss` for each connection that carries the load. All must use CUBIC."""
    lines = str(host.run("ss -tinHO state established"), "utf-8").splitlines()
    found = ((line, re.search(rf"{field}:(\d{{7,}})", line)) for line in lines)
    loaded = [(line, int(match[1])) for line, match in found if match]
    assert all(" cubic " in line for line, _ in loaded), loaded
    return [count for _, count in loaded]


def start_tcp(west: Gateway, east: Gateway, connections: int) -> Competitor:
    world, sender, receiver = west.world, host_of(west), host_of(east)
    server = world.spawn("iperf3", *receiver.prefix, "iperf3", "-s", "--forceflush")
    wait_for(lambda: b"listening" in server.out_path.read_bytes(), "iperf3 to listen")
    address = east.settings["broker_bind_address"]
    world.spawn("iperf3", *sender.prefix, "iperf3", "-c", address, "-t", 7200, "-P", connections)

    def check() -> None:
        assert len(large_counts(sender, "bytes_acked")) == connections, "a connection broke off"

    return Competitor(lambda: sum(large_counts(receiver, "bytes_received")), check)


def start_lanes(west: Gateway, east: Gateway, connections: int, transport: str) -> Competitor:
    wait_until_linked(east.start(), west.start(), transport=transport)
    west.wait_for_path(east)
    load = Load(west, east, sizes=16384, keys=SHARDS)

    def check() -> None:
        assert west.metric("link_lanes", transport=transport) == connections, "the lanes changed"
        assert transport == "dpdk" or len(large_counts(host_of(west), "bytes_acked")) == connections
        load.finish(1)

    return Competitor(lambda: east.metric("frame_bytes_total", stage="delivered"), check)


def run_round(flags: argparse.Namespace, seed: int) -> dict[str, rounds.Figures]:
    with World.open() as first, World.open() as second, World.open() as third:
        count = flags.connections
        competitors = {
            "dpdk lanes": start_lanes(*lay_path(first, "af_xdp", flags, seed), count, "dpdk"),
            "uring lanes": start_lanes(*lay_path(second, None, flags, seed), count, "uring"),
            "kernel TCP": start_tcp(*lay_path(third, None, flags, seed), count),
        }

        def sample_after(delay_s: float) -> list[tuple[float, float]]:
            time.sleep(delay_s)
            return [(each.bytes_received(), time.monotonic()) for each in competitors.values()]

        before, after = sample_after(flags.warm_up), sample_after(flags.seconds)
        for world, competitor in zip([first, second, third], competitors.values()):
            line = world.processes[0]
            assert line.child.poll() is None, line.log()
            competitor.check()
    rows = {
        name: {"Mbit/s": 8e-6 * (end[0] - start[0]) / (end[1] - start[1])}
        for name, start, end in zip(competitors, before, after)
    }
    tcp = rows["kernel TCP"]
    return {name: rounds.with_ratios(own, tcp, "Mbit/s") for name, own in rows.items()}


def main() -> None:
    parser = rounds.parser(__doc__, seconds=60, rounds=5)
    parser.add_argument("--warm-up", type=float, default=20, help="seconds, to forget slow start")
    parser.add_argument("--connections", type=int, default=6, help="lanes, and TCP connections")
    parser.add_argument("--rtt-ms", type=float, default=50)
    parser.add_argument("--loss", type=float, default=0.001, help="the share of packets, each way")
    flags = parser.parse_args()
    if os.geteuid() != 0:
        parser.error("network namespaces need root")
    rounds.repeat(flags, lambda number: run_round(flags, number))


if __name__ == "__main__":
    main()
