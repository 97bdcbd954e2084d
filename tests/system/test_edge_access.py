"""Who is let in at the STOMP, OpenWire and wsapi ports, and within what limits."""

import os
import pwd
import signal
import socket
import ssl
import struct

import pytest

from allocations import Allocations, needs_counts
from edges import KEY, edge_gateway, jms_url, stream, stream_handshake
from jms import JmsError, JmsPeer, Message
from raw_stomp import RawStomp, RawWebSocket, connect, frame, stomp_at, trusting
from testbed import BUILD, java_stores, run, wait_for
from topologies import needs_root


@pytest.mark.parametrize(
    "settings, named",
    [
        ("stomp_port=1 bind_address=0.0.0.0", "without TLS"),
        (f"openwire_port=1 openwire_bind_address=:: cresco_service_key={KEY}", "without TLS"),
        ("wsapi_port=1", "needs cresco_service_key"),
        ("wsapi_port=1 wsapi_bind_address=192.0.2.1 cresco_service_key=hunter2", "16 bytes"),
        ("wsapi_cert=a.pem", "wsapi_key"),
        ("activemq_url=ssl://broker", "activemq_ca"),
        ("activemq_url=failover:(tcp://a:1)", "tcp://host:port"),
        ("activemq_topics=a.>", "no wildcards"),
        ("activemq_topics=global.event.7", "dataplane_shards"),
    ],
)
def test_an_unsafe_or_unclear_configuration_does_not_start(settings, named):
    defines = [f"-D{setting}" for setting in settings.split()]
    result = run(BUILD / "trunklined", "--check", *defines, text=True)
    assert result.returncode != 0 and named in result.stderr and "hunter2" not in result.stderr


def login(port, tls=None, **headers):
    return RawStomp(connect(port, tls)).ask("CONNECT", headers)


@needs_root
def test_beyond_loopback_a_client_needs_tls_and_a_certificate_or_the_key(world):
    host = world.host("gateway")
    gateway = edge_gateway(world, host=host, bind_address="0.0.0.0")
    port, authority = gateway.settings["stomp_port"], gateway.settings["tls_ca"]
    with world.inside(host):
        assert b"needs TLS" in login(port, passcode=KEY).body
        assert b"cresco_service_key" in login(port, trusting(authority), passcode="guess").body
        assert login(port, trusting(authority), passcode=KEY).command == "CONNECTED"
        member = trusting(authority, world.credentials("east", "app"))
        assert login(port, member).command == "CONNECTED"
        stranger = trusting(authority, world.credentials("east", "app", authority="other"))
        with pytest.raises(OSError):
            login(port, stranger, passcode=KEY)
        plain = RawWebSocket(
            connect(gateway.settings["wsapi_port"]), "/api/dataplane", {"cresco_service_key": KEY}
        )
        assert plain.status == 403
    gateway.process.wait_for_log("foreign CA")


@needs_root
def test_beyond_loopback_jms_gives_the_key_as_its_password(world):
    host = world.host("gateway")
    gateway = edge_gateway(world, host=host, bind_address="0.0.0.0")
    stores = java_stores(world, world.credentials("east", "app"))
    url = jms_url(gateway).replace("tcp:", "ssl:")
    with world.inside(host):
        jms = JmsPeer(world)
    with pytest.raises(JmsError, match="JMSSecurityException.*needs TLS"):
        jms.connect(jms_url(gateway), "app", KEY)
    with pytest.raises(JmsError, match="JMSSecurityException.*cresco_service_key"):
        jms.connect(url, "app", "guess", stores, certificate=False)
    subscriber = jms.connect(url, "app", KEY, stores, certificate=False).subscribe("t")
    jms.connect(url, stores=stores).send("t", "by certificate")
    assert subscriber.bodies(1) == ["by certificate"]


def test_a_page_from_elsewhere_needs_the_key_even_on_loopback(pair):
    def answer(origin, **headers):
        websocket = RawWebSocket(
            connect(pair[0].settings["stomp_port"]), headers={"Origin": origin}
        )
        return RawStomp(websocket).ask("CONNECT", headers).command

    assert answer("http://localhost:3000") == "CONNECTED"
    assert answer("https://example.org") == "ERROR"
    assert answer("https://example.org", passcode=KEY) == "CONNECTED"


def test_a_certificate_gives_the_tenant(pair, topic):
    west, east = pair
    acme = trusting(
        west.settings["tls_ca"], west.world.credentials("west", "app", "--tenant", "acme")
    )
    member, outsider = stomp_at(east, tls=acme), stomp_at(east)
    member.subscribe(topic)
    outsider.subscribe(topic)
    stomp_at(west, tls=acme).send(topic, b"acme's", {"persistent": "true"})
    stomp_at(west).send(topic, b"default's")
    assert (member.read().body, outsider.read().body) == (b"acme's", b"default's")


def test_a_client_past_clients_max_is_told_in_its_own_protocol(world, jms):
    gateway = edge_gateway(world, clients_max=1)
    seated = stomp_at(gateway)
    assert b"clients_max" in login(gateway.settings["stomp_port"]).body
    with pytest.raises(JmsError, match="clients_max"):
        jms.connect(jms_url(gateway))
    refused = RawWebSocket(
        connect(gateway.settings["wsapi_port"]), "/api/apisocket", {"cresco_service_key": KEY}
    )
    assert refused.status == 503 and "clients_max" in refused.reason
    assert gateway.metric("connections_refused_total", reason="limit") == 3
    seated.must("DISCONNECT")
    seated.connection.close()
    wait_for(lambda: login(gateway.settings["stomp_port"]).command == "CONNECTED", "the seat")


def test_a_slow_handshake_is_told_and_leaves_nothing_behind(world):
    gateway = edge_gateway(world, handshake_timeout_ms=300)
    baseline = gateway.descriptors()
    upgrade = {"cresco_service_key": KEY}
    idle_stream = RawWebSocket(connect(gateway.settings["wsapi_port"]), "/api/dataplane", upgrade)
    connections = []
    for protocol, start in [
        ("stomp", b""),
        ("stomp", b"CONN"),
        ("stomp", b"GET /"),
        ("openwire", b""),
        ("wsapi", b""),
    ]:
        connections.append(connect(gateway.settings[f"{protocol}_port"]))
        connections[-1].sendall(start)
    for connection in connections:
        with connection, connection.makefile("rb") as answer:
            assert b"handshake_timeout_ms" in answer.read()
    assert "handshake_timeout_ms" in idle_stream.read_to_close()[1]
    wait_for(lambda: gateway.descriptors() <= baseline, "descriptors to be closed")


@needs_counts
def test_workers_do_not_allocate_for_any_protocol(world, jms, cleanup):
    allocations = Allocations(world)
    gateway = edge_gateway(world, environment=allocations.environment)
    stomp, java = stomp_at(gateway), jms.connect(jms_url(gateway, "jms.useCompression=true"))
    socket = stream(cleanup, gateway, stream_handshake("s", envelope="true"))
    stomp.subscribe("global.event")
    consumer = java.subscribe("global.event")
    by_workers = allocations.by_started_workers(gateway)
    for size in 10, 20_000, 300_000:
        socket.ask("é" * size)
        java.send("global.event", "🚚" * size, persistent=True)
        assert [stomp.read().command for _ in range(2)] == ["MESSAGE"] * 2
        stomp_at(gateway).send("global.event", b"x" * size, {"persistent": "true"})
        assert stomp.read().command == "MESSAGE" and len(consumer.take(3)) == 3
    assert allocations.by_workers() == by_workers


@needs_counts
def test_workers_do_not_allocate_for_queues_transactions_or_tls_1_2(world, jms):
    allocations = Allocations(world)
    gateway = edge_gateway(world, environment=allocations.environment)
    context = trusting(gateway.settings["tls_ca"], world.credentials("east", "app"))
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    stomp, java = stomp_at(gateway, tls=context), jms.connect(jms_url(gateway))
    by_workers = allocations.by_started_workers(gateway)
    session = java.subscribe("queue://in.>", ack="transacted")
    stomp.must("SUBSCRIBE", {"id": 1, "destination": "/temp-queue/r"})
    for size in 10, 20_000, 300_000:
        headers = {"destination": "/queue/in.a", "reply-to": "/temp-queue/r", "JMSXGroupID": size}
        stomp.must("SEND", {**headers, "persistent": "true"}, b"x" * size)
        session.send(session.receive().reply_to, "reply", persistent=True)
        session.send("last", Message("value", {"ActiveMQ.Retain": True}))
        session.commit()
        assert stomp.read().body == b"reply"
        assert java.subscribe("*?consumer.retroactive=true").bodies(1) == ["value"]
        assert java.browse("queue://empty") == []
    assert allocations.by_workers() == by_workers


def test_loopback_is_no_way_around_tenant_users(world):
    users = {"tenant_users": f"{os.geteuid()}:acme"}
    port = edge_gateway(world, **users).settings["stomp_port"]
    assert login(port).command == "ERROR"
    assert login(port, passcode=KEY).command == "CONNECTED"
    keyless = world.gateway("west", stomp_port=world.free_port(), **users)
    assert b"another tenant's" in stomp_at(keyless).ask("SEND", to("T.default.t")).body
    stomp_at(keyless).send("T.acme.t")


def to(topic):
    return {"destination": f"/topic/{topic}"}


def socket_of(uid, family):
    """The kernel notes the user when the socket is made."""
    os.seteuid(uid)
    try:
        return socket.socket(family)
    finally:
        os.seteuid(0)


def acl_with(uid, rights):
    entries = [(1, 7, 0), (2, rights, uid), (4, 7, 0), (0x10, 7, 0), (0x20, 0, 0)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)


@needs_root
@pytest.mark.parametrize("family, host", [(socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")])
def test_a_loopback_port_admits_whom_the_socket_admits(world, family, host):
    nobody, machine = pwd.getpwnam("nobody"), world.host("gateway")
    gateway = edge_gateway(world, host=machine, stomp_bind_address=host)
    folder = gateway.socket.parent
    world.dir.chmod(0o755)

    def answer(**headers):
        with world.inside(machine), socket_of(nobody.pw_uid, family) as connection:
            connection.connect((host, gateway.settings["stomp_port"]))
            return RawStomp(connection).ask("CONNECT", headers).command

    def socket_admits():
        user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        return run("test", "-w", gateway.socket, **user).returncode == 0

    def list_user(rights):
        os.setxattr(gateway.socket, "system.posix_acl_access", acl_with(nobody.pw_uid, rights))

    for change, is_admitted in [
        (lambda: gateway.socket.chmod(0o755), False),
        (lambda: gateway.socket.chmod(0o777), True),
        (lambda: folder.chmod(0o750), False),
        (lambda: os.chown(folder, 0, nobody.pw_gid), True),
        (lambda: gateway.socket.chmod(0o770), False),
        (lambda: list_user(6), True),
        (lambda: os.chown(gateway.socket, 0, nobody.pw_gid), True),
        (lambda: list_user(4), False),
    ]:
        change()
        assert socket_admits() == is_admitted
        assert answer() == ("CONNECTED" if is_admitted else "ERROR")
        assert answer(passcode=KEY) == "CONNECTED"


@needs_root
def test_a_stranger_who_has_already_closed_is_not_taken_for_root(world):
    gateway = world.gateway("east", stomp_port=world.free_port())
    subscriber = gateway.subscribe("t", "--count", 1)
    gateway.process.signal(signal.SIGSTOP)
    os.waitid(os.P_PID, gateway.process.child.pid, os.WSTOPPED)
    with socket_of(pwd.getpwnam("nobody").pw_uid, socket.AF_INET) as connection:
        connection.connect(("127.0.0.1", gateway.settings["stomp_port"]))
        connection.sendall(frame("CONNECT") + frame("SEND", to("t"), b"forged"))
    gateway.process.signal(signal.SIGCONT)
    gateway.process.wait_for_log("cannot tell whose connection")
    gateway.publish(b"true\n", "t")
    assert subscriber.output() == b"true\n"


def test_tls_1_2_is_for_other_protocols_alone_and_with_aead_suites(world):
    gateway = edge_gateway(world, client_port=world.free_port())
    files = world.credentials("east", "app")

    def dial(port, suites):
        context = trusting(files["tls_ca"], files)
        context.maximum_version = ssl.TLSVersion.TLSv1_2
        context.set_ciphers(suites)
        return connect(gateway.settings[port], context)

    for suites in "ECDHE+AESGCM", "ECDHE+CHACHA20":
        client = RawStomp(dial("stomp_port", suites)).log_in()
        client.subscribe("t")
        body = b"x" * 100_000
        stomp_at(gateway).send("t", body)
        assert client.read().body == body
        client.send("other", body)
    for port, suites in ("stomp_port", "ECDHE+SHA256"), ("client_port", "ECDHE+AESGCM"):
        with pytest.raises(OSError):
            dial(port, suites)
