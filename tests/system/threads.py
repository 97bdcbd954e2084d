"""Stops one thread of a gateway, as if it hung."""

import contextlib
import ctypes
import os
from pathlib import Path

import pytest

PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT, WAIT_ALL = 17, 0x4206, 0x4207, 0x40000000


@contextlib.contextmanager
def stopped_thread(gateway, name):
    tasks = Path(f"/proc/{gateway.process.child.pid}/task").iterdir()
    thread = next(int(task.name) for task in tasks if (task / "comm").read_text().strip() == name)
    ptrace = ctypes.CDLL(None).ptrace
    if ptrace(PTRACE_SEIZE, thread, None, None) != 0:
        pytest.skip("stopping one thread needs ptrace")
    ptrace(PTRACE_INTERRUPT, thread, None, None)
    os.waitpid(thread, WAIT_ALL)
    try:
        yield
    finally:
        ptrace(PTRACE_DETACH, thread, None, None)
