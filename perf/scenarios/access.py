"""What access rules cost: one stream of 64-byte frames, while reloads put rules on and off."""

import os
import time
from pathlib import Path

from scenarios import rounds
from testbed import Gateway, Load, World, wait_until_linked

# Short beside the swings in a shared host's speed.
TURN_S = 0.1
# The stream's topic is the last of a hundred.
NAMES = ", ".join([*(f"plant.{number}.>" for number in range(99)), "load"])
CASES = {
    "No rules": "",
    "100 items": f"[access load]\nusers = {os.geteuid()}\npublish = {NAMES}\nsubscribe = {NAMES}\n",
}


def take_turn(gateways: list[Gateway], file: Path, rules: str) -> tuple[float, float]:
    """The frames that were delivered, and the seconds that they took."""
    file.write_text(f"[general]\n{rules}")
    for gateway in gateways:
        gateway.cli("reload").check_returncode()
    marks = []
    for pause_s in TURN_S, 0:
        marks.append((gateways[-1].metric("frames_total", stage="delivered"), time.monotonic()))
        time.sleep(pause_s)
    return marks[1][0] - marks[0][0], marks[1][1] - marks[0][1]


def run_round(seconds: int) -> dict[str, rounds.Figures]:
    with World.open() as world:
        (file := world.dir / "rules.ini").write_text("[general]\n")
        sink = world.prepare("east")
        source = world.prepare("west", regional_peers=sink.address)
        for gateway in sink, source:
            gateway.file = file
            gateway.start()
        wait_until_linked(source, sink)
        load = Load(source, sink, sizes=64)
        load.wait_for_progress(100_000)
        turns: dict[str, list[tuple[float, float]]] = {case: [] for case in CASES}
        for number in range(round(seconds / TURN_S)):
            for case in CASES if number % 2 else reversed(CASES):
                turns[case].append(take_turn([source, sink], file, CASES[case]))
        load.finish()
        world.stop_gateways()
    rates = {
        case: {"frames/s": sum(frames for frames, _ in own) / sum(time for _, time in own)}
        for case, own in turns.items()
    }
    return {
        case: rounds.with_ratios(own, rates["No rules"], "frames/s") for case, own in rates.items()
    }


if __name__ == "__main__":
    flags = rounds.parser(__doc__, seconds=5, rounds=5).parse_args()
    rounds.repeat(flags, lambda _: run_round(flags.seconds))
