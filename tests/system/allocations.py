"""Counts the calls that gateways make to the allocator."""

import struct

from sanitizers import IS_SANITIZED, skip_if_sanitized
from testbed import BUILD

needs_counts = skip_if_sanitized("a sanitizer has replaced the allocator")


class Allocations:
    """Of the gateways that are given `environment`. Under a sanitizer the counts stay at 0."""

    def __init__(self, world):
        self.path = world.dir / "allocations"
        self.path.write_bytes(bytes(16))
        self.environment = {"ALLOCATION_COUNTS": str(self.path)}
        if not IS_SANITIZED:
            self.environment["LD_PRELOAD"] = str(BUILD / "tests/system/libcount_allocations.so")

    def by_workers(self):
        count = struct.unpack("QQ", self.path.read_bytes())[0]
        assert count > 0 or IS_SANITIZED, "a worker allocates as it starts, and none was counted"
        return count

    def by_started_workers(self, *gateways):
        """A gateway serves clients while some of its workers still allocate for their start."""
        for gateway in gateways:
            for worker in range(len(gateway.status()["workers"])):
                gateway.wait_for_metric("worker_spin_seconds_total", worker=worker)
        return self.by_workers()

    def by_others(self):
        return struct.unpack("QQ", self.path.read_bytes())[1]
