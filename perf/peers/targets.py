"""Trunkline's speed targets, and whether a run meets them."""

from dataclasses import dataclass

from .groups import KIB, PEERS, SIZES, Case
from .results import Results, median_ratio

CAP = 0.9  # No target asks for more than this share of the matching ceiling.
LARGE = SIZES[1:]
BEST = "nats", "zenoh"


@dataclass(frozen=True)
class Target:
    group: str
    system: str
    sizes: list[int]
    factor: float  # The least ratio of throughput, or the greatest of latency.
    rivals: tuple[str, ...] = ()  # In each round, the better of them counts.
    mb_per_s: float = 0  # In place of rivals.


TARGETS = [
    Target("bridge", "dpdk", LARGE, 0.85, ("ceiling-dpdk",)),
    Target("bridge", "dpdk", LARGE, 2, ("zenoh",)),
    Target("bridge", "uring", LARGE, 0.9, ("ceiling-uring",)),
    Target("bridge", "uring", LARGE, 1.3, ("zenoh",)),
    Target("bridge", "dpdk", [64], 4, ("zenoh",)),
    Target("bridge", "uring", [64], 4, ("zenoh",)),
    Target("apps", "dpdk", SIZES, 3, BEST),
    Target("apps", "dpdk", SIZES[2:], 1, mb_per_s=1200),
    Target("apps", "uring", SIZES, 1.5, BEST),
    Target("latency", "dpdk", [KIB], 0.5, BEST),
    Target("latency", "uring", [KIB], 0.5, BEST),
]


@dataclass
class Verdict:
    case: Case
    against: str
    wanted: float
    outcome: str
    ratio: float | None = None
    capped_to: float | None = None  # What the cap leaves of `wanted`, if that is less.
    of_ceiling: float | None = None


def judge(results: Results, target: Target, case: Case) -> Verdict:
    ours = results.rounds(case)
    rivals = {name: own for name in target.rivals if (own := results.beside(case, name))}
    better = min if case.frames_per_s else max
    theirs = [better(figures) for figures in zip(*rivals.values())]
    if target.mb_per_s:
        theirs = [target.mb_per_s] * len(ours)
    names = [PEERS.get(name, "its ceiling") for name in target.rivals]
    against = ", ".join(names) or f"{target.mb_per_s:,.0f} MB/s"
    unjudged = "FAILED" if results.has_failed(case) else "not measured"
    verdict = Verdict(case, against, target.factor, unjudged, median_ratio(ours, theirs))
    if verdict.ratio is None:
        return verdict

    ceiling = results.beside(case, f"ceiling-{case.system}")
    verdict.of_ceiling = median_ratio(ours, ceiling)
    if (room := median_ratio(ceiling, theirs)) and CAP * room < target.factor:
        verdict.capped_to = CAP * room
    if verdict.ratio <= target.factor if case.frames_per_s else verdict.ratio >= target.factor:
        verdict.outcome = "met"
    elif verdict.of_ceiling and verdict.of_ceiling >= CAP:
        verdict.outcome = "met at the cap"
    else:
        verdict.outcome = "MISSED"
    if absent := [PEERS[name] for name in target.rivals if name not in rivals]:
        verdict.outcome += f", without {absent[0]}"
    return verdict


def verdicts(results: Results) -> list[Verdict]:
    return [
        judge(results, target, case)
        for target in TARGETS
        for size in target.sizes
        if (case := Case(target.group, size, target.system)) in results.runs
    ]
