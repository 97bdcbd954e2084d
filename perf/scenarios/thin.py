"""What idle links cost, and how thin ones carry a large frame and a camera. They run side by side,
since each needs minutes and hardly any CPU."""

import argparse
import json
import os
import re
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from testbed import BUILD, Gateway, Process, RoutedHosts, World, wait_until_linked

ETHERNET_HEADER_BYTES = 14
COUNT_FORWARDED = "table ip t { chain c { type filter hook forward priority 0; counter; }; }"
SETTLING_S = 30
MONTH_S = 30 * 86400
Figures = dict[str, float]


def idle(seconds: int, transport: str = "uring", gateways: int = 2, **leaf: Any) -> Figures:
    """The leaf's link to a ring, whose other gateways share a host with its neighbour."""
    with World.open() as world:
        hosts = RoutedHosts(world, "af_xdp" if transport == "dpdk" else None)
        ring = [hosts.gateway("shore", router=hosts.add_far_router(), is_global=gateways == 2)]
        for number in range(2, gateways):
            peers = {ring[-1].address, ring[0 if number == gateways - 1 else -1].address}
            ring.append(
                world.gateway(
                    f"r{number}",
                    host=ring[0].host,
                    broker_bind_address=ring[0].settings["broker_bind_address"],
                    regional_peers=",".join(peers),
                    is_global=number == gateways // 2,
                )
            )
        ship = hosts.gateway("ship", ring[0], **leaf)
        wait_until_linked(ship, ring[0], transport=transport)
        time.sleep(SETTLING_S)
        hosts.router.nft(COUNT_FORWARDED)
        time.sleep(seconds)
        counts = re.search(rb"packets (\d+) bytes (\d+)", hosts.router.run("nft list ruleset"))
        assert counts and len(ship.network_state()["routes"]) == gateways - 1
    rate = (int(counts[2]) + ETHERNET_HEADER_BYTES * int(counts[1])) / seconds
    return {
        "kbit/s": 8 * rate / 1000,
        "packets/s": int(counts[1]) / seconds,
        "MB in 30 days": rate * MONTH_S / 1e6,
    }


def thin_link(world: World, transport: str, bits_per_s: int, rtt_ms: int) -> list[Gateway]:
    """Its queue holds 2 s."""
    hosts = RoutedHosts(world, "af_xdp" if transport == "dpdk" else None)
    far = hosts.add_far_router(bits_per_s, bits_per_s // 4, rtt_ms, "--loss=0")
    shore = hosts.gateway("shore", router=far)
    ship = hosts.gateway("ship", shore)
    wait_until_linked(ship, shore, transport=transport)
    return [ship, shore]


def publisher(gateway: Gateway, *flags: object) -> Process:
    command = [BUILD / "trunkline", "--socket", gateway.socket, "pub", *flags]
    return gateway.world.spawn("pub", *command, stdin=subprocess.PIPE, bufsize=0)


def feed(process: Process, data: bytes) -> None:
    assert process.child.stdin
    process.child.stdin.write(data)


def large_frame(transport: str) -> Figures:
    with World.open() as world:
        ship, shore = thin_link(world, transport, 50_000, 100)
        subscriber = shore.subscribe("t", "--count", 1)
        time.sleep(SETTLING_S)
        feed(publisher(ship, "t"), os.urandom(1 << 19).hex().encode() + b"\n")
        began, flaps, was_up = time.monotonic(), 0, True
        while subscriber.child.poll() is None and time.monotonic() < began + 300:
            is_up = ship.link(shore)["state"] == shore.link(ship)["state"] == "up"
            flaps, was_up = flaps + (was_up and not is_up), is_up
            time.sleep(0.1)
        assert len(subscriber.output()) > 1 << 20
        return {"seconds": time.monotonic() - began, "flaps": flaps}


def camera(transport: str, *flags: object) -> Figures:
    """Ten pictures of 25 kB and ten readings a second. Ages are those after the first 10 s."""
    ticks, sizes = 450, {"camera": 25_000, "readings": 100}
    with World.open() as world:
        ship, shore = thin_link(world, transport, 1_000_000, 600)
        files = {
            topic: world.cleanup.enter_context(open(shore.subscribe(topic).out_path, "rb"))
            for topic in sizes
        }
        publishers = {topic: publisher(ship, topic, "--telemetry", *flags) for topic in sizes}
        ship.wait_for_metric("clients", 1)
        ages: dict[str, list[tuple[float, float]]] = {topic: [] for topic in sizes}
        began, lanes = time.monotonic(), 0
        for tick in range(5 * ticks):
            time.sleep(max(0, began + tick / 50 - time.monotonic()))
            now = time.monotonic()
            for topic, size in sizes.items():
                if tick % 5 == 0:
                    feed(publishers[topic], (b"%.3f" % now).ljust(size - 1) + b"\n")
                while os.fstat(files[topic].fileno()).st_size - files[topic].tell() >= size:
                    ages[topic].append((now - began, now - float(files[topic].read(size))))
            lanes = max(lanes, len(ship.link(shore)["lanes"])) if tick % 50 == 0 else lanes
        return {
            **{f"{topic}: shown": len(ages[topic]) for topic in sizes},
            **{f"{key}: oldest, s": max(s for at, s in ages[key] if at > 10) for key in sizes},
            "crossed to expire": shore.metric("frames_dropped_total", reason="expired"),
            "most lanes": lanes,
        }


def cases_for(seconds: int) -> dict[str, Callable[[], Figures]]:
    metered = {"net_metered_links": "shore_gw"}
    return {
        "idle, uring": lambda: idle(seconds),
        "idle, dpdk": lambda: idle(seconds, "dpdk"),
        "idle, leaf of 20": lambda: idle(seconds, "uring", 20),
        "idle, metered": lambda: idle(seconds, "uring", 2, **metered),
        "idle, metered leaf of 20": lambda: idle(seconds, "uring", 20, **metered),
        "large frame, uring": lambda: large_frame("uring"),
        "large frame, dpdk": lambda: large_frame("dpdk"),
        "camera, uring": lambda: camera("uring"),
        "camera, dpdk": lambda: camera("dpdk"),
        "camera with a 2 s time to live, uring": lambda: camera("uring", "--ttl-ms", 2000),
        "camera with a 2 s time to live, dpdk": lambda: camera("dpdk", "--ttl-ms", 2000),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=720, help="of each idle link")
    parser.add_argument("--only", default="", help="the cases whose names match this pattern")
    flags = parser.parse_args()
    if os.geteuid() != 0:
        parser.error("network namespaces need root")
    cases = {n: case for n, case in cases_for(flags.seconds).items() if re.search(flags.only, n)}
    if not cases:
        parser.error("--only matches none of: " + "; ".join(cases_for(0)))
    with ThreadPoolExecutor(len(cases)) as pool:
        for name, result in {name: pool.submit(case) for name, case in cases.items()}.items():
            figures = {key: round(value, 2) for key, value in result.result().items()}
            print(f"{name}: {json.dumps(figures)}", flush=True)


if __name__ == "__main__":
    main()
