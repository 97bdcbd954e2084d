"""STOMP where the gateway has rules of its own, or the client misbehaves."""

import signal
import threading
import time

import pytest

from edges import edge_gateway, edge_pair
from raw_stomp import CONTINUATION, PING, PONG, TEXT, RawStomp, RawWebSocket
from raw_stomp import connect, frame, stomp_at
from testbed import MIB

ESCAPED = {"1.0": "a:b\\c\\rd\\ne", "1.1": "a\\cb\\\\c\rd\\ne", "1.2": "a\\cb\\\\c\\rd\\ne"}


@pytest.mark.parametrize("sender", ["1.1", "1.2"])
def test_escapes_follow_each_connections_version(pair, topic, sender):
    west, east = pair
    subscribers = {version: stomp_at(east, version) for version in ESCAPED}
    for subscriber in subscribers.values():
        subscriber.subscribe(topic)
    chooser = east.subscribe(topic, "--count", 1, "--selector", "v = 'a:b\\c\rd\ne'")
    stomp_at(west, sender).send(topic, b"chosen", {"v": ESCAPED[sender], "x\\cy\\nz": "name"})
    for version, subscriber in subscribers.items():
        headers = subscriber.read().headers
        assert (headers["v"], headers["x\\cy\\nz"]) == (ESCAPED[version], "name")
    assert chooser.output() == b"chosen\n"


def test_version_one_has_no_escapes(pair, topic):
    west, east = pair
    subscriber = stomp_at(east)
    subscriber.subscribe(topic, {"selector": "path = 'C\\c\\\\new'"})
    stomp_at(west, "1.0").send(topic, b"", {"path": " C:\\new "})
    assert subscriber.read().headers["path"] == "C\\c\\\\new"


def test_a_property_cannot_pass_for_a_header(pair, topic):
    west, east = pair
    subscriber = stomp_at(east)
    subscriber.subscribe(topic)
    flags = [f"--property={name}=1" for name in ("content-length", "destination", "subscription")]
    west.publish(b"whole\nnul\0inside\n", topic, *flags)
    first, second = subscriber.read(), subscriber.read()
    assert (first.body, first.headers["subscription"]) == (b"whole", topic)
    assert (second.body, second.headers["amq-msg-type"]) == (b"nul\0inside", "text")


@pytest.mark.parametrize(
    "asked, agreed", [("0,0", "0,0"), ("0,5", "100,0"), ("9000,200", "200,9000")]
)
def test_heart_beats_are_agreed_and_sent(pair, asked, agreed):
    client = stomp_at(pair[0], headers={"heart-beat": asked})
    assert client.connected.headers["heart-beat"] == agreed
    while agreed != "0,0" and len(client.unread) < 4:
        assert client.fill()
    assert not client.unread.strip(b"\n")
    client.send("still.open")


def test_the_first_beat_is_on_time_lateness_is_borne_and_silence_closes(pair):
    client = stomp_at(pair[0], headers={"heart-beat": "1000,2000"})
    began = time.monotonic()
    client.unread.clear()
    time.sleep(1.2)  # The client's lateness, not a wait for anything.
    client.write(b"\n")
    assert client.fill() and time.monotonic() - began < 2
    assert "heart-beats" in client.read_to_farewell()
    assert time.monotonic() - began > 3


def test_frames_and_websocket_messages_need_not_line_up(pair, topic):
    west, east = pair
    subscriber = stomp_at(east)
    subscriber.subscribe(topic)
    websocket = RawWebSocket(connect(west.settings["stomp_port"]))
    assert "s3pPLMBiTxaQ9kYGzzhZRbK+xOo=" in websocket.response  # RFC 6455's example.
    RawStomp(websocket).log_in()
    bodies = [b"a" * 50_000, b"b" * 50_000, b"c", b"d"]
    frames = [frame("SEND", {"destination": f"/topic/{topic}"}, body) for body in bodies]
    for part in frames[0][:9], frames[0][9:16384], frames[0][16384:]:
        websocket.send(TEXT, part)
    websocket.send(TEXT, frames[1][:20_000], is_final=False)
    websocket.send(PING, b"there?")
    websocket.send(CONTINUATION, frames[1][20_000:])
    websocket.send(TEXT, frames[2] + frames[3])
    assert websocket.receive() == (PONG, b"there?")
    assert [subscriber.read().body for _ in bodies] == bodies


TOPIC = {"destination": "/topic/t"}


@pytest.mark.parametrize(
    "command, headers, named",
    [
        ("COMMIT", {"transaction": "t"}, "no such transaction"),
        ("SEND", {**TOPIC, "transaction": "t"}, "no such transaction"),
        ("SEND", {"destination": "/topic/a.>"}, "wildcard"),
        ("SEND", {**TOPIC, "transformation": "jms-map-xml"}, "transformation"),
        ("SEND", {}, "destination"),
        ("SEND", {**TOPIC, "AMQ_SCHEDULED_DELAY": 5}, "scheduled"),
        ("SEND", {**TOPIC, "priority": "high"}, "priority"),
        ("SEND", {**TOPIC, "expires": "soon"}, "expires"),
        ("SEND", {**TOPIC, "n" * 256: 1}, "255 bytes"),
        ("SEND", {"destination": "/topic/T.other.t"}, "another tenant"),
        ("SUBSCRIBE", {"id": 1, "destination": "/queue/q?consumer.fast=true"}, "consumer.fast"),
        ("SUBSCRIBE", {"id": 1, "destination": "/topic/global.event.4"}, "no such shard"),
        ("SUBSCRIBE", {"id": 1, "destination": "/topic/ActiveMQ.Advisory.Connection"}, "advisory"),
        ("SUBSCRIBE", {"id": 1, **TOPIC, "activemq.subscriptionName": "d"}, "durable"),
        ("SUBSCRIBE", {"id": 1, **TOPIC, "activemq.retroactive": "maybe"}, "true or false"),
        ("SUBSCRIBE", {"id": 1, **TOPIC, "selector": "a >"}, "column"),
        ("SUBSCRIBE", {"id": 1, **TOPIC, "ack": "never"}, "client-individual"),
        ("SUBSCRIBE", TOPIC, "id"),
        ("UNSUBSCRIBE", {"id": 9}, "no subscription"),
        ("ACK", {"id": "made-up"}, "ack header"),
    ],
)
def test_what_is_not_offered_is_named_and_the_connection_goes_on(pair, command, headers, named):
    client = stomp_at(pair[0])
    error = client.ask(command, headers, b"body" if command == "SEND" else b"")
    assert (error.command, error.headers["receipt-id"]) == ("ERROR", "r")
    assert named in error.body.decode()
    client.send("t")


@pytest.mark.parametrize(
    "data, named",
    [
        (frame("SEND", {**TOPIC, "content-length": 64 * MIB + 1}), "64 MiB"),
        (frame("SEND", TOPIC, b"x" * (65 * MIB)), "64 MiB"),
        (frame("SEND", {**TOPIC, "content-length": 1}, b"more"), "NUL"),
        (frame("SEND", {**TOPIC, "h": "x" * 40_000}), "32 KiB"),
        (frame("SEND", {number: "" for number in range(300)}), "256 headers"),
        (b"SEND\nno colon\n\n\0", "colon"),
        (frame("DANCE"), "unknown command"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_frame_closes_with_the_reason(pair, data, named):
    client = stomp_at(pair[0])
    client.write(data)
    assert named in client.read_to_farewell()


def test_the_largest_body_passes_with_or_without_its_length(pair, topic):
    west, east = pair
    publisher, subscriber = stomp_at(west), stomp_at(east)
    subscriber.subscribe(topic)
    body = b"0123456789abcdef" * (4 * MIB)
    for headers in {}, {"content-length": len(body)}:
        publisher.send(topic, body, headers)
        assert subscriber.read().body == body


def test_scopes_shards_and_tenant_names(pair):
    west, east = pair
    near, far = stomp_at(west), stomp_at(east)
    for name in "agent.event", "region.event", "global.event.3":
        near.subscribe(name)
        far.subscribe(name)
    publisher = stomp_at(west)
    publisher.send("agent.event", b"agent")
    publisher.send("region.event", b"region")
    publisher.send("global.event.2", b"elsewhere")
    publisher.send("T.default.global.event.3", b"named")
    publisher.send("global.event", b"keyed", {"trunkline_key": "sensor-stream"})
    assert sorted(near.read().body for _ in range(4)) == [b"agent", b"keyed", b"named", b"region"]
    received = [far.read() for _ in range(2)]
    assert [message.body for message in received] == [b"named", b"keyed"]
    assert received[0].headers["destination"] == "/topic/global.event.3"


def test_a_frame_sent_right_behind_a_subscribe_comes_back(pair, topic):
    client = stomp_at(pair[0])
    destination = {"destination": f"/topic/{topic}"}
    subscribe = frame("SUBSCRIBE", {"id": 1, "selector": "n = 1", **destination})
    client.write(subscribe + frame("SEND", {"n": 1, **destination}, b"own"))
    assert client.read().body == b"own"


def test_receipts_tell_of_a_gateway_that_is_out_of_reach(world):
    settings = {"unreachable_after_ms": 100, "link_timeout_ms": 1000}
    west, east = edge_pair(world, **settings)
    subscriber, client = stomp_at(east), stomp_at(west)
    subscriber.subscribe("t")
    east.process.signal(signal.SIGSTOP)
    assert client.subscribe("u").headers["unconfirmed"] == east.node
    client.send("t", b"taken here")
    client.send("t", b"stored", {"persistent": "true"})
    assert b"east_gw" in west.cli("store", "list").stdout


def flood(client, topic, count, then=b""):
    data = frame("SEND", {"destination": f"/topic/{topic}"}, b"x" * 16384)
    thread = threading.Thread(target=client.write, args=[data * count + then])
    thread.start()
    return thread


def test_one_that_does_not_acknowledge_goes_to_the_store_and_the_others_go_on(world):
    stall = {"subscriber_stall_ms": 1000, "subscriber_stall_min_bytes": 1}
    gateway = edge_gateway(world, subscriber_buffer_bytes="64KiB", **stall)
    idle, reader = stomp_at(gateway), stomp_at(gateway)
    idle.subscribe("t", {"ack": "client", "activemq.prefetchSize": 2})
    reader.subscribe("t")
    sending = flood(stomp_at(gateway), "t", 500)
    assert all(reader.read().command == "MESSAGE" for _ in range(500))
    sending.join()
    for _ in range(500):
        idle.write(frame("ACK", {"id": idle.read().headers["ack"]}))
    assert gateway.metric("store_written_bytes_total") > 0


def test_one_that_drops_is_told_on_its_next_frame(world):
    gateway = edge_gateway(world, subscriber_buffer_bytes="64KiB")
    slow, publisher = stomp_at(gateway), stomp_at(gateway)
    options = {"activemq.prefetchSize": 1, "activemq.maximumPendingMessageLimit": 10}
    slow.subscribe("t", {"ack": "client-individual", **options})
    flood(publisher, "t", 200).join()
    publisher.send("t", b"last", {"persistent": "true"})
    counted = 0
    message = None
    while not message or message.body != b"last":
        message = slow.read()
        cause, missed, _ = message.headers.get("trunkline_gap", "too_slow,0,").split(",")
        assert cause == "too_slow"
        counted += int(missed) + 1
        slow.write(frame("NACK", {"id": message.headers["ack"]}))
    assert counted == 201
    assert gateway.metric("frames_dropped_total", reason="slow_subscriber") > 0
    gateway.wait_for_metric("frames_dropped_total", reason="rejected")


def test_acknowledgements_stuck_behind_the_clients_own_frames_do_not_deadlock(world):
    gateway = edge_gateway(world, subscriber_buffer_bytes="64KiB")
    client = stomp_at(gateway)
    client.subscribe("t", {"ack": "client", "activemq.prefetchSize": 1})
    sending = flood(
        client, "t", 2000, then=frame("SEND", {"destination": "/topic/u", "receipt": 1})
    )
    while (answer := client.read()).command == "MESSAGE":
        pass
    sending.join()
    assert answer.command == "RECEIPT"


def test_a_pause_in_a_long_text_holds_no_more_memory_than_it_has_sent(world):
    gateway = edge_gateway(world, tenant_memory_bytes="4MiB")
    slow, reader = stomp_at(gateway), stomp_at(gateway)
    reader.subscribe("t")
    data = frame("SEND", TOPIC, b"x" * (6 * MIB))
    slow.write(data[:MIB])
    stomp_at(gateway).send("t", b"small")
    assert reader.read().body == b"small"
    slow.write(data[MIB:])
    assert len(reader.read().body) == 6 * MIB
