"""Every run's figures, as results.json holds them. All that is reported derives from these."""

from __future__ import annotations

import dataclasses
import statistics
from dataclasses import dataclass
from typing import Any

from .groups import Case

FORMAT = 2
# A cache line crosses in 30 to 70 ns between cores that share a cache, and 170 or more otherwise.
NEAR_NS_MAX = 110
DISTANCES = "near", "far"


@dataclass
class Results:
    setup: dict[str, Any]
    runs: dict[Case, list[dict[str, Any]]]  # One for each round.

    @staticmethod
    def from_json(saved: Any) -> Results:
        if not isinstance(saved, dict) or saved.get("format") != FORMAT:
            raise ValueError(f"it is not a results.json of format {FORMAT}")
        rows = saved["cases"]
        runs = {Case(row["group"], row["size"], row["system"]): row["runs"] for row in rows}
        return Results(saved["setup"], runs)

    def to_json(self) -> dict[str, Any]:
        cases = [{**dataclasses.asdict(case), "runs": runs} for case, runs in self.runs.items()]
        return {"format": FORMAT, "setup": self.setup, "cases": cases}

    def cases(self, group: str) -> list[Case]:
        return [case for case in self.runs if case.group == group]

    def has_failed(self, case: Case) -> bool:
        return any("failure" in run for run in self.runs.get(case, []))

    def rounds(self, case: Case, *path: str) -> list[float]:
        """A figure of each round: by default MB/s, or the p99 at a fixed rate.

        It is empty if the case was not run or ever failed.
        """
        values: list[Any] = [] if self.has_failed(case) else self.runs.get(case, [])
        for key in path or (("latency_us", "p99") if case.frames_per_s else ("mb_per_s",)):
            values = [value[key] for value in values if key in value]
        return values

    def distance_of(self, case: Case, number: int) -> str | None:
        """Nothing if the host moved the two cores during that round's run."""
        is_near = {delay <= NEAR_NS_MAX for delay in self.runs[case][number]["core_delay_ns"]}
        return None if len(is_near) > 1 else "near" if is_near.pop() else "far"

    def only(self, distance: str | None, *cases: Case) -> Results:
        """These cases in the rounds that ran them all at that distance, or in every round."""
        cases = tuple(case for case in cases if case in self.runs)
        numbers = [
            number
            for number in range(len(self.runs[cases[0]]))
            if distance is None or all(self.distance_of(c, number) == distance for c in cases)
        ]
        runs = {case: [self.runs[case][number] for number in numbers] for case in cases}
        return Results(self.setup, runs | {c: self.runs[c] for c in cases if self.has_failed(c)})

    def beside(self, case: Case, system: str, *path: str) -> list[float]:
        return self.rounds(dataclasses.replace(case, system=system), *path)


def median_ratio(ours: list[float], theirs: list[float]) -> float | None:
    """Each ratio is of two runs in the same round."""
    return statistics.median(a / b for a, b in zip(ours, theirs)) if ours and theirs else None
