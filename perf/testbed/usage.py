"""What one gateway uses of its host, measured on a core of its own."""

from __future__ import annotations

import os
import re
import time
from dataclasses import astuple, dataclass
from pathlib import Path

from .gateway import Gateway

CORES = sorted(os.sched_getaffinity(0))


def keep_off_last_core() -> None:
    """From now on, all that this process starts leaves the last core to the gateway under test."""
    assert len(CORES) > 1, "this needs two cores"
    os.sched_setaffinity(0, CORES[:-1])


def start_on_last_core(gateway: Gateway) -> Gateway:
    gateway.wrapper = ["taskset", "-c", f"{CORES[0]},{CORES[-1]}"]
    gateway.settings["worker_cores"] = CORES[-1]
    return gateway.start()


def working_seconds(cpu_s: float, spin_s: float, queued_s: float) -> float:
    """Spinning is timed by the clock, so time without the core is taken off it: in doubt, work."""
    return cpu_s - max(spin_s - queued_s, 0)


@dataclass
class Usage:
    """Seconds so far: the worker's on its core, waiting for it and spinning; and the rest's."""

    clock_s: float
    cpu_s: float
    queued_s: float
    spin_s: float
    other_threads_s: float

    @staticmethod
    def of(gateway: Gateway) -> Usage:
        spin_s = gateway.metric("worker_spin_seconds_total")
        usage = Usage(time.monotonic(), 0, 0, spin_s, 0)
        for thread in Path(f"/proc/{gateway.process.child.pid}/task").iterdir():
            running_ns, queued_ns, _ = map(int, (thread / "schedstat").read_text().split())
            if (thread / "comm").read_text().startswith("worker-"):
                usage.cpu_s += running_ns / 1e9
                usage.queued_s += queued_ns / 1e9
            else:
                usage.other_threads_s += running_ns / 1e9
        return usage

    def __sub__(self, earlier: Usage) -> Usage:
        return Usage(*(now - then for now, then in zip(astuple(self), astuple(earlier))))

    @property
    def working_s(self) -> float:
        return working_seconds(self.cpu_s, self.spin_s, self.queued_s)


def memory_mib(gateway: Gateway, field: str) -> float:
    status = Path(f"/proc/{gateway.process.child.pid}/status").read_text()
    return int(re.findall(rf"{field}:\s+(\d+) kB", status)[0]) / 1024
