"""A memory cgroup of the test's own, under either version of cgroups."""

import contextlib
import os
import re
import tempfile
from pathlib import Path

import pytest

CGROUPS = Path("/sys/fs/cgroup")


class MemoryCap:
    def __init__(self, folder, cap_bytes):
        self.folder = folder
        self.is_v2 = (folder / "memory.max").exists()
        (folder / ("memory.max" if self.is_v2 else "memory.limit_in_bytes")).write_text(
            str(cap_bytes)
        )
        # It has the command after it run under the cap, from its first page.
        self.wrapper = ["sh", "-c", 'echo $$ >"$0" && exec "$@"', folder / "cgroup.procs"]

    def _read(self, v1_name, v2_name):
        return (self.folder / (v2_name if self.is_v2 else v1_name)).read_text()

    def holds(self, process):
        return str(process.child.pid) in (self.folder / "cgroup.procs").read_text().split()

    def peak_bytes(self):
        return int(self._read("memory.max_usage_in_bytes", "memory.peak"))

    def times_reached(self):
        """With none, the kernel has had nothing to swap out or kill for the cap's sake."""
        events = self._read("memory.failcnt", "memory.events")
        return int(re.search(r"^(?:max )?(\d+)", events, re.MULTILINE)[1])


def parent_folder():
    """This process's own cgroup, so that its limits hold too. Version 2 may need one above it."""
    own = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().split())
    if "memory" in own:
        return CGROUPS / "memory" / own["memory"].lstrip("/")
    folder = CGROUPS / own[""].lstrip("/")
    while "memory" not in (folder / "cgroup.subtree_control").read_text().split():
        folder = folder.parent
    return folder


@contextlib.contextmanager
def memory_cap(cap_bytes):
    """What runs under it must have ended before it does."""
    if os.geteuid() != 0:
        pytest.skip("a memory cgroup needs root")
    try:
        folder = Path(tempfile.mkdtemp(prefix="trunkline-", dir=parent_folder()))
    except OSError as error:
        pytest.skip(f"no memory cgroup can be made here: {error}")
    try:
        yield MemoryCap(folder, cap_bytes)
    finally:
        folder.rmdir()
