"""This build's throughput as a ratio to another build's, in Trunkline's bridge and apps cases."""

import argparse
import itertools
import json
import math
import os
import signal
import statistics
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from peers.__main__ import names_from, sizes
from peers.groups import OURS, SIZES, Case, choose_cases
from peers.runner import bridge_arguments
from peers.tables import table
from scenarios import rounds
from testbed import BUILD, PATIENCE_S, Process, World

GROUPS = ["bridge", "apps"]
# Long beside the time to refill the caches, and short beside the swings in a shared host's speed.
TURN_S = 0.04
FIGURES = {"mb_per_s": "MB/s", "cpu_s_per_gb": "CPU s/GB"}
OVERALL = "Overall"


def send(load: Process, number: int) -> None:
    """To the load program and the gateways and clients that it has forked."""
    if load.child.poll() is None:
        os.killpg(load.child.pid, number)


def run_in_turns(builds: Sequence[Path], case: Case, seconds: float) -> list[Any]:
    """Starts the case in every build, lets one run at a time, and returns the figures of each."""
    with World.open() as world:
        environment = {**os.environ, "TMPDIR": str(world.dir)}
        loads = []
        for build in builds:
            command = build / "trunkline-perf", *bridge_arguments(case, seconds)
            loads.append(world.spawn("load", *command, env=environment, process_group=0))
            send(loads[-1], signal.SIGSTOP)
        deadline = time.monotonic() + seconds + PATIENCE_S
        # One that has ended keeps its turns, or the other would get more than its share.
        turns = itertools.cycle(loads)
        while any(load.child.poll() is None for load in loads):
            assert time.monotonic() < deadline, f"gave up waiting for {case}"
            send(load := next(turns), signal.SIGCONT)
            time.sleep(TURN_S)
            send(load, signal.SIGSTOP)
        return [json.loads(load.output()) for load in loads]


def measure(flags: argparse.Namespace) -> dict[str, dict[str, list[float]]]:
    """The ratio in each round, by case and figure. Overall is the geometric mean of the cases."""
    cases = choose_cases(flags.groups, flags.sizes, flags.systems)
    ratios: dict[str, dict[str, list[float]]] = {
        str(case): {name: [] for name in FIGURES} for case in cases
    }
    for count, case in enumerate(rounds.in_turn(cases, flags.rounds)):
        order = -1 if count // len(cases) % 2 else 1  # Each build starts first in half the rounds.
        ours, theirs = run_in_turns([BUILD, flags.folder][::order], case, flags.seconds)[::order]
        for name, values in ratios[str(case)].items():
            values.append(ours[name] / theirs[name])
    by_round = {name: zip(*(own[name] for own in ratios.values())) for name in FIGURES}
    overall = {name: list(map(statistics.geometric_mean, by_round[name])) for name in FIGURES}
    return ratios | {OVERALL: overall}


def median_interval(values: list[float]) -> tuple[float, float] | None:
    """Holds the true median with a chance of 95% or more, by the sign test. It takes six values."""
    ordered, count = sorted(values), len(values)
    tails = itertools.accumulate(math.comb(count, below) / 2**count for below in range(count))
    rank = sum(tail <= 0.025 for tail in tails)
    return (ordered[rank - 1], ordered[-rank]) if rank else None


def summary(values: list[float]) -> dict[str, Any]:
    median = statistics.median(values)
    return {"median": median, "interval": median_interval(values), "rounds": values}


def cell(ratio: dict[str, Any]) -> str:
    interval = " ({:.3f} to {:.3f})".format(*ratio["interval"]) if ratio["interval"] else ""
    return f"{ratio['median']:.3f}{interval}"


def main() -> None:
    parser = rounds.parser(__doc__, seconds=2, rounds=10)
    add = parser.add_argument
    add("folder", type=Path, help="the other build, which holds a trunkline-perf")
    add("--groups", type=names_from(GROUPS), default=GROUPS, help=",".join(GROUPS))
    add("--systems", type=names_from(list(OURS)), default=list(OURS), help=",".join(OURS))
    add("--sizes", type=sizes, default=SIZES, help="body bytes")
    flags = parser.parse_args()
    if not os.access(flags.folder / "trunkline-perf", os.X_OK):
        parser.error(f"{flags.folder.resolve()} holds no trunkline-perf")
    flags.folder = flags.folder.resolve()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the loads are ended too.

    try:
        ratios = measure(flags)
    except AssertionError as error:
        sys.exit(f"FAILED: {error}")
    rows = {case: {name: summary(own[name]) for name in own} for case, own in ratios.items()}
    if flags.json:
        print(json.dumps({"rows": rows}))
        return
    print(f"This build over {flags.folder}: medians, with 95% intervals from six rounds up.\n")
    lines = [
        {"Case": case} | {f"{title}, ratio": cell(own[name]) for name, title in FIGURES.items()}
        for case, own in rows.items()
    ]
    print(table(lines))


if __name__ == "__main__":
    main()
