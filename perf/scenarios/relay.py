"""A relay's CPU time for each GB, against a bare loop that decrypts and encrypts again."""

import json
import time
from typing import Any

from scenarios import rounds
from testbed import BUILD, Load, World, must_run, wait_until_linked
from testbed.usage import CORES, Usage, keep_off_last_core, start_on_last_core, working_seconds

# A memif joins two ends, and a gateway has one port for lanes.
ROUTES = [("uring", "uring"), ("dpdk", "uring"), ("uring", "dpdk")]


def figures(working_s: float, cpu_s: float, seconds: float, size: float) -> rounds.Figures:
    return {
        "work s/GB": 1e9 * working_s / size,
        "with spinning": 1e9 * cpu_s / size,
        "MB/s": size / seconds / 1e6,
    }


def measure_bare(into: str, onward: str, seconds: int) -> rounds.Figures:
    command = ["taskset", "-c", f"{CORES[0]},{CORES[-1]}", BUILD / "trunkline-perf", "bare-relay"]
    used = json.loads(must_run(*command, f"--in={into}", f"--out={onward}", f"--seconds={seconds}"))
    size = used.pop("bytes")
    return figures(working_seconds(**used), used["cpu_s"], seconds, size)


def measure_gateway(into: str, onward: str, seconds: int, size: int) -> rounds.Figures:
    with World.open() as world:

        def port(role: str, *transports: str) -> dict[str, Any]:
            return world.memif(role) if "dpdk" in transports else {}

        relay = start_on_last_core(world.prepare("relay", **port("server", into, onward)))
        west = world.gateway("west", regional_peers=relay.address, **port("client", into))
        east = world.gateway("east", regional_peers=relay.address, **port("client", onward))
        wait_until_linked(west, relay, transport=into)
        wait_until_linked(east, relay, transport=onward)
        west.wait_for_path(relay, east)
        load = Load(west, east, sizes=size)

        def sample_after(delay_s: float) -> tuple[float, Usage]:
            time.sleep(delay_s)
            return relay.metric("relayed_bytes_total"), Usage.of(relay)

        before, after = sample_after(0.5), sample_after(seconds)
        load.finish()
        used = after[1] - before[1]
        return figures(used.working_s, used.cpu_s, used.clock_s, after[0] - before[0])


def run_round(seconds: int, size: int) -> dict[str, rounds.Figures]:
    rows = {}
    for into, onward in ROUTES:
        rows[f"{into} to {onward}, bare"] = bare = measure_bare(into, onward, seconds)
        own = measure_gateway(into, onward, seconds, size)
        rows[f"{into} to {onward}, gateway"] = rounds.with_ratios(own, bare, "work s/GB")
    return rows


def main() -> None:
    parser = rounds.parser(__doc__, seconds=2, rounds=5)
    parser.add_argument("--size", type=int, default=16384, help="body bytes")
    flags = parser.parse_args()
    keep_off_last_core()
    rounds.repeat(flags, lambda _: run_round(flags.seconds, flags.size))


if __name__ == "__main__":
    main()
