"""Reads a program's verbs and flags from its --help, and the keys from their page of the manual."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Argument:
    names: list[str]  # Empty for a positional one.
    value: str  # What stands for its value; empty if it takes none.
    text: str
    choices: list[str]

    def takes_path(self) -> bool:
        return self.value in ("FILE", "DIR", "PATH")


@dataclass
class Command:
    words: list[str]
    summary: str
    synopsis: str
    positionals: list[Argument] = field(default_factory=list)
    options: list[Argument] = field(default_factory=list)
    verbs: list[Command] = field(default_factory=list)

    def walk(self) -> Iterator[Command]:
        yield self
        for verb in self.verbs:
            yield from verb.walk()


def entries_in(help_text: str) -> Iterator[tuple[str, str, str]]:
    """The heading, the left column and the right column of each indented entry."""
    own_line = re.search(r"^  -h, ?--help +", help_text, re.M)
    assert own_line, f"no columns in: {help_text}"
    column = len(own_line[0])
    heading = "Options:"
    for entry in re.split(rf"\n(?! {{{column}}})", help_text):
        if not entry.startswith("  "):
            heading = entry if entry.endswith(":") else heading
            continue
        first, *more = entry.split("\n")
        gap = first[column - 2:column]
        has_both = gap == "  " or (gap.endswith(" ") and not more)
        left, right = (first[:column], [first[column:], *more]) if has_both else (first, more)
        yield heading, left.strip(), " ".join(" ".join(right).split())


def argument_from(left: str, text: str) -> Argument:
    parts = re.fullmatch(
        r"(?P<names>-D|-[\w-]+(?:, ?-[\w-]+)*|\w+) ?(?P<value>.*?)"
        r"(?:=(?!VALUE|value)(?P<default>\S+))?"
        r"(?: ?\.\.\.)?(?P<required> ?REQUIRED)?(?: ?(?:Needs|Excludes): .*)?",
        left,
    )
    assert parts, f"cannot read: {left}"
    listed = re.search(r"\{(.*)\}", parts["value"])
    choices = listed[1].split(",") if listed else []
    sentences = [text] if text else []
    if parts["required"]:
        sentences.append("Required")
    if parts["default"] not in (None, "[]"):
        sentences.append(f"Default: {parts['default']}")
    text = " ".join(sentence.removesuffix(".") + "." for sentence in sentences)
    if not left.startswith("-"):
        return Argument([], parts["names"], text, choices)
    value = "|".join(choices) or re.sub(r"^(UINT|INT|FLOAT)\b.*", "N", parts["value"])
    return Argument(re.split(", ?", parts["names"]), value, text, choices)


def read_command(program: Path, verbs: list[str]) -> Command:
    help_text = subprocess.check_output([program, *verbs, "--help"], text=True)
    prose = [line for line in help_text.splitlines() if re.match(r"\S.*[^:]$", line)]
    usage = next(line for line in prose if line.startswith("Usage: "))
    words = [program.name, *verbs]
    command = Command(
        words,
        " ".join(line for line in prose if line != usage).removesuffix("."),
        " ".join(usage.split()[1 + len(words):]),
    )
    for heading, left, right in entries_in(help_text):
        if heading == "Subcommands:":
            command.verbs.append(read_command(program, [*verbs, left]))
        elif heading == "Positionals:":
            command.positionals.append(argument_from(left, right))
        else:
            command.options.append(argument_from(left, right))
    return command


Keys = dict[str, list[dict[str, str]]]


def read_keys(page: Path) -> Keys:
    """Each heading's rows, by column name. A unit test holds the page to the table of keys."""
    keys: Keys = {}
    for line in page.read_text().splitlines():
        cells = [cell.strip() for cell in line.split("|")[1:-1]]
        if line.startswith("#"):
            heading = line.lstrip("# ")
        elif line.startswith("| Key |"):
            columns = cells
        elif line.startswith("| `"):
            keys.setdefault(heading, []).append(dict(zip(columns, cells, strict=True)))
    return keys
