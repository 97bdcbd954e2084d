"""What a gateway holds of its host, and whether that has grown."""

import re
import statistics
from collections import namedtuple
from pathlib import Path

from testbed.usage import memory_mib

# Only a worker's pools are this large. They keep the pages of the most that they ever held.
POOL_KIB_MIN = 512 * 1024


class Footprint(namedtuple("Footprint", "descriptors heap_mib resident_mib")):
    def __str__(self):
        return "%d descriptors, %.1f MiB of heap, %.1f MiB resident" % self


def footprint_of(gateway):
    """The heap is all that is resident but for files and pools. The tuner's lanes are left out."""
    maps = Path(f"/proc/{gateway.process.child.pid}/smaps").read_text()
    sizes = re.findall(r"^Size: +(\d+).*?^Anonymous: +(\d+)", maps, re.MULTILINE | re.DOTALL)
    heap_kib = sum(int(resident) for size, resident in sizes if int(size) < POOL_KIB_MIN)
    descriptors = gateway.descriptors() - int(gateway.metric("link_lanes"))
    return Footprint(descriptors, heap_kib / 1024, memory_mib(gateway, "VmRSS"))


def early_and_late(footprints):
    """The medians of the second quarter, since the first warms up, and of the last."""
    quarter = max(len(footprints) // 4, 1)
    parts = footprints[-3 * quarter:][:quarter], footprints[-quarter:]
    return [Footprint(*map(statistics.median_low, zip(*part))) for part in parts]
