"""What each of 10,000 connected subscribers costs a gateway, against each of 1,000."""

import functools
import resource
import time

from scenarios import abuses, rounds
from testbed import World, wait_for
from testbed.usage import Usage, keep_off_last_core, memory_mib, start_on_last_core
from testbed.wire_clients import TrunklineClient

SUBSCRIBERS_PER_TOPIC = 10
DELIVERIES = 200_000
BODY = bytes(1024)
IDLE_S = 2


def cpu_s(usage: Usage) -> float:
    return usage.working_s + usage.other_threads_s


def run(count: int) -> rounds.Figures:
    with World.open() as world:
        gateway = start_on_last_core(world.prepare("east", clients_max=count + 1))
        publisher = TrunklineClient(gateway)
        empty_mib, empty = memory_mib(gateway, "VmRSS"), Usage.of(gateway)

        topics = [b"topic.%04d" % number for number in range(count // SUBSCRIBERS_PER_TOPIC)]
        clients = [TrunklineClient(gateway) for _ in range(count)]
        for number, client in enumerate(clients):
            client.subscribe(topics[number % len(topics)])
        joined = Usage.of(gateway)

        publications = [publisher.publication(topic, BODY) for topic in topics]
        for _ in range(DELIVERIES // count):
            publisher.socket.sendall(b"".join(publications))
            abuses.drain(clients, count * len(publications[0]))
        served = Usage.of(gateway)

        wait_for(lambda: gateway.metric("connection_memory_bytes") < count * 40_000, "them to rest")
        rested = Usage.of(gateway)
        time.sleep(IDLE_S)
        idle = Usage.of(gateway) - rested
        return {
            "peak MiB": memory_mib(gateway, "VmHWM"),
            "KiB each": (memory_mib(gateway, "VmRSS") - empty_mib) * 1024 / count,
            "µs to join": cpu_s(joined - empty) * 1e6 / count,
            "µs a delivery": cpu_s(served - joined) * 1e6 / DELIVERIES,
            "idle, % of a core": 100 * cpu_s(idle) / idle.clock_s,
        }


def run_round(many: int, _: int) -> dict[str, rounds.Figures]:
    base = run(many // 10)
    names = "KiB each", "µs to join", "µs a delivery"
    return {
        f"{many // 10:,}": rounds.with_ratios(base, base, *names),
        f"{many:,}": rounds.with_ratios(run(many), base, *names),
    }


def main() -> None:
    parser = rounds.parser(__doc__, seconds=1, rounds=3)
    parser.add_argument("--subscribers", type=int, default=10_000)
    flags = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    keep_off_last_core()
    rounds.repeat(flags, functools.partial(run_round, flags.subscribers))


if __name__ == "__main__":
    main()
