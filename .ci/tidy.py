"""Runs clang-tidy on every source in a build folder's compilation database.

Most of its time goes on system headers, so each target's sources are checked as one unit.
File-local names must therefore differ within a target.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

# The static analyser looks inside included sources only if the main file has this in its name.
UNIT_NAME = "UnifiedSource.cc"
FAST_PATH = "base/", "cipher/", "client/", "dataplane/", "nic/", "tls/", "wire/"


def sources_in(file: Path, build: Path) -> list[Path]:
    """A unity file stands for the sources that it includes. Generated ones are left out."""
    names = re.findall(r"#include<(.*)>", file.read_text()) if "-unity" in file.name else [file]
    return [path for name in names if not (path := Path(name).resolve()).is_relative_to(build)]


def read_targets(build: Path) -> dict[str, tuple[list[str], list[Path]]]:
    """The compiler flags and the sources of each target."""
    targets: dict[str, tuple[list[str], list[Path]]] = {}
    seen = set()
    for entry in json.loads((build / "compile_commands.json").read_text()):
        for source in sources_in((build / entry["file"]).resolve(), build):
            if source in seen:
                continue
            seen.add(source)
            words = shlex.split(entry["command"])
            flags = words[: words.index("-MD")]
            del flags[: next(i for i, word in enumerate(flags) if word.startswith("-"))]
            targets.setdefault(str(Path(entry["output"]).parent), (flags, []))[1].append(source)
    return targets


def checks_to_skip(target: str) -> list[str]:
    skipped = []
    if target.startswith("tests/"):  # It spends minutes inside GoogleTest's macros.
        skipped.append("clang-analyzer-*")
    if not target.startswith(FAST_PATH):  # It takes as long as all the other matchers together.
        skipped.append("performance-unnecessary-value-param")
    return skipped


def check(build: Path, target: str, flags: list[str], sources: list[Path]) -> bool:
    unit = build / "tidy" / target / UNIT_NAME
    unit.parent.mkdir(parents=True, exist_ok=True)
    unit.write_text("".join(f'#include "{source}" // NOLINT\n' for source in sources))
    checks = "--checks=" + ",".join(f"-{name}" for name in checks_to_skip(target))
    result = subprocess.run(
        ["clang-tidy-19", "--quiet", f"--config-file={ROOT}/.clang-tidy", checks, str(unit), "--"]
        + [*flags, "-w", "-Xclang", "-analyzer-config", "-Xclang", "mode=shallow"],
        cwd=build,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    # The count is of the warnings in system headers.
    print(re.sub(r"\d+ warnings? generated\.\n", "", result.stdout), end="", flush=True)
    return result.returncode == 0


def main(build: Path, prefixes: list[str]) -> int:
    targets = read_targets(build)
    if not (build / "tools/zenoh").exists():  # Its headers need micromamba.
        del targets["perf/zenoh-load.p"]
    chosen = [name for name in targets if name.startswith(tuple(prefixes or [""]))]
    chosen.sort(key=lambda name: -len(targets[name][1]))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = list(pool.map(lambda name: check(build, name, *targets[name]), chosen))
    return 0 if verdicts and all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), sys.argv[2:]))
