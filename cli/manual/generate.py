"""generate.py FOLDER VERSION KEYS_PAGE PROGRAM...: writes the man pages and the completions."""

import sys
from pathlib import Path

import completion
import man
from sources import read_command, read_keys


def main(folder: str, version: str, keys_page: str, *paths: str) -> None:
    keys = read_keys(Path(keys_page))
    programs = [read_command(Path(path).absolute(), []) for path in paths]
    files = {"trunkline.ini.5": man.keys_page(keys, version)}
    for program in programs:
        section = 8 if program.words == ["trunklined"] else 1
        files[f"{program.words[0]}.{section}"] = man.command_page(program, section, version)
    for name, template in ("trunkline", "bash.in"), ("_trunkline", "zsh.in"):
        files[name] = completion.script(Path(__file__).with_name(template), programs, keys)
    for name, text in files.items():
        Path(folder, name).write_text(text)


if __name__ == "__main__":
    main(*sys.argv[1:])
