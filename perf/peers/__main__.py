"""Trunkline beside NATS, Zenoh, ActiveMQ, HAProxy and the bare ceilings, in turn."""

import argparse
import contextlib
import dataclasses
import json
import os
import shutil
import signal
import sys
from collections.abc import Callable
from pathlib import Path

from peers.charts import chart
from peers.groups import GROUPS, KIB, OTHER, PEERS, SIZES, choose_cases
from peers.results import Results
from peers.runner import PERF, ZENOH_LOAD, Runner, ask_machine
from peers.tables import markdown
from peers.targets import verdicts
from testbed import BUILD, MIB

DEFAULT_GROUPS = ["bridge", "jumbo", "apps", "keyless", "latency"]
SYSTEMS = [*GROUPS["apps"].labels, *OTHER]


def why_skipped(system: str) -> str | None:
    if system == "zenoh" and not ZENOH_LOAD.exists():
        return "`./dev bench` needs micromamba to install conda-forge's libzenohc"
    program = {"nats": "nats-server", "haproxy": "haproxy", "activemq": "java"}.get(system)
    return f"{program} is not installed" if program and not shutil.which(program) else None


def measure(flags: argparse.Namespace) -> Results:
    systems = [name for name in flags.systems if flags.against or name not in OTHER]
    cases = choose_cases(flags.groups, flags.sizes, systems)
    skipped = {case.system: why for case in cases if (why := why_skipped(case.system))}
    for system, why in skipped.items():
        print(f"{PEERS[system]} is skipped: {why}", file=sys.stderr)
    if not (cases := [case for case in cases if case.system not in skipped]):
        sys.exit("none of these systems can run in these groups")
    setup = {name: getattr(flags, name) for name in ("rounds", "seconds", "window", "defines")}
    setup |= {"cores": len(os.sched_getaffinity(0)), "skipped": skipped}
    setup["cipher"] = ask_machine()["cipher"]
    results = Results(setup, {case: [] for case in cases})
    with contextlib.ExitStack() as cleanup:
        runner = Runner(flags, cleanup)
        runner.warm_up(cases)
        for number in range(flags.rounds):
            print(f"round {number + 1} of {flags.rounds}", file=sys.stderr)
            # Every other round runs backwards, so that a drift of the host favours nobody.
            for case in cases[::-1] if number % 2 else cases:
                results.runs[case].append(run := runner.run(case, flags.seconds))
                if "failure" in run:
                    print(f"FAILED: {case}: {run['failure']}", file=sys.stderr)
    return results


def report(results: Results, folder: Path, as_json: bool) -> None:
    targets = [dataclasses.asdict(verdict) for verdict in verdicts(results)]
    saved = json.dumps(results.to_json() | {"targets": targets}) + "\n"
    (folder / "results.json").write_text(saved)
    tables = markdown(results)
    (folder / "tables.md").write_text(tables, encoding="utf-8")
    for group in GROUPS:
        if picture := chart(results, group):
            (folder / f"{group}.svg").write_text(picture, encoding="utf-8")
    print(saved if as_json else tables, end="", flush=True)
    print(f"JSON, tables and charts are in {folder}", file=sys.stderr)


def names_from(known: list[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        if unknown := set(names := text.split(",")) - set(known):
            raise argparse.ArgumentTypeError(f"{unknown.pop()!r} is not one of {', '.join(known)}")
        return names

    return parse


def sizes(text: str) -> list[int]:
    return list(dict.fromkeys(int(size) for size in text.split(",")))


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "./dev bench", description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add(
        "groups",
        nargs="?",
        type=names_from(list(GROUPS)),
        default=",".join(DEFAULT_GROUPS),
        help=f"any of {','.join(GROUPS)}",
    )
    add("--systems", type=names_from(SYSTEMS), default=",".join(SYSTEMS), help="only these")
    add("--sizes", "--size", type=sizes, default=",".join(map(str, SIZES)), help="body bytes")
    add("--against", type=Path, metavar="FOLDER", help="another build, to run in turn with this")
    add("--rounds", type=int, default=5, help="in each, every case runs once")
    add("--seconds", type=float, default=1, help="of each run, after 0.5 s of warm-up")
    add("--window", type=int, default=16 * MIB, help="bytes in flight through a broker or HAProxy")
    add("--jit-seconds", type=float, default=30, help="of load to warm ActiveMQ")
    add("-D", dest="defines", metavar="KEY=VALUE", action="append", default=[], help="for gateways")
    add("--out", type=Path, default=BUILD / "bench", help="the folder for JSON, tables and charts")
    add("--render", type=Path, metavar="JSON", help="report on this earlier run, and run nothing")
    add("--json", action="store_true", help="print the JSON, not the tables")
    flags = parser.parse_args()
    if flags.rounds < 1 or not 0.1 <= flags.seconds <= 3600:
        parser.error("--rounds must be at least 1, and --seconds from 0.1 to 3600")
    if not all(8 <= size <= 1024 * KIB for size in flags.sizes):
        parser.error("a size must be from 8 to 1048576, which is NATS's limit")
    if not all("=" in define for define in flags.defines):
        parser.error("-D takes KEY=VALUE")
    if flags.against and not os.access(flags.against / PERF.name, os.X_OK):
        parser.error(f"{flags.against.resolve()} holds no {PERF.name}")
    flags.against = flags.against and flags.against.resolve()
    try:
        flags.saved = flags.render and Results.from_json(json.loads(flags.render.read_bytes()))
    except (OSError, ValueError) as error:
        parser.error(f"cannot render {flags.render}: {error}")
    try:
        flags.out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(f"cannot make --out: {error}")
    return flags


def main() -> int:
    flags = parse_flags()
    os.environ["PATH"] += f":{BUILD / 'tools'}"
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the servers are ended too.
    results = flags.saved or measure(flags)
    report(results, flags.out, flags.json)
    return 1 if any(map(results.has_failed, results.runs)) else 0


if __name__ == "__main__":
    sys.exit(main())
