"""Prints the C++ source that builds the named files into the gateway."""

import sys
from pathlib import Path

CONTENT_TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


def entry(file: Path) -> str:
    path = "/" if file.name == "index.html" else f"/{file.name}"
    escaped = "".join(f"\\{byte:03o}" for byte in file.read_bytes())
    return f'{{"{path}", "{CONTENT_TYPES[file.suffix]}; charset=utf-8", "{escaped}"}},'


def main(files: list[Path]) -> None:
    print('#include "services/dashboard/page_files.hh"')
    print("namespace trunkline::gateway::dashboard {\nstd::span<const PageFile> page_files() {")
    print("static constexpr PageFile files[] = {", *map(entry, files), "};", sep="\n")
    print("return files;\n}\n}")


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:]])
