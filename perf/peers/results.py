"""Every run's figures, as results.json holds them. All that is reported derives from these."""

from __future__ import annotations

import dataclasses
import statistics
from dataclasses import dataclass
from typing import Any

from .groups import Case

FORMAT = 1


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

    def beside(self, case: Case, system: str) -> list[float]:
        return self.rounds(dataclasses.replace(case, system=system))


def median_ratio(ours: list[float], theirs: list[float]) -> float | None:
    """Each ratio is of two runs in the same round."""
    return statistics.median(a / b for a, b in zip(ours, theirs)) if ours and theirs else None
