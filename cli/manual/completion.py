"""Completion for Bash and zsh: tables of words, above a function that looks them up."""

from pathlib import Path
from shlex import quote

from sources import Argument, Command, Keys


def values_of(argument: Argument) -> str:
    return "FILES" if argument.takes_path() else " ".join(argument.choices)


def table(programs: list[Command]) -> dict[str, str]:
    """What may follow each run of verbs, and each flag with a value after such a run."""
    rows = {}
    for program in programs:
        for command in program.walk():
            path = " ".join(command.words)
            # A program's own flags may follow its verbs too.
            options = program.options + command.options
            names = {name for option in options for name in option.names}
            rows[f"flags {path}"] = " ".join(sorted(names))
            words = [verb.words[-1] for verb in command.verbs]
            rows[f"words {path}"] = " ".join(words or map(values_of, command.positionals[:1]))
            for option in options:
                for name in option.names if option.value else []:
                    rows[f"value {path} {name}"] = values_of(option)
    return rows


def script(template: Path, programs: list[Command], keys: Keys) -> str:
    names = " ".join(row["Key"].strip("`") + "=" for rows in keys.values() for row in rows)
    rows = {**table(programs), "keys": names}
    cases = "\n".join(f"    {quote(key)}) echo {quote(row)} ;;" for key, row in rows.items())
    shared = template.with_name("candidates.sh").read_text().replace("    # @ROWS@", cases)
    return template.read_text().replace("# @CANDIDATES@\n", shared)
