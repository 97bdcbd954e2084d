"""Runs a benchmark's cases in turn, round after round, and reports medians and spread."""

import argparse
import json
import statistics
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from peers.tables import figure, table

Case = TypeVar("Case")
Figures = dict[str, float]


def parser(about: str | None, seconds: int, rounds: int) -> argparse.ArgumentParser:
    def positive(text: str) -> int:
        if int(text) < 1:
            raise ValueError
        return int(text)

    made = argparse.ArgumentParser(description=about)
    made.add_argument("--seconds", type=positive, default=seconds, help="of each run")
    made.add_argument("--rounds", type=positive, default=rounds)
    made.add_argument("--json", action="store_true")
    return made


def numbers(rounds: int) -> Iterator[int]:
    for number in range(1, rounds + 1):
        print(f"round {number} of {rounds}", file=sys.stderr)
        yield number


def in_turn(cases: Iterable[Case], rounds: int) -> Iterator[Case]:
    """Every other round runs backwards, so that a drift in the host's load favours no case."""
    order = list(cases)
    for number in numbers(rounds):
        yield from order if number % 2 else reversed(order)


def with_ratios(own: Figures, base: Figures, *names: str) -> Figures:
    return own | {f"{name}, ratio": own[name] / base[name] for name in names}


def repeat(flags: argparse.Namespace, run_round: Callable[[int], dict[str, Figures]]) -> None:
    """A round gives each case's figures. The table shows the spread of the first, and of ratios."""
    cases: dict[str, dict[str, list[float]]] = {}
    for number in numbers(flags.rounds):
        for case, figures in run_round(number).items():
            for name, value in figures.items():
                cases.setdefault(case, {}).setdefault(name, []).append(value)

    def summary(values: list[float]) -> dict[str, Any]:
        return {"median": statistics.median(values), "rounds": values}

    def cell(values: list[float], has_spread: bool) -> str:
        spread = f" ({figure(min(values))} to {figure(max(values))})" if has_spread else ""
        return figure(statistics.median(values)) + spread

    if flags.json:
        rows = {case: {name: summary(own[name]) for name in own} for case, own in cases.items()}
        print(json.dumps({"rows": rows}))
        return
    lines = [
        {"Case": case}
        | {name: cell(own[name], i == 0 or name.endswith("ratio")) for i, name in enumerate(own)}
        for case, own in cases.items()
    ]
    print(table(lines))
