"""OpenWire where the gateway has rules of its own, or the client misbehaves."""

import random
import struct

import pytest

from edges import edge_gateway, jms_url
from jms import JmsError, Message
from raw_stomp import connect, stomp_at
from testbed import wait_for


@pytest.mark.parametrize(
    "attempt, named",
    [
        (lambda client: client.subscribe("t", no_local=True, durable="d"), "noLocal"),
        (lambda client: client.subscribe("queue://Consumer.a.VirtualTopic.t"), "virtual"),
        (lambda client: client.send("a.*", "x"), "wildcard"),
        (lambda client: client.send("queue://>", "x", anonymous=True, persistent=True), "wildcard"),
        (lambda client: client.subscribe("ActiveMQ.Advisory.Connection"), "advisory"),
        (
            lambda client: client.send(
                "t", Message("x", {"AMQ_SCHEDULED_DELAY": {"long": 5}}), persistent=True
            ),
            "scheduled",
        ),
        (
            lambda client: client.send("t", Message("x", {"p": "x" * 40_000}), persistent=True),
            "32 KiB",
        ),
        (
            lambda client: client.send("t", Message("x", {"p": "x" * 90_000}), persistent=True),
            "32 KiB",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_offered_is_named_and_the_connection_goes_on(pair, jms, topic, attempt, named):
    client = jms.connect(jms_url(pair[0]), client_id=topic)
    with pytest.raises(JmsError, match=named):
        attempt(client)
    subscriber = client.subscribe(topic)
    client.send(topic, "after")
    assert subscriber.bodies(1) == ["after"]


def test_xa_is_refused_by_name(pair, jms):
    with pytest.raises(JmsError, match="XA transactions are not offered"):
        jms.ask("xa", url=jms_url(pair[0]))


def test_a_refused_asynchronous_send_is_counted_and_disturbs_no_consumer(pair, jms, topic):
    before = pair[0].metric("frames_dropped_total", reason="refused")
    client = jms.connect(jms_url(pair[0]))
    subscriber = client.subscribe(topic)
    client.send("a.*", "job", anonymous=True)
    client.send(topic, "after")
    assert subscriber.bodies(1) == ["after"]
    assert client.exceptions() == []
    assert pair[0].metric("frames_dropped_total", reason="refused") == before + 1


def test_a_connection_can_ask_to_hear_of_refused_asynchronous_sends(pair, jms):
    client = jms.connect(jms_url(pair[0]))
    client.subscribe("Trunkline.Advisory.Gaps")
    client.send("a.*", "job", anonymous=True)
    assert "wildcard" in wait_for(client.exceptions, "the exception")[0]


def test_compressed_bodies_reach_other_protocols_plain(pair, jms, topic):
    west, east = pair
    subscriber = stomp_at(east)
    subscriber.subscribe(topic)
    bodies = ["🚚 and text " * 50_000, random.Random(2).randbytes(400_000), b"few"]
    jms.connect(jms_url(west, "jms.useCompression=true")).send(topic, *bodies)
    assert [subscriber.read().body for _ in bodies] == [bodies[0].encode(), *bodies[1:]]


def test_version_ten_is_spoken_and_an_older_one_is_refused(pair, jms, topic):
    west, east = pair
    subscriber = jms.connect(jms_url(east, "wireFormat.version=10")).subscribe(topic)
    jms.connect(jms_url(west, "wireFormat.version=10")).send(topic, "old")
    assert subscriber.bodies(1) == ["old"]
    with pytest.raises(JmsError):
        jms.connect(jms_url(west, "wireFormat.version=9"))
    west.process.wait_for_log("before version 10")


def wire_format(inactivity_ms):
    name = b"MaxInactivityDuration"
    options = struct.pack(">iH", 1, len(name)) + name + struct.pack(">Bq", 6, inactivity_ms)
    return command(1, b"ActiveMQ" + struct.pack(">i?i", 12, True, len(options)) + options)


def command(kind, fields):
    return struct.pack(">iB", 1 + len(fields), kind) + fields


LOGIN = command(3, struct.pack(">i?", 1, True) + bytes(11))


@pytest.mark.parametrize(
    "data, named",
    [
        (frame, named)
        for named, frame in {
            "not OpenWire": b"CONNECT\n\n\0",
            "ConnectionInfo": wire_format(0) + command(4, bytes(6)),
            "heart-beats": wire_format(100) + LOGIN,
            "64 MiB": wire_format(0) + LOGIN + struct.pack(">iB", 1 << 30, 28),
            "malformed": wire_format(0) + LOGIN + command(28, bytes(9)),
        }.items()
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_client_is_told_the_reason(pair, data, named):
    with connect(pair[0].settings["openwire_port"]) as connection:
        connection.sendall(data)
        answer = b""
        while named.encode() not in answer:
            answer += (more := connection.recv(4096))
            assert more, answer
    assert answer[5:13] == b"ActiveMQ"


def test_a_consumer_that_takes_nothing_is_closed_once_its_share_is_full(world, jms):
    settings = {"subscriber_buffer_bytes": "64KiB", "store_bytes": "8MiB"}
    gateway = edge_gateway(world, subscriber_stall_ms=300, **settings)
    idle = jms.connect(jms_url(gateway, "jms.prefetchPolicy.all=1"))
    idle.subscribe("t")
    gateway.publish(bytes(32 << 20), "t", "--chunk", 16384)
    assert "too slow" in wait_for(idle.exceptions, "the exception")[0]


def test_a_compressed_body_too_large_for_its_tenant_is_refused(world, jms):
    gateway = edge_gateway(world, tenant_memory_bytes="4MiB")
    client = jms.connect(jms_url(gateway, "jms.useCompression=true"))
    with pytest.raises(JmsError, match="tenant_memory_bytes"):
        client.send("t", random.Random(3).randbytes(5 << 20), persistent=True)
    stomp_at(gateway).send("t", b"others go on")
