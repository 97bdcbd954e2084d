"""What other clients do beside a bystander. Each function sets up, and returns what then runs."""

import contextlib
import itertools
import selectors
import socket
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

from testbed import BUILD, MIB, Gateway, NatsServer, add_tunnel, wait_until_linked
from testbed.wire_clients import Client, TrunklineClient, connect

Work = Callable[[], object]
BLOCK = bytes(16384)
FAN_OUT = 1000


def in_background(work: Work) -> None:
    """It ends with its connections."""

    def run() -> None:
        with contextlib.suppress(OSError, ValueError):
            work()

    threading.Thread(target=run, daemon=True).start()


def flood(server: Any, body: bytes = BLOCK, pause_s: float = 0, count: int = 16) -> Work:
    client = connect(server)
    block = client.publication(b"abuse", body) * count

    def run() -> None:
        while True:
            client.socket.sendall(block)
            time.sleep(pause_s)

    return run


def subscriber(server: Any) -> Client:
    client = connect(server)
    client.subscribe(b"abuse")
    return client


def read_slowly(client: Client, size: int, pause_s: float) -> Work:
    def run() -> None:
        while client.socket.recv(size):
            time.sleep(pause_s)

    return run


def drain(clients: Sequence[Client], bytes_max: float = float("inf")) -> None:
    with selectors.DefaultSelector() as selector:
        for client in clients:
            selector.register(client.socket, selectors.EVENT_READ, client.socket)
        block = bytearray(MIB)
        while bytes_max > 0 and selector.get_map():
            for key, _ in selector.select():
                if not (size := key.data.recv_into(block)):
                    selector.unregister(key.data)
                bytes_max -= size


def stomp(gateway: Gateway, first_frames: bytes) -> socket.socket:
    connection = socket.create_connection(("127.0.0.1", gateway.settings["stomp_port"]))
    connection.sendall(b"CONNECT\naccept-version:1.2\n\n\0" + first_frames)
    return gateway.world.cleanup.enter_context(connection)


def publish_lines(gateway: Gateway, lines: bytes, *arguments: str) -> Work:
    path = gateway.world.dir / "lines"
    path.write_bytes(lines)
    stdin = gateway.world.cleanup.enter_context(path.open())
    command = BUILD / "trunkline", "--socket", gateway.socket, "pub", *arguments
    return lambda: gateway.world.spawn("pub", *command, stdin=stdin)


def nothing(west: Any, east: Any) -> list[Work]:
    return []


def stalled_subscriber(west: Any, east: Any) -> list[Work]:
    subscriber(east)
    return [flood(west)]


def subscriber_at_150_kb_per_s(west: Any, east: Any) -> list[Work]:
    return [flood(west), read_slowly(subscriber(east), 1500, 0.01)]


def subscriber_at_50_ms_a_frame(west: Any, east: Any) -> list[Work]:
    return [flood(west, bytes(100), 3600, 400_000), read_slowly(subscriber(east), 121, 0.05)]


def consumer_that_acknowledges_late(west: Gateway, east: Gateway) -> list[Work]:
    """To the gateway, a JMS consumer with DUPS_OK is this until it has done half its prefetch."""
    request = b"SUBSCRIBE\nid:1\ndestination:/topic/abuse\nack:client\nreceipt:r\n\n\0"
    consumer = stomp(east, request)
    while b"RECEIPT" not in consumer.recv(4096):
        pass
    return [
        flood(west, bytes(1024), 3600, 80_000),
        lambda: all(iter(lambda: consumer.recv(MIB), b"")),
    ]


def selectors_of(term: str) -> Callable[[Gateway, Gateway], list[Work]]:
    def set_up(west: Gateway, east: Gateway) -> list[Work]:
        client = TrunklineClient(east)
        for number in range(1000):
            terms = (term % (1000 + number + k) for k in range(100))
            client.ask_to_subscribe(b"T.heavy.prices", " OR ".join(terms).encode())
        for _ in range(1000):
            client.read()
        return [publish_lines(east, b"x\n" * 20_000, "T.heavy.prices", "--property=price:int=2")]

    return set_up


def burst_to_1000_subscribers(west: Any, east: Any) -> list[Work]:
    clients = [subscriber(east) for _ in range(FAN_OUT)]
    return [flood(east, bytes(36_000), 3600, 100), lambda: drain(clients)]


def idle_1000_subscribers(west: Any, east: Any) -> list[Work]:
    for _ in range(FAN_OUT):
        subscriber(east)
    return []


def crash_of_a_third(west: Any, east: Any) -> list[Work]:
    third: Gateway | NatsServer
    if isinstance(east, Gateway):
        third = east.world.gateway("north", regional_peers=east.address)
        wait_until_linked(third, east)
    else:
        third = NatsServer(east.world, "north", east)
    subscriber(east)
    publisher = connect(third)

    def crash() -> None:
        publisher.socket.sendall(publisher.publication(b"abuse", b"x"))
        time.sleep(0.5)
        third.process.kill()
        if isinstance(third, Gateway):
            third.start()

    return [crash]


def churning_subscriber(west: Any, east: Any) -> list[Work]:
    client = connect(east)

    def churn() -> None:
        while True:
            client.subscribe(b"abuse")
            time.sleep(0.01)
            client.unsubscribe()

    return [flood(west, pause_s=0.01), churn]


def trickled_texts(west: Gateway, east: Gateway) -> list[Work]:
    clients = [stomp(west, b"SEND\ndestination:/topic/abuse\n\n" + b"x" * MIB) for _ in range(2)]

    def trickle() -> None:
        for client in itertools.cycle(clients):
            client.sendall(b"x" * 1000)
            time.sleep(0.01)

    return [trickle]


def passing_tenants(west: Gateway, east: Gateway) -> list[Work]:
    def visit() -> None:
        for number in range(1030):
            client = TrunklineClient(west)
            client.socket.sendall(client.publication(b"T.tenant%d.t" % number, b"x"))
            client.socket.shutdown(socket.SHUT_RDWR)

    return [visit]


def tunnels_on_a_slow_link(west: Gateway, east: Gateway) -> list[Work]:
    world = west.world
    slow = world.proxy(west)
    ship = world.gateway("ship", regional_peers=slow.address, tunnel_allow="127.0.0.1:*")
    wait_until_linked(ship, west)
    target = world.cleanup.enter_context(socket.create_server(("127.0.0.1", 0), backlog=1024))
    port = add_tunnel(west, ship, target.getsockname()[1])
    senders = []
    for _ in range(600):
        senders.append(world.cleanup.enter_context(socket.create_connection(("127.0.0.1", port))))
        world.cleanup.enter_context(target.accept()[0])
    slow.bytes_per_s = 250_000

    def fill() -> None:
        for sender in senders:
            sender.sendall(BLOCK * 4)

    return [fill]


def query_that_falls_behind(west: Gateway, east: Gateway) -> list[Work]:
    text = "from In#window.length(1000) select sum(v) as total insert into Out"
    assert east.cli("query", "add", "sum", "--input", "v int", text).returncode == 0
    return [publish_lines(west, b'{"v":1}\n' * 3_000_000, "--property=stream_name=In")]


def stalled_dropping_subscribers(west: Gateway, east: Gateway) -> list[Work]:
    for _ in range(20):
        client = TrunklineClient(east)
        client.ask_to_subscribe(b"abuse", drops=True)
        client.read()
    return [flood(west, pause_s=0.002)]


Abuse = Callable[[Any, Any], list[Work]]
ON_BOTH: dict[str, Abuse] = {
    "nothing": nothing,
    "a stalled subscriber": stalled_subscriber,
    "one that reads 0.15 MB/s": subscriber_at_150_kb_per_s,
    "one that takes 50 ms a frame": subscriber_at_50_ms_a_frame,
    "a burst to 1,000 subscribers": burst_to_1000_subscribers,
    "1,000 idle subscribers": idle_1000_subscribers,
    "a third server's crash": crash_of_a_third,
    "a churning subscriber": churning_subscriber,
}
# Core NATS has no such thing.
ON_TRUNKLINE: dict[str, Abuse] = {
    "a consumer that acknowledges late": consumer_that_acknowledges_late,
    "1,000 selectors of 100 ranges": selectors_of("price > %d"),
    "the same with arithmetic": selectors_of("price + 0 > %d"),
    "texts that trickle in": trickled_texts,
    "1,030 passing tenants": passing_tenants,
    "600 tunnels on a slow link": tunnels_on_a_slow_link,
    "a query that falls behind": query_that_falls_behind,
    "stalled dropping subscribers": stalled_dropping_subscribers,
}
