"""The delay of 1,000 frames/s from west to east, while other clients abuse the two servers."""

import contextlib
import functools
import math
import multiprocessing
import resource
import struct
import time
from multiprocessing.connection import Connection
from typing import Any

from scenarios import abuses, rounds
from testbed import NatsServer, World, pinned_pair, wait_for, wait_until_linked
from testbed.wire_clients import Client, connect

FRAMES_PER_S = 1000
BODY = struct.Struct("<d92x")
STRAGGLER_S = 15
START_S = 0.2  # For the processes to start.


def publish(client: Client, count: int) -> None:
    """Each frame has the time at which it was due, so a publisher that is held counts too."""
    began = time.monotonic() + START_S
    for number in range(count):
        due = began + number / FRAMES_PER_S
        time.sleep(max(due - time.monotonic(), 0))
        client.socket.sendall(client.publication(b"bystander", BODY.pack(due)))


def receive(client: Client, count: int, results: Connection) -> None:
    delays_ms = []
    client.socket.settimeout(STRAGGLER_S)
    with contextlib.suppress(OSError):
        for _, body in zip(range(count), client.bodies()):
            delays_ms.append(1000 * (time.monotonic() - BODY.unpack(body)[0]))
    results.send(sorted(delays_ms))


def start_pair(world: World, system: str) -> tuple[Any, Any]:
    if system == "NATS":
        server = NatsServer(world, "east")
        return NatsServer(world, "west", server), server
    own = [
        {"dataplane_shards": 1, "broker_superuser_tenants": "default", "stomp_port": port}
        for port in (world.free_port(), world.free_port())
    ]
    west, east = pinned_pair(world, "uring", *own)
    wait_until_linked(west, east)
    return west, east


def run(system: str, abuse: abuses.Abuse, seconds: int) -> rounds.Figures:
    count = seconds * FRAMES_PER_S
    with World.open() as world:
        west, east = start_pair(world, system)
        works = abuse(west, east)
        publisher, subscriber = connect(west), connect(east)
        subscriber.subscribe(b"bystander")
        if system == "NATS":
            wait_for(lambda: "bystander" in str(west.get("routez?subs=1")), "the subscription")
        # Processes of their own, so that they wait for no thread of the abuse.
        results, sending_end = multiprocessing.Pipe(duplex=False)
        for process in (
            multiprocessing.Process(target=publish, args=(publisher, count)),
            multiprocessing.Process(target=receive, args=(subscriber, count, sending_end)),
        ):
            process.start()
            world.cleanup.callback(process.kill)
        time.sleep(2 * START_S)
        for work in works:
            abuses.in_background(work)
        delays_ms = results.recv() or [1000 * STRAGGLER_S]
        return {
            "p99 ms": delays_ms[math.ceil(0.99 * len(delays_ms)) - 1],
            "longest ms": delays_ms[-1],
            "lost": count - len(delays_ms),
        }


def run_round(names: list[str], seconds: int, _: int) -> dict[str, rounds.Figures]:
    figures = {}
    for name in names:
        for system in ["Trunkline", "NATS"] if name in abuses.ON_BOTH else ["Trunkline"]:
            abuse = (abuses.ON_BOTH | abuses.ON_TRUNKLINE)[name]
            figures[f"{system}, {name}"] = run(system, abuse, seconds)
    return figures


def main() -> None:
    parser = rounds.parser(__doc__, seconds=4, rounds=3)
    parser.add_argument("--only", default="", help="the cases with this in their names")
    flags = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    names = [name for name in abuses.ON_BOTH | abuses.ON_TRUNKLINE if flags.only in name]
    rounds.repeat(flags, functools.partial(run_round, names, flags.seconds))


if __name__ == "__main__":
    main()
