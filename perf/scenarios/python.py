"""Python to Python across two gateways. At 256 KiB the base is the C++ client, and the target 0.7
of its rate. At 64 B the base is stomp.py, and the target 10 times its frames a second."""

import functools
import os
import sys
from dataclasses import dataclass

from scenarios import rounds
from testbed import BUILD, ROOT, Gateway, Process, World, pinned_pair, wait_until_linked

LARGE, SMALL = 256 << 10, 64


@dataclass(frozen=True)
class Client:
    name: str
    api: str
    more: bool = False


CPP, STOMP = Client("C++", "c++"), Client("stomp.py", "stomp")
PYTHON, ASYNCIO = Client("Python", "blocking"), Client("Python, asyncio", "asyncio")
# The first of each is the base.
CLIENTS = {
    LARGE: [CPP, PYTHON, ASYNCIO],
    SMALL: [STOMP, PYTHON, Client("Python, with more", "blocking", more=True), ASYNCIO, CPP],
}


def start(client: Client, role: str, gateway: Gateway, size: int, seconds: int) -> Process:
    program: list[object] = [sys.executable, "-B", "-m", "scenarios.python_load", client.api]
    if client is CPP:
        program = [BUILD / "perf/client-load"]
    return gateway.world.spawn(
        role,
        *program,
        role,
        gateway.settings["stomp_port"] if client is STOMP else gateway.socket,
        size,
        seconds,
        "more" if client.more else "single",
        env={**os.environ, "PYTHONPATH": f"{BUILD}/python:{ROOT}/perf"},
    )


def frames_per_s(client: Client, size: int, transport: str, seconds: int) -> float:
    with World.open() as world:
        ports = ({"stomp_port": world.free_port()} for _ in range(2))
        west, east = pinned_pair(world, transport, *ports)
        wait_until_linked(west, east, transport=transport)
        subscriber = start(client, "subscribe", east, size, seconds)
        subscriber.wait_for_log("subscribed")
        publisher = start(client, "publish", west, size, seconds)
        publisher.child.wait()
        publisher.output()
        return float(subscriber.output())


def run_round(transport: str, seconds: int, number: int) -> dict[str, rounds.Figures]:
    rows = {}
    for size, clients in CLIENTS.items():
        order = clients if number % 2 else clients[::-1]
        rates = {client: frames_per_s(client, size, transport, seconds) for client in order}
        for client in clients:
            rows[f"{'256 KiB' if size == LARGE else '64 B'}, {client.name}"] = {
                "frames/s": rates[client],
                "MB/s": rates[client] * size / 1e6,
                "ratio": rates[client] / rates[clients[0]],
            }
    return rows


def main() -> None:
    parser = rounds.parser(__doc__, seconds=3, rounds=5)
    parser.add_argument("--transport", choices=["uring", "dpdk"], default="uring")
    flags = parser.parse_args()
    rounds.repeat(flags, functools.partial(run_round, flags.transport, flags.seconds))


if __name__ == "__main__":
    main()
