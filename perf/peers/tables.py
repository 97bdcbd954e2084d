"""Markdown tables, aligned so that they read in a terminal too."""

from statistics import median

from .groups import GROUPS, OURS, PEERS, Case, size_name
from .results import DISTANCES, Results, median_ratio
from .targets import verdicts

Row = dict[str, str]


def table(rows: list[Row]) -> str:
    """A column that no row fills is left out."""
    columns = [name for name in max(rows, key=len) if any(row.get(name) for row in rows)]
    lines = [columns, *([row.get(name, "") for name in columns] for row in rows)]
    widths = [max(map(len, cells)) for cells in zip(*lines)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, cells, widths))} |" for cells in lines)


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _ratio(value: float | None) -> str:
    return "" if value is None else f"{value:.2f}"


def _spread(values: list[float]) -> str:
    return f"{figure(min(values))} to {figure(max(values))}"


def _at_distance(results: Results, case: Case, distance: str) -> str:
    values = results.only(distance, case).rounds(case)
    return f"{figure(median(values))} ({len(values)})" if values else ""


def _throughput(results: Results, case: Case) -> Row:
    frames_per_s = results.rounds(case, "frames_per_s")
    return {
        "MB/s": figure(median(results.rounds(case))),
        "Lowest to highest": _spread(results.rounds(case)),
        **{name.title(): _at_distance(results, case, name) for name in DISTANCES},
        "Frames/s": figure(median(frames_per_s)) if frames_per_s else "",
        "CPU s/GB": figure(median(results.rounds(case, "cpu_s_per_gb"))),
    }


def _latency(results: Results, case: Case) -> Row:
    return {
        **{
            f"{name}, µs": figure(median(results.rounds(case, "latency_us", name)))
            for name in ("p50", "p90", "p99", "p99.9")
        },
        "p99, lowest to highest": _spread(results.rounds(case)),
        "Source's p99": figure(median(results.rounds(case, "send_delay_us", "p99"))),
        "CPU s/GB": figure(median(results.rounds(case, "cpu_s_per_gb"))),
    }


def _row(results: Results, case: Case) -> Row:
    row = {"Frame": size_name(case.size), "System": case.label}
    if results.has_failed(case):
        return row | {"System": f"{case.label}: FAILED"}
    row |= (_latency if case.frames_per_s else _throughput)(results, case)
    for rival in GROUPS[case.group].rivals:
        ratio = median_ratio(results.rounds(case), results.beside(case, rival))
        row[f"To {PEERS[rival]}"] = _ratio(ratio) if case.system in OURS else ""
    for prefix, title in ("ceiling", "Of the ceiling"), ("other", "To the other build"):
        theirs = results.beside(case, f"{prefix}-{case.system}")
        row[title] = _ratio(median_ratio(results.rounds(case), theirs))
    return row


def markdown(results: Results) -> str:
    setup = results.setup
    parts = [f"Medians with `--rounds {setup['rounds']} --seconds {setup['seconds']:g}`."]
    parts += [
        "*Near* and *Far* are the medians of the rounds at that distance between the cores, with"
        f" their number in brackets. Trunkline's cipher was {setup['cipher']}."
    ]
    parts += [f"Trunkline ran with `{define}`." for define in setup["defines"]]
    parts += [f"{PEERS[name]} was skipped: {why}." for name, why in setup["skipped"].items()]
    for name, group in GROUPS.items():
        if rows := [_row(results, case) for case in results.cases(name)]:
            parts += [f"### {group.title}", table(rows)]
    if rows := [
        {
            "Work": str(verdict.case).replace("Trunkline: ", ""),
            "Against": verdict.against,
            "Rounds": f"{verdict.rounds} {verdict.distance or 'in all'}",
            "Wanted": f"{'≤' if verdict.is_upper_limit else '≥'} {verdict.wanted:.2g}",
            "Capped to": _ratio(verdict.capped_to),
            "Ratio": _ratio(verdict.ratio),
            "Of the ceiling": _ratio(verdict.of_ceiling),
            "Result": verdict.outcome,
        }
        for verdict in verdicts(results)
    ]:
        parts += ["### Targets", table(rows)]
    return "\n\n".join(parts) + "\n"
