"""Trunkline's speed targets, and whether a run meets them."""

from dataclasses import dataclass, replace

from .groups import KIB, OTHER, OURS, PEERS, SIZES, Case
from .results import DISTANCES, Results, median_ratio

CAP = 0.9  # No target asks for more than this share of the matching ceiling.
LARGE = SIZES[1:]
BEST = "nats", "zenoh"
NAMES = PEERS | OTHER | {"uring": "uring, in CPU s/GB"}


@dataclass(frozen=True)
class Target:
    group: str
    system: str
    sizes: list[int]
    factor: float  # The least ratio of throughput, or the greatest of latency or CPU time.
    rivals: tuple[str, ...] = ()  # In each round, the better of them counts.
    mb_per_s: float = 0  # In place of rivals.
    distances: tuple[str | None, ...] = DISTANCES  # Each is judged apart. None is all rounds.
    is_of_cpu: bool = False


TARGETS = [
    Target("bridge", "dpdk", LARGE, 0.8, ("ceiling-dpdk",), distances=("far",)),
    Target("bridge", "dpdk", LARGE, 2, ("other-dpdk",), distances=("near",)),
    Target("bridge", "dpdk", LARGE, 3.5, ("zenoh",), distances=("near",)),
    Target("bridge", "dpdk", LARGE, 2 / 3, ("uring",), is_of_cpu=True),
    Target("bridge", "uring", LARGE, 1.5, ("other-uring",)),
    Target("bridge", "uring", LARGE, 2, ("zenoh",)),
    *(Target("bridge", system, [64], 7, ("zenoh",)) for system in OURS),
    Target("apps", "dpdk", SIZES[2:], 1, mb_per_s=1200, distances=(None,)),
    Target("apps", "dpdk", SIZES[2:], 3, BEST),
    Target("apps", "uring", SIZES, 2, ("nats",)),
    *(Target("stomp", system, SIZES, 2, ("nats",)) for system in OURS),
    *(Target("latency", system, [KIB], 0.5, BEST) for system in OURS),
]


@dataclass
class Verdict:
    case: Case
    against: str
    wanted: float
    is_upper_limit: bool
    distance: str | None
    rounds: int
    outcome: str
    ratio: float | None = None
    capped_to: float | None = None  # What the cap leaves of `wanted`, if that is less.
    of_ceiling: float | None = None


def judge(everything: Results, target: Target, case: Case, distance: str | None) -> Verdict:
    results = everything.only(distance, case, *(replace(case, system=r) for r in target.rivals))
    path = ("cpu_s_per_gb",) if target.is_of_cpu else ()
    ours = results.rounds(case, *path)
    rivals = {name: own for name in target.rivals if (own := results.beside(case, name, *path))}
    is_upper_limit = target.is_of_cpu or case.frames_per_s > 0
    theirs = [(min if is_upper_limit else max)(figures) for figures in zip(*rivals.values())]
    if target.mb_per_s:
        theirs = [target.mb_per_s] * len(ours)
    names = [NAMES.get(name, "its ceiling") for name in target.rivals]
    against = ", ".join(names) or f"{target.mb_per_s:,.0f} MB/s"
    unjudged = "FAILED" if results.has_failed(case) else "not measured"
    verdict = Verdict(case, against, target.factor, is_upper_limit, distance, len(ours), unjudged)
    verdict.ratio = median_ratio(ours, theirs)
    if verdict.ratio is None:
        return verdict

    ceiling = replace(case, system=f"ceiling-{case.system}")
    paired = everything.only(distance, case, ceiling)
    if not is_upper_limit:
        verdict.of_ceiling = median_ratio(paired.rounds(case), paired.rounds(ceiling))
    if verdict.of_ceiling and CAP * verdict.ratio / verdict.of_ceiling < target.factor:
        verdict.capped_to = CAP * verdict.ratio / verdict.of_ceiling
    if verdict.ratio <= target.factor if is_upper_limit else verdict.ratio >= target.factor:
        verdict.outcome = "met"
    elif verdict.of_ceiling and verdict.of_ceiling >= CAP:
        verdict.outcome = "met at the cap"
    else:
        verdict.outcome = "MISSED"
    if absent := [NAMES[name] for name in target.rivals if name not in rivals]:
        verdict.outcome += f", without {absent[0]}"
    return verdict


def verdicts(results: Results) -> list[Verdict]:
    """A distance at which a target had no round is left out, unless it had none at all."""
    found = []
    for target in TARGETS:
        for case in (Case(target.group, size, target.system) for size in target.sizes):
            if case in results.runs:
                judged = [judge(results, target, case, each) for each in target.distances]
                found += [verdict for verdict in judged if verdict.rounds] or judged[:1]
    return found
