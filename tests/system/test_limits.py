"""Input past each limit in docs/limits.md, at a gateway under a memory cap with a good client."""

import contextlib
import resource
import socket
import ssl
import struct
import time

import pytest

import native
from edges import KEY, jms_url, listeners
from jms import JmsError
from memory_cap import memory_cap
from raw_stomp import BINARY, TEXT, RawStomp, RawWebSocket, connect, frame, stomp_at, trusting
from sanitizers import IS_SANITIZED
from test_openwire_edges import LOGIN, wire_format
from testbed import MIB, PATIENCE_S, Load, World, wait_for
from topologies import report

# Less than the worker's pools could hold. A sanitizer's own memory needs more.
CAP_BYTES = (4096 if IS_SANITIZED else 512) * MIB
GOOD_RATE = 2000
KIB, GIB = 1024, 1024 * MIB
CLIENTS_MAX, SUBSCRIPTIONS_MAX, HANDSHAKES_MAX, REQUESTS_MAX = 1024, 16384, 1024, 128

EVICTED = "clients_evicted_total", {"reason": "over_limit"}


def turned_away(port):
    return "connections_refused_total", {"port": port, "reason": "limit"}


def not_subscribed(reason):
    return "subscriptions_refused_total", {"reason": reason}


@pytest.fixture(scope="module")
def capped():
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    with memory_cap(CAP_BYTES) as cap, World.open() as world:
        ports = {"client_port": world.free_port(), **listeners(world)}
        # Some limits are for each worker, and the clients must all meet the same one.
        gateway = world.prepare("east", workers=1, handshake_timeout_ms=600_000, **ports)
        gateway.cap, gateway.wrapper = cap, cap.wrapper
        assert cap.holds(gateway.start().process)
        yield gateway
        report("peak memory under the cap, MiB", cap.peak_bytes() // MIB)
        world.stop_gateways()


@pytest.fixture
def sender(capped):
    """Meanwhile a paced stream must arrive whole, and the gateway stay below its cap."""
    wait_for(lambda: capped.metric("clients") == 0, "the last test's clients to go")
    load = Load(capped, capped, sizes="100,5000", rate=GOOD_RATE)
    began = time.monotonic()
    load.wait_for_progress(10)
    with contextlib.ExitStack() as cleanup:
        yield Sender(capped, cleanup.enter_context)
        load.finish()
        seconds = time.monotonic() - began
    report(
        "the good client",
        f"{load.frames_sent} frames in {seconds:.2f} s, longest pause {load.longest_pause_ms} ms",
    )
    assert capped.cap.times_reached() == 0


class Sender:
    """Each method that sends something returns what the gateway has to say to it."""

    def __init__(self, gateway, keep):
        self.gateway, self.keep = gateway, keep

    def assert_refused(self, attempt, cause, counter):
        name, labels = counter
        before, began = self.gateway.metric(name, **labels), time.monotonic()
        told = attempt()
        report(f"ms until {cause!r}", round(1000 * (time.monotonic() - began), 1))
        assert cause in told
        self.gateway.wait_for_metric(name, before, **labels)

    def connect(self, port, data=b"", **options):
        if port == "local":
            connection = self.keep(socket.socket(socket.AF_UNIX))
            connection.connect(str(self.gateway.socket))
            connection.settimeout(PATIENCE_S)
        else:
            connection = self.keep(connect(self.gateway.settings[f"{port}_port"], **options))
        connection.sendall(data)
        return connection

    def secure(self, port, data=b""):
        files = self.gateway.world.credentials("west", "gw", "--gateway")
        return self.connect(port, data, tls=trusting(files["tls_ca"], files))

    def native(self, data, **options):
        client = self.keep(native.Client(self.gateway, **options))
        client.socket.sendall(data)
        kind, _, reason = client.read_record()
        assert kind == native.ERROR
        return reason.decode()

    def stomp(self, data):
        client = stomp_at(self.gateway)
        self.keep(client.connection).sendall(data)
        answer = client.read()
        assert answer.command == "ERROR"
        return answer.body.decode()

    def openwire(self, data):
        with self.connect("openwire", wire_format(0) + LOGIN + data).makefile("rb") as answers:
            while b"javax.jms" not in (command := answers.read(int.from_bytes(answers.read(4)))):
                assert command, "the gateway closed the connection"
        return command.decode(errors="replace")

    def websocket(self, path, port="wsapi", **headers):
        opened = RawWebSocket(self.connect(port), path, {"cresco_service_key": KEY, **headers})
        self.keep(opened.file)
        return opened

    def wsapi_stream(self, selector):
        opened = self.websocket("/api/dataplane")
        opened.send(TEXT, selector.encode())
        return opened, opened.receive()[1].decode()

    def subscribe_over(self, protocol, selector, jms):
        if protocol == "native":
            terms = native.terms(b"t", selector.encode())
            return self.native(native.record(native.SUBSCRIBE, 1, terms))
        if protocol == "stomp":
            headers = {"id": 1, "destination": "/topic/t", "selector": selector}
            return self.stomp(frame("SUBSCRIBE", headers))
        if protocol == "wsapi":
            return self.wsapi_stream(selector)[1]
        with pytest.raises(JmsError) as refusal:
            jms.connect(jms_url(self.gateway)).subscribe("t", selector=selector)
        return str(refusal.value)


def last_words(connection):
    said = b""
    with contextlib.suppress(ConnectionError, ssl.SSLError):
        while more := connection.recv(1 << 16):
            said += more
    return said.decode(errors="replace")


def claim(kind, size):
    """A native record's header, without its body."""
    return native.RECORD.pack(size, 1, kind, 0, 0)


def claim_on_websocket(opened, opcode, sent_bytes):
    opened.send(opcode, bytes(sent_bytes), claimed_size=GIB)
    return "%d %s" % opened.read_to_close()


SEND = b"SEND\ndestination:/topic/t\n"
LONG_HEAD = native.FRAME.pack(0, 0, 40_000, 39_000, 1, 0, 4, 0)
LONG_GROUP_ID = struct.pack(">iB", MIB, 24) + bytes(5 + 6) + b"\1\xff\xff" + bytes(65_535)
ENDLESS_REQUEST = b"GET / HTTP/1.1\r\nCookie: " + b"x" * 9000

# None of these is sent to its end.
UNFINISHED = {
    "native frame": (lambda s: s.native(claim(native.PUBLISH, GIB)), "64 MiB", EVICTED),
    "native head": (
        lambda s: s.native(claim(native.PUBLISH, 40_000) + LONG_HEAD),
        "32 KiB",
        EVICTED,
    ),
    "native subscription": (lambda s: s.native(claim(native.SUBSCRIBE, GIB)), "32 KiB", EVICTED),
    "native call": (lambda s: s.native(claim(native.CALL, GIB)), "256 KiB", EVICTED),
    "control call": (
        lambda s: s.native(claim(native.CALL, GIB), is_control=True),
        "257 KiB",
        turned_away("client"),
    ),
    "native hello": (
        lambda s: last_words(s.secure("client", claim(native.HELLO, GIB))),
        "4 KiB",
        turned_away("client"),
    ),
    "peer hello": (
        lambda s: last_words(s.secure("broker", claim(128, GIB))),
        "4 KiB",
        turned_away("broker"),
    ),
    "stomp body": (lambda s: s.stomp(SEND + b"content-length:%d\n\n" % GIB), "64 MiB", EVICTED),
    "stomp text": (lambda s: s.stomp(SEND + b"\n" + b"x" * (65 * MIB)), "64 MiB", EVICTED),
    "stomp header": (lambda s: s.stomp(SEND + b"h:" + b"x" * (32 * KIB)), "32 KiB", EVICTED),
    "stomp headers": (lambda s: s.stomp(SEND + b"h:x\n" * 256), "256 headers", EVICTED),
    "openwire body": (lambda s: s.openwire(struct.pack(">iB", GIB, 24)), "64 MiB", EVICTED),
    "openwire header": (lambda s: s.openwire(LONG_GROUP_ID), "32 KiB", EVICTED),
    "openwire command": (lambda s: s.openwire(struct.pack(">iB", GIB, 5)), "64 KiB", EVICTED),
    "wsapi message": (
        lambda s: claim_on_websocket(s.wsapi_stream("a = 1")[0], BINARY, 1),
        "1009 a message can have 64 MiB",
        EVICTED,
    ),
    "wsapi request": (
        lambda s: claim_on_websocket(s.websocket("/api/apisocket"), TEXT, 257 * KIB),
        "1009 a request can have 256 KiB",
        EVICTED,
    ),
    "wsapi handshake": (
        lambda s: claim_on_websocket(s.websocket("/api/dataplane"), TEXT, 17 * KIB),
        "1009 a request can have 16 KiB",
        EVICTED,
    ),
    **{
        f"{port} HTTP header": (
            lambda s, port=port: last_words(s.connect(port, ENDLESS_REQUEST)),
            "8 KiB",
            turned_away(port),
        )
        for port in ("stomp", "wsapi", "admin")
    },
}
PROTOCOLS = ["native", "stomp", "openwire", "wsapi"]


@pytest.mark.parametrize("what", UNFINISHED)
def test_what_is_too_large_is_refused_before_its_end(sender, what):
    attempt, cause, counter = UNFINISHED[what]
    sender.assert_refused(lambda: attempt(sender), cause, counter)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_selector_past_a_limit_is_refused(sender, jms, protocol):
    for cause, selector in {
        "8192 bytes": f"a = '{'x' * 8192}'",
        "64 levels": "(" * 65 + "a" + ")" * 65,
        "1024": "+".join("a" * 1025) + " = 1",
    }.items():
        sender.assert_refused(
            lambda: sender.subscribe_over(protocol, selector, jms), cause, not_subscribed("filter")
        )


def test_subscriptions_past_the_limit_are_refused(sender, jms):
    hoarder = sender.keep(native.Client(sender.gateway))
    for first in range(1, SUBSCRIPTIONS_MAX, 129):  # The good client has the last one.
        numbers = range(first, first + 129)
        requests = (native.record(native.SUBSCRIBE, n, native.terms(b"t%d" % n)) for n in numbers)
        hoarder.socket.sendall(b"".join(requests))
        assert {hoarder.read_record()[0] for _ in numbers} == {native.DONE}
    for protocol in PROTOCOLS:
        sender.assert_refused(
            lambda: sender.subscribe_over(protocol, "a = 1", jms),
            "subscriptions_max",
            not_subscribed("limit"),
        )


def test_connections_past_the_limit_are_refused(sender):
    for _ in range(CLIENTS_MAX - 2):  # The good client has two.
        assert sender.keep(native.Client(sender.gateway)).greeting[0] == native.WELCOME
    for port, attempt in {
        "client": lambda: sender.keep(native.Client(sender.gateway)).greeting[2].decode(),
        "stomp": lambda: RawStomp(sender.connect("stomp")).ask("CONNECT").body.decode(),
        "openwire": lambda: sender.openwire(b""),
        "wsapi": lambda: sender.websocket("/api/apisocket").reason,
    }.items():
        sender.assert_refused(attempt, "clients_max", turned_away(port))


def start_of_tls():
    """It makes the gateway sign, and keep a session."""
    context, outgoing = ssl.create_default_context(), ssl.MemoryBIO()
    context.set_ecdh_curve("prime256v1")  # Some others cost ten times as much.
    session = context.wrap_bio(ssl.MemoryBIO(), outgoing, False, "localhost")
    with pytest.raises(ssl.SSLWantReadError):
        session.do_handshake()
    return outgoing.read()


@pytest.mark.parametrize("port", ["local", "client", "broker", "stomp", "openwire", "wsapi"])
def test_half_open_handshakes_crowd_out_the_oldest(sender, port):
    oldest = sender.secure(port) if port in ("client", "broker") else sender.connect(port)
    start = b"\0" if port == "local" else start_of_tls()
    *_, newest = [sender.connect(port, start) for _ in range(HANDSHAKES_MAX - 1)]
    assert port == "local" or newest.recv(1), "the gateway's half of the handshake"

    def one_more():
        sender.connect(port, start)
        return last_words(oldest)

    counter = turned_away("client" if port == "local" else port)
    sender.assert_refused(one_more, "too many handshakes", counter)
    sender.gateway.publish(b"a newcomer is served\n")


def test_logins_that_are_never_sent_crowd_out_the_oldest(sender):
    def stranger():
        return sender.websocket("/", "stomp", Origin="https://elsewhere.example")

    oldest, *_ = [stranger() for _ in range(CLIENTS_MAX // 4 + 1)]

    def one_more():
        stranger()
        return oldest.read_to_close()[1]

    sender.assert_refused(one_more, "yet to log in", EVICTED)


def test_unfinished_requests_do_not_keep_a_scrape_out(sender):
    oldest, *_ = [sender.connect("admin", b"GET /") for _ in range(REQUESTS_MAX)]
    assert sender.gateway.metric("connections_refused_total", port="admin", reason="limit") > 0
    told = last_words(oldest)
    assert told.startswith("HTTP/1.1 503") and "too many requests" in told
