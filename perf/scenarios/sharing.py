"""Cache lines that move between a gateway's workers, and where their pages were first touched."""

import argparse
import collections
import json
import os
import re
import sys
from pathlib import Path
from typing import Any

from testbed import Gateway, Load, World, must_run, wait_until_linked

WORKERS = 3
# Valgrind runs one thread at a time, and lets none run while another sleeps in io_uring.
UNDER_VALGRIND: dict[str, Any] = {"poll_mode": "busy"}
PATIENT: dict[str, Any] = {"link_timeout_ms": 60_000, "handshake_timeout_ms": 60_000}

# What memory is, by the stack that mapped it.
REGIONS = {
    "frame pools": r"BufferPool::BufferPool",
    "node pools": r"Memory::Memory",
    "socket buffers": r"uring::Stream::Stream",
    "lane buffers": r"reliable::",
    "clients' buffers": r"Mapping::Mapping|RingFile",
    "packet buffers": r"Eal::Eal",
    "stacks": r"pthread_create",
    "libraries' variables": r"_dl_map_object",
    "heap and other": r"",
}

# Cache lines that are meant to move between workers. Each kind has a region, and a pattern for the
# stack of the move followed by that of the line's previous move.
HAND_OFFS = {
    "queues between workers": (
        "heap and other",
        r"^([^;]*;)?[^;]*moodycamel"
        r"|^([^;]*__variant[^;]*;)?[^;]*(Mailbox::(receive|post|flush)|WorkerQueues::depth)",
    ),
    "buffers on loan": ("frame pools", r""),
    "stand-ins for buffers that are lent on": ("node pools", r"Mailbox::borrow"),
    "packet rings between workers": (
        "heap and other",
        r"^([^;]*memcpy[^;]*;)?[^;]*"
        r"(WorkerQueue::(flush_outbox|receive_from_workers)|Egress::(collect|send_to_worker))",
    ),
    "packets, and the pool that takes them back": ("packet buffers", r""),
    # Not by design: each of its calls clears one error number for the whole process.
    "intel-ipsec-mb's error number": ("libraries' variables", r"^[^;]*libIPSec_MB"),
}


def build_tool(directory: Path) -> dict[str, str]:
    """Returns the environment in which Valgrind finds it."""

    def ask(question: str) -> str:
        return str(must_run("pkg-config", question, "valgrind"), "utf-8").strip()

    arch, platform = ask("--variable=arch"), ask("--variable=platform")
    must_run(
        *"gcc -O2 -static -nostartfiles -nodefaultlibs -fno-stack-protector -u _start".split(),
        *f"-DVGA_{arch} -DVGO_linux -DVGP_{arch}_linux {ask('--cflags')}".split(),
        f"-Wl,-Ttext-segment={ask('--variable=valt_load_address')}",
        Path(__file__).with_name("sharing_tool.c"),
        *ask("--libs").split(),
        f"-lgcc-sup-{platform}",
        f"-o{directory}/sharing-{platform}",
    )
    preload = f"vgpreload_core-{platform}.so"
    (directory / preload).symlink_to(Path("/usr/libexec/valgrind", preload))
    return {"VALGRIND_LIB": str(directory)}


def start_gateways(world: World, transport: str, switch: Path) -> tuple[Gateway, Gateway, Gateway]:
    """A line of three. The middle one is watched, and `transport` is that of its link to east."""
    cores = sorted(os.sched_getaffinity(0))

    def port(role: str) -> dict[str, Any]:
        return world.memif(role) | {"dpdk_queues": 2} if transport == "dpdk" else {}

    west = world.gateway("west", **PATIENT)
    east = world.gateway("east", workers=2, **port("server"), **PATIENT)
    middle = world.prepare(
        "middle",
        environment=build_tool(world.dir),
        regional_peers=f"{west.address},{east.address}",
        workers=WORKERS,
        worker_cores=",".join([str(cores[-1])] * WORKERS),
        **port("client"),
        **PATIENT,
        **UNDER_VALGRIND,
    )
    middle.wrapper = ["valgrind", "-q", "--tool=sharing", "--fair-sched=yes", f"--while={switch}"]
    middle.start()
    wait_until_linked(middle, west)
    wait_until_linked(middle, east, transport=transport)
    west.wait_for_path(middle, east)
    return west, middle, east


def record(transport: str, frames: int) -> list[list[str]]:
    """While the gateway publishes, delivers and relays."""
    with World.open() as world:
        switch = world.dir / "recording"
        west, middle, east = start_gateways(world, transport, switch)
        for _ in range(WORKERS):
            middle.subscribe("out", "--selector", "s LIKE '%x%'")
        sizes = "8,100,5000,100,70000,8,100,5000,100,8,300000"
        loads = [
            Load(middle, middle, east, west, sizes=sizes, rate=30, topic="out"),
            Load(east, middle, middle, west, sizes=sizes, rate=30, topic="in"),
        ]

        def wait_for_progress(count: int) -> None:
            so_far = west.metric("frames_total", stage="delivered")
            west.wait_for_metric("frames_total", so_far + count, stage="delivered")

        wait_for_progress(100)
        switch.touch()
        wait_for_progress(frames)
        switch.unlink()
        middle.process.wait_for_log("end of report")
        for load in loads:
            load.finish(1)
        return [line.split("\t") for line in middle.process.log().splitlines()]


def region_of(stack: str) -> str:
    return next(name for name, pattern in REGIONS.items() if re.search(pattern, stack))


def summarise(rows: list[list[str]]) -> dict[str, Any]:
    hand_offs = dict.fromkeys(HAND_OFFS, 0)
    others: collections.Counter[str] = collections.Counter()
    pages = {region: {"local": 0, "elsewhere": 0} for region in REGIONS}
    for kind, *fields in rows:
        if kind == "page":
            pages[region_of(fields[2])]["local" if fields[1] == "1" else "elsewhere"] += 1
        elif kind == "move":
            count, region, stack = int(fields[0]), region_of(fields[2]), fields[3]
            for name, (where, pattern) in HAND_OFFS.items():
                if region == where and re.search(pattern, f"{stack};{fields[4]}"):
                    hand_offs[name] += count
                    break
            else:
                callers = re.sub(r"trunkline::|\([^;]*", "", stack).split(";")[:3]
                others[f"{region}: {' < '.join(callers)}"] += count
    return {"hand_offs": hand_offs, "others": dict(others.most_common()), "pages": pages}


def show(transport: str, result: dict[str, Any]) -> None:
    print(f"{transport}: moves of a cache line between {WORKERS} workers")
    for name, count in result["hand_offs"].items():
        print(f"{count:10}  {name}")
    for name, count in result["others"].items():
        print(f"{count:10}  NOT A HAND-OFF, in {name}")
    print(f"{transport}: pages that workers write, first touched on their core and elsewhere")
    for region, pages in result["pages"].items():
        print("{local:10}{elsewhere:10}  {}".format(region, **pages))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=500, help="to record")
    parser.add_argument("--transport", choices=["uring", "dpdk"], help="only this one")
    parser.add_argument("--json", action="store_true")
    flags = parser.parse_args()
    transports = [flags.transport] if flags.transport else ["uring", "dpdk"]
    results = {transport: summarise(record(transport, flags.frames)) for transport in transports}
    if flags.json:
        print(json.dumps(results))
    else:
        for transport, result in results.items():
            show(transport, result)
    sys.exit(any(result["others"] for result in results.values()))


if __name__ == "__main__":
    main()
