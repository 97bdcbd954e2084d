"""A gateway's CPU time and memory at ten times the peers, subscribers, shards and frame size."""

import os
import subprocess
from dataclasses import dataclass, replace
from typing import Any

from scenarios import rounds
from testbed import BUILD, Gateway, World, wait_for
from testbed.usage import Usage, keep_off_last_core, memory_mib, start_on_last_core


@dataclass(frozen=True)
class Case:
    """One source, with a link to each of its peers, where the subscribers are."""

    peers: int = 1
    subscribers: int = 1
    shards: int = 4
    size: int = 1024
    keys: int = 4
    wave_kib: int = 64
    transport: str = "uring"
    measured: str = "source"


# The usual case of each series, by what is then made ten times as large.
SERIES = {
    "peers": [Case(peers=10)],
    "subscribers": [Case(subscribers=100, measured="sink")],
    **{
        name: [
            replace(case, transport=transport, measured=measured)
            for transport in ("uring", "dpdk")
            for measured in ("source", "sink")
        ]
        for name, case in {
            "shards": Case(keys=40, wave_kib=8000),
            "size": Case(size=16384, wave_kib=640),
        }.items()
    },
}

# A hundred control planes share one core, and their delays must not cause reroutes or timeouts.
CROWDED = {
    "net_route_hysteresis_ms": 10_000,
    "net_route_advertise_interval_sec": 60,
    "net_route_stale_sec": 240,
    "subscribe_timeout_ms": 25_000,
    "link_timeout_ms": 30_000,
    "handshake_timeout_ms": 30_000,
}


def start_gateways(world: World, case: Case) -> tuple[Gateway, list[Gateway]]:
    def start(region: str, role: str, **settings: Any) -> Gateway:
        if case.transport == "dpdk":
            settings |= world.memif("server" if role == "source" else "client")
        settings |= CROWDED if case.peers > 1 else {}
        gateway = world.prepare(region, dataplane_shards=case.shards, **settings)
        return start_on_last_core(gateway) if role == case.measured else gateway.start()

    sinks = [start(f"sink{n}", "sink") for n in range(case.peers)]
    source = start("source", "source", regional_peers=",".join(sink.address for sink in sinks))
    for sink in sinks if case.peers > 1 else []:
        os.setpriority(os.PRIO_PROCESS, sink.process.child.pid, 15)  # Only its control thread.
    lanes = case.peers * case.shards
    wait_for(lambda: source.metric("link_lanes", transport=case.transport) >= lanes, "the lanes")
    source.wait_for_path(sinks[-1])
    return source, sinks


def kill_all(world: World) -> None:
    """Kills all at once, or the survivors would reroute around each death."""
    for process in world.processes:
        process.child.kill()


def measure(case: Case, seconds: int) -> rounds.Figures:
    with World.open() as world:
        source, sinks = start_gateways(world, case)
        gateway = source if case.measured == "source" else sinks[0]
        load = world.spawn(
            "waves",
            *[BUILD / "trunkline-perf", "waves", f"--socket={source.socket}"],
            *[f"--sink={sink.socket}" for sink in sinks],
            *[f"--subscribers={case.subscribers}", f"--size={case.size}", f"--keys={case.keys}"],
            *[f"--frames={case.wave_kib * 1024 // case.size}", f"--seconds={seconds}"],
            stdin=subprocess.PIPE,
            bufsize=0,
        )
        assert load.child.stdin
        load.wait_for_log("warm")
        before = Usage.of(gateway)
        load.child.stdin.write(b"\n")
        deliveries = int(load.wait_for_log(r"(\d+) frames")[1]) * case.peers * case.subscribers
        used = Usage.of(gateway) - before
        world.cleanup.callback(kill_all, world)
        return {
            "work ns": 1e9 * used.working_s / deliveries,
            "with spinning": 1e9 * used.cpu_s / deliveries,
            "other threads %": 100 * used.other_threads_s / used.clock_s,
            "resident MiB": memory_mib(gateway, "VmHWM"),
            "reserved MiB": memory_mib(gateway, "VmData"),
        }


def run_round(names: list[str], seconds: int) -> dict[str, rounds.Figures]:
    rows = {}
    for name in names:
        for usual in SERIES[name]:
            count, where = getattr(usual, name), f"{usual.transport} {usual.measured}"
            rows[f"{name} {count}, {where}"] = base = measure(usual, seconds)
            tenfold = measure(replace(usual, **{name: 10 * count}), seconds)
            rows[f"{name} {10 * count}, {where}"] = rounds.with_ratios(
                tenfold, base, "work ns", "resident MiB"
            )
    return rows


def main() -> None:
    parser = rounds.parser(f"{__doc__} Times are for each delivery.", seconds=2, rounds=3)
    parser.add_argument("--only", choices=SERIES, action="append", help="may be repeated")
    flags = parser.parse_args()
    keep_off_last_core()
    rounds.repeat(flags, lambda _: run_round(flags.only or list(SERIES), flags.seconds))


if __name__ == "__main__":
    main()
