"""Client to server to server to client, under one load: Trunkline, ActiveMQ and NATS."""

import argparse
import contextlib
import functools
import json
import statistics
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from testbed import (
    BUILD,
    MIB,
    PATIENCE_S,
    ActiveMQ,
    NatsServer,
    World,
    pinned_pair,
    wait_until_linked,
)

TRANSPORTS = {"trunkline-dpdk": "dpdk", "trunkline-uring": "uring"}
RIVALS = ["activemq", "nats"]
SYSTEMS = [*TRANSPORTS, *RIVALS]
JVM_FOR_THROUGHPUT = ["-Xms1g", "-Xmx1g", "-XX:+UseParallelGC"]
WARM_UP_S = 0.5

Rates = dict[int, dict[str, list[float]]]  # Frames per second, by size, system and round.


@dataclass
class Servers:
    world: World
    protocol: str
    publish_port: int
    subscribe_port: int

    def measure(self, size: int, seconds: float, window: int) -> float:
        """Fails unless every frame arrives once, in order and intact."""
        load = self.world.spawn(
            "load",
            BUILD / "trunkline-perf",
            "broker-load",
            f"--protocol={self.protocol}",
            f"--publish-port={self.publish_port}",
            f"--subscribe-port={self.subscribe_port}",
            f"--size={size}",
            f"--window={window}",
            f"--warm-up={WARM_UP_S}",
            f"--seconds={seconds}",
        )
        load.child.wait(seconds + PATIENCE_S)
        return float(json.loads(load.output())["frames_per_s"])


@contextlib.contextmanager
def start(system: str) -> Iterator[Servers]:
    """Two servers with mutual TLS between them, and plain TCP to their clients."""
    with World.open() as world:
        if system == "activemq":
            tuned = functools.partial(ActiveMQ, advisories=False, jvm_options=JVM_FOR_THROUGHPUT)
            far = tuned(world, "east", tls=True).start()
            near = tuned(world, "west", peer=far).start()
            yield Servers(world, "stomp", near.stomp_port, far.stomp_port)
        elif system == "nats":
            east = NatsServer(world, "east")
            yield Servers(world, "nats", NatsServer(world, "west", east).port, east.port)
        else:
            ports = world.free_port(), world.free_port()
            pair = pinned_pair(world, TRANSPORTS[system], *({"stomp_port": port} for port in ports))
            wait_until_linked(*pair, transport=TRANSPORTS[system])
            yield Servers(world, "stomp", *ports)


def run_rounds(flags: argparse.Namespace) -> Rates:
    rates: Rates = {size: {system: [] for system in flags.systems} for size in flags.sizes}
    with contextlib.ExitStack() as cleanup:
        # The JVMs stay, to keep their compiled code. The others go, so that no idle one polls.
        if "activemq" in flags.systems:
            print("warming ActiveMQ up", file=sys.stderr)
            warm = cleanup.enter_context(start("activemq"))
            for size in flags.sizes:
                warm.measure(size, flags.jit_seconds / len(flags.sizes), flags.window)
        for number in range(flags.rounds):
            print(f"round {number + 1} of {flags.rounds}", file=sys.stderr)
            for size, systems in rates.items():
                for system, runs in systems.items():
                    is_warm = system == "activemq"
                    with contextlib.nullcontext(warm) if is_warm else start(system) as servers:
                        runs.append(servers.measure(size, flags.seconds, flags.window))
    return rates


def median_ratios(system: str, runs: dict[str, list[float]]) -> dict[str, float]:
    """Each ratio is of two runs in the same round."""
    return {
        rival: statistics.median(ours / theirs for ours, theirs in zip(runs[system], runs[rival]))
        for rival in RIVALS
        if rival in runs and system in TRANSPORTS
    }


def report(rates: Rates, as_json: bool) -> None:
    rows: list[dict[str, Any]] = [
        {
            "size": size,
            "system": system,
            "frames_per_s": statistics.median(runs),
            "mb_per_s": statistics.median(runs) * size / 1e6,
            "rounds_frames_per_s": runs,
            **{f"times_{rival}": ratio for rival, ratio in median_ratios(system, systems).items()},
        }
        for size, systems in rates.items()
        for system, runs in systems.items()
    ]
    if as_json:
        print(json.dumps({"rows": rows}))
        return
    print(f"{'bytes':>7}  {'':16}{'frames/s':>11}{'MB/s':>9}{'x ActiveMQ':>12}{'x NATS':>12}")
    for row in rows:
        ratios = [row.get(f"times_{rival}") for rival in RIVALS]
        line = "{size:7}  {system:16}{frames_per_s:11,.0f}{mb_per_s:9.1f}".format(**row)
        line += "".join(f"{ratio:12.2f}" if ratio else " " * 12 for ratio in ratios)
        print(line.rstrip())


def sizes(text: str) -> list[int]:
    return [int(size) for size in text.split(",")]


def systems(text: str) -> list[str]:
    names = text.split(",")
    if unknown := set(names) - set(SYSTEMS):
        raise argparse.ArgumentTypeError(f"{unknown.pop()} is not one of {', '.join(SYSTEMS)}")
    return names


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=2, help="of each run")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--sizes", type=sizes, default="64,1024,16384,262144", help="body bytes")
    parser.add_argument("--systems", type=systems, default=SYSTEMS, help=",".join(SYSTEMS))
    parser.add_argument("--window", type=int, default=16 * MIB, help="bytes in flight")
    parser.add_argument("--jit-seconds", type=float, default=30, help="of load to warm ActiveMQ")
    parser.add_argument("--json", action="store_true")
    flags = parser.parse_args()
    if flags.rounds < 1:
        parser.error("--rounds must be at least 1")
    report(run_rounds(flags), flags.json)


if __name__ == "__main__":
    main()
