"""Starts a case's processes, has its load program measure them, and ends them."""

import argparse
import contextlib
import functools
import json
import subprocess
import sys
from dataclasses import dataclass
from typing import Any

from testbed import (
    BUILD,
    PATIENCE_S,
    ActiveMQ,
    NatsServer,
    World,
    haproxy_pair,
    must_run,
    pinned_pair,
    wait_until_linked,
    zenoh_configs,
)

from .groups import GROUPS, KIB, OTHER, OURS, Case

PERF = BUILD / "trunkline-perf"
ZENOH_LOAD = BUILD / "perf/zenoh-load"
GO_HEAP_GROWTH_PER_CENT = "800"  # At the default of 100, NATS moves about a third less.
JVM_FOR_THROUGHPUT = [
    "-Xms1g",
    "-Xmx1g",
    "-XX:+UseParallelGC",
    "-Djdk.tls.client.cipherSuites=TLS_AES_128_GCM_SHA256",
]


def load_arguments(case: Case, seconds: float) -> list[object]:
    return ["--size", case.size, "--rate", case.frames_per_s, "--seconds", seconds]


def bridge_arguments(case: Case, seconds: float) -> list[object]:
    """What makes trunkline-perf run one of Trunkline's own cases."""
    group, transport = GROUPS[case.group], case.system.removeprefix("other-")
    load = [*load_arguments(case, seconds), f"-Ddpdk_mtu={group.mtu}"]
    if group.has_clients:
        load += ["--clients", "shm" if transport == "dpdk" else "socket"]
    if group.is_keyless:
        load += ["--keyless"]
    return ["bridge", "--transport", transport, *load, "--json"]


def ask_machine() -> dict[str, Any]:
    """The cipher, and the delay between the two cores just now."""
    answer: dict[str, Any] = json.loads(must_run(PERF, "machine"))
    return answer


@dataclass
class Servers:
    """Two, with mutual TLS between them and plain TCP to their clients. They fill their world."""

    world: World
    protocol: str
    publish_port: int
    subscribe_port: int


class Runner:
    """The JVMs stay, idle, to keep their compiled code. Other servers last for one run."""

    def __init__(self, flags: argparse.Namespace, cleanup: contextlib.ExitStack):
        self.flags, self.cleanup = flags, cleanup

    def warm_up(self, cases: list[Case]) -> None:
        if own := [case for case in cases if case.system == "activemq"]:
            print("warming ActiveMQ up", file=sys.stderr)
            for case in own:
                self.run(case, max(self.flags.jit_seconds / len(own), 0.1))

    def run(self, case: Case, seconds: float) -> dict[str, Any]:
        """The load program's figures, with "failure" unless all frames came intact and in order."""
        before = ask_machine()["core_delay_ns"]
        figures = self._run(case, seconds)
        return figures | {"core_delay_ns": [before, ask_machine()["core_delay_ns"]]}

    def _run(self, case: Case, seconds: float) -> dict[str, Any]:
        with World.open() as world:
            try:
                load = world.spawn("load", *self._command(world, case, seconds))
                status = load.child.wait(seconds + PATIENCE_S)
            except (AssertionError, subprocess.TimeoutExpired) as error:
                return {"failure": str(error)}
            if status != 0:
                return {"failure": f"{load.log()}{load.out_path.read_text()}".strip() or "it died"}
            figures: dict[str, Any] = json.loads(load.output())
        if case.frames_per_s and "latency_us" not in figures:
            figures["failure"] = "it did not keep up with the rate"
        return figures

    def _command(self, world: World, case: Case, seconds: float) -> list[object]:
        has_clients = GROUPS[case.group].has_clients
        if case.system == "zenoh":
            configs = zenoh_configs(world, has_clients, is_paced=case.frames_per_s > 0)
            return [ZENOH_LOAD, case.size, case.frames_per_s, seconds, *configs]
        if case.system.startswith("ceiling-"):
            transport = case.system.removeprefix("ceiling-")
            clients = ["--clients=socket"] if has_clients and transport == "uring" else []
            rest = ["--mtu", GROUPS[case.group].mtu, "--seconds", seconds, "--json"]
            return [PERF, "ceiling", "--transport", transport, *clients, *rest]

        if case.system in (*OURS, *OTHER) and case.group != "stomp":
            defines = [f"-D{define}" for define in self.flags.defines]
            program = self.flags.against / PERF.name if case.system in OTHER else PERF
            return [program, *bridge_arguments(case, seconds), *defines]

        servers = self._start(world, case.system)
        return [
            PERF,
            "broker-load",
            *load_arguments(case, seconds),
            f"--window={self.flags.window}",
            f"--protocol={servers.protocol}",
            f"--publish-port={servers.publish_port}",
            f"--subscribe-port={servers.subscribe_port}",
            *(f"--server={process.child.pid}" for process in servers.world.processes),
        ]

    def _start(self, world: World, system: str) -> Servers:
        if system == "activemq":
            return self._activemq
        if system == "nats":
            east = NatsServer(world, "east", GOGC=GO_HEAP_GROWTH_PER_CENT)
            west = NatsServer(world, "west", east, GOGC=GO_HEAP_GROWTH_PER_CENT)
            return Servers(world, "nats", west.port, east.port)
        if system == "haproxy":
            target = world.free_port()
            return Servers(world, "tunnel", haproxy_pair(256 * KIB, world, target), target)
        ports = world.free_port(), world.free_port()
        settings = dict(define.split("=", 1) for define in self.flags.defines)
        pair = pinned_pair(world, system, *({"stomp_port": port, **settings} for port in ports))
        wait_until_linked(*pair, transport=system)
        return Servers(world, "stomp", *ports)

    @functools.cached_property
    def _activemq(self) -> Servers:
        world = self.cleanup.enter_context(World.open())
        tuned = functools.partial(ActiveMQ, advisories=False, jvm_options=JVM_FOR_THROUGHPUT)
        far = tuned(world, "east", tls=True).start()
        near = tuned(world, "west", peer=far).start()
        return Servers(world, "stomp", near.stomp_port, far.stomp_port)
