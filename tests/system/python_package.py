"""The Python package of this build. A file that imports it is skipped under a sanitizer."""

import contextlib
import os
import signal
import sys

import pytest

from sanitizers import IS_SANITIZED
from testbed import BUILD

if IS_SANITIZED:
    pytest.skip("Python cannot load a sanitized library", allow_module_level=True)

sys.path.insert(0, str(BUILD / "python"))

import trunkline  # noqa: E402
import trunkline.aio  # noqa: E402, F401

ENVIRONMENT = {**os.environ, "PYTHONPATH": str(BUILD / "python")}


@contextlib.contextmanager
def paused(gateway):
    gateway.process.signal(signal.SIGSTOP)
    os.waitpid(gateway.process.child.pid, os.WUNTRACED)
    try:
        yield
    finally:
        gateway.process.signal(signal.SIGCONT)


def spawn_python(gateway, script, *arguments):
    """Its default gateway is this one."""
    environment = {**ENVIRONMENT, "TRUNKLINE_SOCKET": str(gateway.socket)}
    source = f"import os, signal, sys, trunkline\n{script}"
    return gateway.world.spawn(
        "python", sys.executable, "-u", "-c", source, *arguments, env=environment
    )
