"""Queues of 1 KiB messages and JMS request/reply, beside ActiveMQ with KahaDB, on one server and
across two. Then a topic's rate beside 100,000 wildcard subscriptions."""

import functools
import json
import os
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from scenarios import rounds
from testbed import BUILD, ActiveMQ, Gateway, Load, World, must_run, wait_until_linked
from testbed.java import java_command
from testbed.wire_clients import DONE, TrunklineClient

WARM_UP_S = 8  # For the JIT compilers of the client and the broker.
WILDCARDS = 100_000


@dataclass
class Ports:
    openwire: int
    stomp: int


def trunkline(world: World, count: int) -> list[Ports]:
    ports = [Ports(world.free_port(), world.free_port()) for _ in range(count)]
    gateways: list[Gateway] = []
    for region, own in zip(("east", "west"), ports):
        peers = {"regional_peers": gateways[0].address} if gateways else {}
        listeners = {"openwire_port": own.openwire, "stomp_port": own.stomp}
        gateways.append(world.gateway(region, **listeners, **peers))
    if count > 1:
        wait_until_linked(*gateways)
    return ports


def activemq(world: World, count: int) -> list[Ports]:
    make = functools.partial(ActiveMQ, world, jvm_options=["-Xmx1g"], persistent=True)
    brokers = [make("east", tls=count > 1).start()]
    if count > 1:
        brokers.append(make("west", peer=brokers[0]).start())
    return [Ports(broker.openwire_port, broker.stomp_port) for broker in brokers]


def jms(case: str, producers: int, ports: list[Ports], seconds: int) -> float:
    near, far = (f"tcp://127.0.0.1:{end.openwire}" for end in (ports[-1], ports[0]))
    command = java_command(Path(__file__).with_name("JmsLoad.java"), "-XX:+UseParallelGC")
    return float(must_run(*command, case, near, far, producers, WARM_UP_S, seconds))


def stomp(ports: list[Ports], seconds: int) -> float:
    ends = f"--publish-port={ports[-1].stomp}", f"--subscribe-port={ports[0].stomp}"
    flags = "--protocol=stomp-queue", f"--warm-up={WARM_UP_S}", f"--seconds={seconds}"
    tally = json.loads(must_run(BUILD / "trunkline-perf", "broker-load", *ends, *flags))
    return float(tally["frames_per_s"])


SYSTEMS = {"Trunkline": trunkline, "ActiveMQ": activemq}
CASES: dict[str, Callable[[list[Ports], int], float]] = {
    "STOMP, non-persistent, messages/s": stomp,
    "JMS, non-persistent, messages/s": functools.partial(jms, "transient", 1),
    "JMS, persistent, 1 producer, messages/s": functools.partial(jms, "persistent", 1),
    "JMS, persistent, 32 producers, messages/s": functools.partial(jms, "persistent", 32),
    "JMS request/reply, median µs": functools.partial(jms, "request", 1),
}


def subscribe_to_wildcards(gateway: Gateway, count: int) -> None:
    """None matches `plant.7.load`, though most start as it does or with a wildcard."""
    client = TrunklineClient(gateway)
    shapes = b"plant.7.%d.>", b"plant.*.%d", b"*.%d.load.*", b"%d.>"

    def ask() -> None:
        for number in range(count):
            client.ask_to_subscribe(shapes[number % len(shapes)] % number)

    asking = threading.Thread(target=ask)
    asking.start()
    for _ in range(count):
        kind, _, reason = client.read()
        assert kind == DONE, reason
    asking.join()


def rate_beside_wildcards(count: int, seconds: int) -> float:
    with World.open() as world:
        limits = dict.fromkeys(["subscriptions_max", "tenant_subscriptions_max"], 2 * WILDCARDS)
        east = world.gateway("east", **limits)
        west = world.gateway("west", regional_peers=east.address, **limits)
        wait_until_linked(west, east)
        subscribe_to_wildcards(east, count)
        load = Load(west, east, sizes=64, topic="plant.7.load")
        load.wait_for_progress()
        before, began = east.metric("frames_total", stage="delivered"), time.monotonic()
        time.sleep(seconds)
        frames = east.metric("frames_total", stage="delivered") - before
        rate = frames / (time.monotonic() - began)
        load.finish()
        return rate


def run_round(wanted: str, seconds: int, number: int) -> dict[str, rounds.Figures]:
    order = 1 if number % 2 else -1
    rows = {}
    for count, place in (1, "one server"), (2, "two servers"):
        for case, measure in CASES.items():
            if wanted not in (name := f"{case}, {place}"):
                continue
            found = {}
            for system, start in list(SYSTEMS.items())[::order]:
                with World.open() as world:
                    found[system] = measure(start(world, count), seconds)
                os.sync()
            ours, theirs = found["Trunkline"], found["ActiveMQ"]
            rows[name] = {"Trunkline": ours, "base": theirs, "ratio": ours / theirs}
    if wanted in (name := "64 B frames/s beside 100,000 wildcards; the base has one"):
        rates = {count: rate_beside_wildcards(count, seconds) for count in (1, WILDCARDS)[::order]}
        ours, theirs = rates[WILDCARDS], rates[1]
        rows[name] = {"Trunkline": ours, "base": theirs, "ratio": ours / theirs}
    return rows


def main() -> None:
    parser = rounds.parser(__doc__, seconds=3, rounds=3)
    parser.add_argument("--only", default="", help="the cases with this in their names")
    flags = parser.parse_args()
    rounds.repeat(flags, functools.partial(run_round, flags.only, flags.seconds))


if __name__ == "__main__":
    main()
