"""A group's chart as SVG: a bar for each median, and a line from lowest round to highest."""

from statistics import median

from .groups import GROUPS, OTHER, OURS, PEERS, size_name
from .results import Results
from .tables import figure

PANEL_WIDTH, LABEL_WIDTH, BAR_WIDTH, ROW_HEIGHT = 420, 160, 205, 18
STYLE = """<style>
  text { font: 12px sans-serif; fill: #222 }
  .heading { font-weight: bold }
  .label { text-anchor: end }
  .ours { fill: #2b7bd0 }
  .peer { fill: #e39b3b }
  .ceiling { fill: #bbb }
  path { stroke: #222 }
</style>"""

Bars = list[tuple[str, str, list[float]]]  # System, label, and the figure of each round.


def _panels(results: Results, name: str) -> dict[str, Bars]:
    panels: dict[str, Bars] = {}
    for case in results.cases(name):
        figures = {f"{size_name(case.size)}, MB/s": results.rounds(case)}
        if case.frames_per_s:
            figures = {f"{p}, µs": results.rounds(case, "latency_us", p) for p in ("p50", "p99")}
        for heading, rounds in figures.items():
            if rounds:
                panels.setdefault(heading, []).append((case.system, case.label, rounds))
    return panels


def _kind(system: str) -> str:
    return "ours" if system in OURS else "peer" if system in PEERS | OTHER else "ceiling"


def _draw(heading: str, bars: Bars) -> list[str]:
    # One wild round must not flatten every bar, so its line is cut at the edge.
    longest = max(min(max(rounds), 1.5 * median(rounds)) for *_, rounds in bars)
    lines = [f'  <text class="heading" x="{LABEL_WIDTH}" y="12">{heading}</text>']
    order = ["ours", "peer", "ceiling"]
    for row, (system, label, rounds) in enumerate(
        sorted(bars, key=lambda bar: order.index(_kind(bar[0]))), 1
    ):
        low, middle, high = (
            LABEL_WIDTH + round(BAR_WIDTH * min(pick / longest, 1))
            for pick in (min(rounds), median(rounds), max(rounds))
        )
        y = row * ROW_HEIGHT
        lines += [
            f'  <text class="label" x="{LABEL_WIDTH - 6}" y="{y + 12}">{label}</text>',
            f'  <rect class="{_kind(system)}" x="{LABEL_WIDTH}" y="{y + 1}"'
            f' width="{middle - LABEL_WIDTH}" height="14"/>',
            f'  <path d="M{low} {y + 8}H{high}"/>',
            f'  <text x="{high + 5}" y="{y + 12}">{figure(median(rounds))}</text>',
        ]
    return lines


def chart(results: Results, name: str) -> str | None:
    """Two panels to a row, each with a scale of its own."""
    if not (panels := _panels(results, name)):
        return None
    panel_height = (max(map(len, panels.values())) + 2) * ROW_HEIGHT
    top = 2 * ROW_HEIGHT
    size = f'width="{2 * PANEL_WIDTH}" height="{top + (len(panels) + 1) // 2 * panel_height}"'
    better = "shorter" if GROUPS[name].frames_per_s else "longer"
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size}>',
        STYLE,
        f'<rect {size} fill="white"/>',
        f'<text class="heading" x="10" y="20">{GROUPS[name].title} ({better} is better)</text>',
    ]
    for number, (heading, bars) in enumerate(panels.items()):
        x, y = number % 2 * PANEL_WIDTH, top + number // 2 * panel_height
        lines += [f'<g transform="translate({x} {y})">', *_draw(heading, bars), "</g>"]
    return "\n".join([*lines, "</svg>\n"])
