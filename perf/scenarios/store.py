"""Confirmed publishing into a durable subscription that nobody reads, beside a plain loop of
appends and syncs, ActiveMQ with KahaDB, and NATS JetStream, which does not sync."""

import functools
import json
import os
import selectors
import socket
import time
from collections.abc import Callable
from dataclasses import dataclass

from scenarios import rounds
from testbed import MIB, ActiveMQ, Gateway, World, wait_until_linked
from testbed.wire_clients import RECORD, TrunklineClient

FLUSH, STORED = 3, 1
PUBLISHERS = 32
BLOCK_BYTES = 4 * MIB  # Between the plain loop's syncs, and a pipelined publisher's flushes.
WARM_UP_S = 0.5


@dataclass
class Stream:
    """A publisher, which sends `request` again and again, with up to `window` unanswered."""

    connection: socket.socket
    request: bytes
    frames: int  # In a request.
    window: int
    count_answers: Callable[[bytes], float]
    sent_bytes: int = 0
    answers: float = 0

    def send(self) -> bool:
        """False if the socket is full."""
        while self.sent_bytes < int(self.answers + self.window + 1e-6) * len(self.request):
            start = self.sent_bytes % len(self.request)
            try:
                self.sent_bytes += self.connection.send(memoryview(self.request)[start:])
            except BlockingIOError:
                return False
        return True

    def receive(self) -> None:
        data = self.connection.recv(MIB)
        assert data and b"error" not in data.lower() and b"store" not in data, data[:300]
        if b"PING\r\n" in data and self.sent_bytes % len(self.request) == 0:
            self.connection.send(b"PONG\r\n")
        self.answers += self.count_answers(data)


def drive(streams: list[Stream], seconds: float) -> float:
    """Returns the confirmed frames a second."""
    before = sum(stream.answers * stream.frames for stream in streams)
    with selectors.DefaultSelector() as selector:
        for stream in streams:
            stream.connection.setblocking(False)
            selector.register(stream.connection, selectors.EVENT_WRITE, stream)
        began = time.monotonic()
        while (elapsed := time.monotonic() - began) < seconds:
            for key, events in selector.select(0.1):
                if events & selectors.EVENT_READ:
                    key.data.receive()
                wanted = selectors.EVENT_READ | (0 if key.data.send() else selectors.EVENT_WRITE)
                if wanted != key.events:
                    selector.modify(key.fileobj, wanted, key.data)
    return (sum(stream.answers * stream.frames for stream in streams) - before) / elapsed


def measure(
    streams: list[Stream], size: int, seconds: float, syncs: Callable[[], float] | None = None
) -> rounds.Figures:
    drive(streams, WARM_UP_S)
    before = syncs() if syncs else 0
    rate = drive(streams, seconds)
    synced = {"syncs/s": (syncs() - before) / seconds} if syncs else {}
    return {"MB/s": rate * size / 1e6, "frames/s": rate, **synced}


def plain_loop(world: World, size: int, seconds: float, is_pipelined: bool) -> rounds.Figures:
    block = os.urandom(BLOCK_BYTES if is_pipelined else PUBLISHERS * size)
    with open(world.dir / "plain", "wb", buffering=0) as file:
        began, syncs = time.monotonic(), 0
        while (elapsed := time.monotonic() - began) < seconds:
            file.write(block)
            os.fdatasync(file.fileno())
            syncs += 1
    rate = syncs * len(block) / elapsed
    return {"MB/s": rate / 1e6, "frames/s": rate / size, "syncs/s": syncs / elapsed}


def make_durable(gateway: Gateway) -> None:
    made = gateway.cli("sub", "t", "--durable", "d", "--timeout-ms", 1)
    assert made.returncode == 0, made.stderr


def native_stream(gateway: Gateway, size: int, is_pipelined: bool) -> Stream:
    client = TrunklineClient(gateway)
    frames = BLOCK_BYTES // size if is_pipelined else 1
    request = client.publication(b"t", os.urandom(size)) * frames
    request += RECORD.pack(0, 1, FLUSH, STORED, 0)
    window = 4 if is_pipelined else 1
    return Stream(client.socket, request, frames, window, lambda data: len(data) / RECORD.size)


def trunkline(
    world: World, size: int, seconds: float, is_pipelined: bool, is_remote: bool = False
) -> rounds.Figures:
    home = origin = world.gateway("east")
    if is_remote:
        origin = world.gateway("west", regional_peers=home.address)
        wait_until_linked(origin, home)
    make_durable(home)
    count = 1 if is_pipelined else PUBLISHERS
    streams = [native_stream(origin, size, is_pipelined) for _ in range(count)]
    return measure(streams, size, seconds, lambda: home.metric("store_syncs_total"))


def converse(world: World, port: int, request: bytes, mark: bytes) -> socket.socket:
    connection = world.cleanup.enter_context(socket.create_connection(("127.0.0.1", port), 30))
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    connection.sendall(request)
    heard = b""
    while mark not in heard:
        heard += (more := connection.recv(4096))
        assert more, heard
    return connection


def broker_stream(
    connection: socket.socket, request: bytes, mark: bytes, is_pipelined: bool
) -> Stream:
    """An answer has `mark` once."""
    frames, window = (16, 32) if is_pipelined else (1, 1)
    return Stream(
        connection, request * frames, frames, window, lambda data: data.count(mark) / frames
    )


def activemq(world: World, size: int, seconds: float, is_pipelined: bool) -> rounds.Figures:
    broker = ActiveMQ(world, "one", advisories=False, jvm_options=["-Xmx1g"], persistent=True)
    port = broker.start().stomp_port
    login = b"CONNECT\naccept-version:1.2\nhost:one\n"
    durable = b"SUBSCRIBE\nid:1\ndestination:/topic/t\nactivemq.subscriptionName:d\nreceipt:r\n\n\0"
    converse(world, port, login + b"client-id:c\n\n\0" + durable, b"RECEIPT").close()
    head = b"SEND\ndestination:/topic/t\npersistent:true\nreceipt:r\ncontent-length:%d\n\n" % size
    request = head + os.urandom(size) + b"\0"
    streams = [
        broker_stream(converse(world, port, login + b"\n\0", b"\0"), request, b"\0", is_pipelined)
        for _ in range(1 if is_pipelined else PUBLISHERS)
    ]
    drive(streams, 5)  # For the JIT.
    return measure(streams, size, seconds)


def jetstream(world: World, size: int, seconds: float, is_pipelined: bool) -> rounds.Figures:
    port = world.free_port()
    flags = "-a", "127.0.0.1", "-p", port, "-js", "-sd", world.dir / "jetstream"
    world.spawn("nats", "nats-server", *flags).wait_for_log("Server is ready")
    login = b'CONNECT {"verbose":false}\r\nSUB %s 1\r\n'
    config = json.dumps({"name": "s", "subjects": ["t"], "storage": "file"}).encode()
    create = b"PUB $JS.API.STREAM.CREATE.s made %d\r\n%s\r\n" % (len(config), config)
    converse(world, port, login % b"made" + create, b"created")
    streams = []
    for number in range(1 if is_pipelined else PUBLISHERS):
        inbox = b"r%d" % number
        connection = converse(world, port, login % inbox + b"PING\r\n", b"PONG")
        request = b"PUB t %s %d\r\n%s\r\n" % (inbox, size, os.urandom(size))
        streams.append(broker_stream(connection, request, b"}", is_pipelined))
    return measure(streams, size, seconds)


SYSTEMS: dict[str, Callable[[World, int, float, bool], rounds.Figures]] = {
    "plain loop": plain_loop,
    "Trunkline": trunkline,
    "Trunkline, over a link": functools.partial(trunkline, is_remote=True),
    "ActiveMQ": activemq,
    "JetStream": jetstream,
}


def run_round(seconds: int, number: int) -> dict[str, rounds.Figures]:
    rows = {}
    for size, is_pipelined in (1024, True), (16384, True), (1024, False), (16384, False):
        found = {}
        for name in SYSTEMS if number % 2 else reversed(SYSTEMS):
            with World.open() as world:
                found[name] = SYSTEMS[name](world, size, seconds, is_pipelined)
            os.sync()
        manner = "pipelined" if is_pipelined else f"{PUBLISHERS} one at a time"
        for name in SYSTEMS:
            rows[f"{size // 1024} KiB, {manner}, {name}"] = found[name] | {
                f"to {base}, ratio": found[name]["MB/s"] / found[base]["MB/s"]
                for base in ("plain loop", "ActiveMQ")
            }
    return rows


def restart(gib: int) -> None:
    with World.open() as world:
        gateway = world.gateway("east", store_bytes=f"{3 * gib}GiB")
        make_durable(gateway)
        stream = native_stream(gateway, 16384, is_pipelined=True)
        while gateway.metric("store_held_bytes") < gib * 1024 * MIB:
            drive([stream], 0.5)
        gateway.kill()
        for path in (gateway.socket.parent / "store").iterdir():
            with open(path, "rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        began = time.monotonic()
        gateway.start().subscribe("t", "--durable", "d", "--count", 1).output()
        took_s, held = time.monotonic() - began, gateway.metric("store_held_bytes") / 1024 / MIB
        print(f"With {held:.1f} GiB held, a client had its first frame after {took_s:.2f} s.")


def main() -> None:
    parser = rounds.parser(__doc__, seconds=2, rounds=3)
    parser.add_argument("--restart-gib", type=int, help="only time a start with this much held")
    flags = parser.parse_args()
    if flags.restart_gib:
        restart(flags.restart_gib)
    else:
        rounds.repeat(flags, functools.partial(run_round, flags.seconds))


if __name__ == "__main__":
    main()
