"""What the tests need to know of a build that `./dev sanitize` made."""

import pytest

from testbed import BUILD

COMMANDS = BUILD / "compile_commands.json"
IS_SANITIZED = COMMANDS.exists() and "-fsanitize" in COMMANDS.read_text()


def skip_if_sanitized(reason):
    return pytest.mark.skipif(IS_SANITIZED, reason=reason)


def report_paths():
    """Each process that finds a fault leaves a file."""
    return set(BUILD.glob("reports/*"))
