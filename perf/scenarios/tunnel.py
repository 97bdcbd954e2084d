"""A tunnel's throughput against two HAProxy and two stunnel, and calls beside a saturating one."""

import functools
import json
import os
import statistics
from collections.abc import Callable

from scenarios import isolation, rounds
from testbed import (
    Gateway,
    Iperf,
    World,
    add_tunnel,
    haproxy_pair,
    wait_until_linked,
    wait_until_listening,
)

ALLOWED = {"tunnel_allow": "127.0.0.1:*"}
STREAMS = 1, 4


def trunkline(transport: str, world: World, target: int) -> int:
    west, east = isolation.open_link(world, transport, ALLOWED)
    wait_until_linked(west, east, transport=transport)
    return add_tunnel(west, east, target)


def stunnel(world: World, target: int) -> int:
    near, far = world.free_port(), world.free_port()
    for region, port, to in ("east", far, target), ("west", near, far):
        files = world.credentials(region, "proxy", "--gateway")
        path = world.dir / f"{region}.conf"
        path.write_text(
            "foreground = yes\nsyslog = no\npid =\n[tunnel]\n"
            f"client = {'yes' if port == near else 'no'}\n"
            f"accept = 127.0.0.1:{port}\nconnect = 127.0.0.1:{to}\n"
            f"cert = {files['tls_cert']}\nkey = {files['tls_key']}\nCAfile = {files['tls_ca']}\n"
            "verifyChain = yes\nsslVersionMin = TLSv1.3\n"
        )
        world.spawn("stunnel", "stunnel4", path)
        wait_until_listening(port)
    return near


# Each makes a pair that leads to a port, and returns its own.
PAIRS: dict[str, Callable[[World, int], int]] = {
    "HAProxy": functools.partial(haproxy_pair, 16384),
    "HAProxy, 256 KiB": functools.partial(haproxy_pair, 262144),
    "stunnel": stunnel,
    "dpdk": functools.partial(trunkline, "dpdk"),
    "uring": functools.partial(trunkline, "uring"),
}


def mb_per_s(pair: str, streams: int, seconds: int) -> float:
    with World.open() as world:
        iperf = Iperf(world)
        iperf.start(PAIRS[pair](world, iperf.port), "-t", seconds, "-P", streams)
        return float(iperf.received()["bits_per_second"]) / 8e6


def measure_throughput(round_count: int, seconds: int) -> dict[str, dict[str, float]]:
    rates: dict[tuple[int, str], list[float]] = {(n, pair): [] for n in STREAMS for pair in PAIRS}
    for streams, pair in rounds.in_turn(rates, round_count):
        rates[streams, pair].append(mb_per_s(pair, streams, seconds))
    return {
        f"{streams} x {pair}": {
            "MB/s": statistics.median(own),
            "lowest": min(own),
            "highest": max(own),
            **{
                f"/ {rival}": statistics.median(a / b for a, b in zip(own, rates[streams, rival]))
                for rival in list(PAIRS)[:3]
            },
        }
        for (streams, pair), own in rates.items()
    }


def saturate(west: Gateway, east: Gateway, warm_up_bytes: int) -> Callable[[], None]:
    iperf = Iperf(east.world, east.host)
    port = add_tunnel(west, east, iperf.port)
    iperf.start(port, "-t", 3600, "-P", isolation.LANES, host=west.host)
    east.wait_for_metric("tunnel_bytes_total", warm_up_bytes, direction="received")

    def check() -> None:
        assert iperf.client.child.poll() is None, "iperf3 broke off"

    return check


def main() -> None:
    parser = rounds.parser(__doc__, seconds=3, rounds=5)
    parser.add_argument("--only", choices=["throughput", "calls"])
    parser.add_argument("--link", choices=["open", "limited"], help="for calls, only this one")
    flags = parser.parse_args()
    if os.geteuid() != 0 and flags.only != "throughput" and flags.link != "open":
        parser.error("the limited link needs root; try --link open")

    rates = {} if flags.only == "calls" else measure_throughput(flags.rounds, flags.seconds)
    calls = {}
    if flags.only != "throughput":
        calls = isolation.measure(flags, isolation.Stream(saturate, ALLOWED))
    if flags.json:
        print(json.dumps({"throughput": rates, "calls": calls}))
        return
    for number, (name, row) in enumerate(rates.items()):
        if number == 0:
            print(f"{'streams x pair':22}" + "".join(f"  {column:>9}" for column in row))
        cells = (f"  {value:{max(len(column), 9)}.2f}" for column, value in row.items())
        print(f"{name:22}" + "".join(cells))
    if calls:
        isolation.show(calls)


if __name__ == "__main__":
    main()
