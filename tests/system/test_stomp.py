"""What stomp.py sees, alike from ActiveMQ and through two gateways."""

import contextlib
import json
import queue
import random
import subprocess
import time

import pytest

from brokers import numbers
from stomp_client import StompClient, StompError
from testbed import BUILD, MIB, World, must_run, wait_for

VERSIONS = ["1.0", "1.1", "1.2"]


@pytest.fixture
def topic(topic):
    return f"/topic/{topic}"


@pytest.fixture
def connect():
    with contextlib.ExitStack() as cleanup:
        yield lambda *arguments, **options: cleanup.enter_context(
            contextlib.closing(StompClient(*arguments, **options))
        )


@pytest.fixture
def publisher(broker, connect):
    return connect(broker.near.stomp)


@pytest.fixture
def subscriber(broker, connect):
    return connect(broker.far.stomp)


def post_all(publisher, topic, texts):
    for text in texts:
        publisher.post(topic, text)


def assert_held_back(subscriber):
    with pytest.raises(queue.Empty):
        subscriber.messages.get(timeout=0.1)


@pytest.mark.parametrize("version", VERSIONS)
def test_a_message_arrives_with_its_headers(broker, connect, topic, version):
    publisher, subscriber = connect(broker.near.stomp, version), connect(broker.far.stomp, version)
    assert subscriber.connected.headers.get("version", "1.0") == version
    subscription = subscriber.subscribe(topic)
    headers = {
        "priority": "7",
        "expires": str(round(time.time() * 1000) + 3_600_000),
        "reply-to": "/topic/replies",
        "correlation-id": "order-17",
        "type": "reading",
        "content-type": "text/plain",
        "city": "Zürich",
    }
    publisher.send(topic, "hello", headers)
    message = subscriber.receive()
    assert message.body == b"hello"
    expected = {**headers, "destination": topic, "subscription": subscription}
    assert {key: message.headers.get(key) for key in expected} == expected
    assert "receipt" not in message.headers


def test_a_bare_message_gets_the_default_headers(publisher, subscriber, topic):
    subscriber.subscribe(topic)
    before_ms = int(time.time() * 1000)
    publisher.send(topic, "bare")
    headers = subscriber.receive().headers
    assert (headers["priority"], headers["expires"]) == ("4", "0")
    assert before_ms <= int(headers["timestamp"]) <= time.time() * 1000
    assert not {"reply-to", "correlation-id", "type"} & headers.keys()


@pytest.mark.filterwarnings("ignore:ssl.PROTOCOL_TLS is deprecated")  # In stomp.py.
def test_tls_carries_messages(broker, connect, topic):
    subscriber = connect(broker.far.stomp_tls, credentials=broker.credentials)
    subscriber.subscribe(topic)
    connect(broker.near.stomp_tls, credentials=broker.credentials).send(topic, "sealed" * 10_000)
    assert subscriber.texts(1) == ["sealed" * 10_000]


def test_openssls_own_client_is_answered(broker, topic):
    body = "sealed" * 10_000
    frames = (
        "CONNECT\naccept-version:1.2\n\n\0"
        f"SUBSCRIBE\nid:1\ndestination:{topic}\n\n\0"
        f"SEND\ndestination:{topic}\n\n{body}\0"
    )
    files = broker.credentials
    with World.open() as world:
        client = world.spawn(
            "s_client",
            *("openssl", "s_client", "-quiet"),
            *("-connect", f"127.0.0.1:{broker.near.stomp_tls}", "-CAfile", files["tls_ca"]),
            *("-cert", files["tls_cert"], "-key", files["tls_key"]),
            stdin=subprocess.PIPE,
        )
        with client.child.stdin as stdin:
            stdin.write(frames.encode())
        wait_for(lambda: f"\n\n{body}\0" in client.out_path.read_text(), "its own message")


def test_crescos_global_topic_keeps_its_name(publisher, subscriber):
    subscriber.subscribe("/topic/global.event")
    publisher.send("/topic/global.event", "everywhere")
    message = subscriber.receive()
    assert (message.headers["destination"], message.body) == ("/topic/global.event", b"everywhere")


def test_messages_keep_their_order_and_have_their_own_ids(publisher, subscriber, topic):
    subscriber.subscribe(topic)
    post_all(publisher, topic, numbers(500))
    messages = subscriber.take(500)
    assert [message.body.decode() for message in messages] == numbers(500)
    assert len({message.headers["message-id"] for message in messages}) == 500


def test_content_length_tells_bytes_from_text(publisher, subscriber, topic):
    subscriber.subscribe(topic)
    for body in "grüße 🌍", "", b"\0\n\n\xff\0", b"plain":
        publisher.send(topic, body)
        message = subscriber.receive()
        if isinstance(body, bytes):
            assert (message.body, message.headers["content-length"]) == (body, str(len(body)))
        else:
            assert message.body.decode() == body
            assert "content-length" not in message.headers


@pytest.mark.parametrize("kind", ["text", "bytes"])
def test_a_large_body_arrives_whole(publisher, subscriber, topic, kind):
    data = random.Random(1).randbytes(MIB)
    body = data if kind == "bytes" else data[: MIB // 2].hex()
    subscriber.subscribe(topic)
    publisher.send(topic, body)
    is_whole = subscriber.receive().body == (body if kind == "bytes" else body.encode())
    assert is_whole  # A diff of the two would take minutes.


@pytest.mark.parametrize(
    "selector, expected",
    [
        ("colour = 'red'", ["0", "2"]),
        ("colour LIKE 'bl%' OR colour IS NULL", ["1", "3"]),
        ("JMSPriority > 5", ["1"]),
        ("JMSCorrelationID = 'c2'", ["2"]),
        ("size > 9", ["1", "2"]),  # Headers are text, but compare as numbers with a number.
    ],
)
def test_a_selector_picks_messages(publisher, subscriber, topic, selector, expected):
    subscriber.subscribe(topic, {"selector": f"({selector}) OR last = 'yes'"})
    publisher.post(topic, "0", {"colour": "red", "size": 9})
    publisher.post(topic, "1", {"colour": "blue", "size": 10, "priority": 6})
    publisher.post(topic, "2", {"colour": "red", "size": 100, "correlation-id": "c2"})
    publisher.post(topic, "3")
    publisher.post(topic, "end", {"colour": "none", "last": "yes"})
    assert subscriber.texts(len(expected) + 1) == [*expected, "end"]


def test_a_bad_selector_gets_an_error(subscriber, topic):
    with pytest.raises(StompError):
        subscriber.subscribe(topic, {"selector": "colour = = 'red'"})


def test_an_expired_message_is_not_delivered(publisher, subscriber, topic):
    subscriber.subscribe(topic)
    publisher.send(topic, "stale", {"expires": round(time.time() * 1000) - 60_000})
    publisher.send(topic, "fresh")
    assert subscriber.texts(1) == ["fresh"]


def test_a_reply_finds_its_way_back(publisher, subscriber, topic):
    subscriber.subscribe(topic)
    publisher.subscribe(f"{topic}.replies")
    publisher.send(topic, "ping", {"reply-to": f"{topic}.replies", "correlation-id": "7"})
    asked = subscriber.receive().headers
    subscriber.send(asked["reply-to"], "pong", {"correlation-id": asked["correlation-id"]})
    reply = publisher.receive()
    assert (reply.body, reply.headers["correlation-id"]) == (b"pong", "7")


def test_each_subscription_gets_a_copy_until_it_ends(publisher, subscriber, topic):
    first, second = subscriber.subscribe(topic), subscriber.subscribe(topic)
    publisher.send(topic, "both")
    assert {message.headers["subscription"] for message in subscriber.take(2)} == {first, second}
    subscriber.unsubscribe(first)
    post_all(publisher, topic, numbers(3))
    assert [message.headers["subscription"] for message in subscriber.take(3)] == [second] * 3
    assert_held_back(subscriber)


def test_stomp_1_0_subscribes_and_unsubscribes_without_an_id(broker, connect, publisher, topic):
    subscriber = connect(broker.far.stomp, "1.0")
    subscriber.confirmed(subscriber.connection.subscribe, topic)
    publisher.send(topic, "heard")
    assert subscriber.texts(1) == ["heard"]
    subscriber.confirmed(subscriber.connection.unsubscribe, topic)
    subscriber.subscribe(topic, {"selector": "last = 'yes'"})
    publisher.send(topic, "unheard")
    publisher.send(topic, "end", {"last": "yes"})
    assert subscriber.texts(1) == ["end"]


@pytest.mark.parametrize("version", VERSIONS)
def test_a_client_ack_frees_all_before_it(broker, connect, publisher, topic, version):
    subscriber = connect(broker.far.stomp, version)
    subscriber.subscribe(topic, {"activemq.prefetchSize": 3}, ack="client")
    post_all(publisher, topic, numbers(9))
    for first in 0, 3, 6:
        window = subscriber.take(3)
        assert [message.body.decode() for message in window] == numbers(first, first + 3)
        if first == 3:
            assert_held_back(subscriber)
        subscriber.ack(window[-1])


def test_an_individual_ack_frees_one_place(publisher, subscriber, topic):
    subscriber.subscribe(topic, {"activemq.prefetchSize": 3}, ack="client-individual")
    post_all(publisher, topic, numbers(5))
    window = subscriber.take(3)
    subscriber.ack(window[2])
    assert subscriber.texts(1) == ["3"]
    assert_held_back(subscriber)
    subscriber.ack(window[0])
    assert subscriber.texts(1) == ["4"]


def test_automatic_acks_never_fill_the_prefetch(publisher, subscriber, topic):
    subscriber.subscribe(topic, {"activemq.prefetchSize": 1})
    post_all(publisher, topic, numbers(20))
    assert subscriber.texts(20) == numbers(20)


def test_what_precedes_a_disconnects_receipt_is_delivered(publisher, subscriber, topic):
    subscriber.subscribe(topic)
    post_all(publisher, topic, numbers(100))
    publisher.confirmed(publisher.connection.disconnect)
    assert subscriber.texts(100) == numbers(100)


def test_the_server_sends_heart_beats(broker, connect):
    client = connect(broker.far.stomp, heartbeats=(0, 100), heart_beat_receive_scale=600)
    assert int(client.connected.headers["heart-beat"].split(",")[0]) > 0
    wait_for(lambda: client.heartbeats >= 2, "heart-beats")


@pytest.mark.parametrize("size", [64, 262_144])
def test_the_benchmarks_load_arrives_intact(broker, size):
    ports = ["--publish-port", broker.near.stomp, "--subscribe-port", broker.far.stomp]
    load = ["--size", size, "--window", 8 * size + 65_536, "--warm-up", 0, "--seconds", 0.1]
    tally = json.loads(must_run(BUILD / "trunkline-perf", "broker-load", *ports, *load))
    assert tally["frames_received"] == tally["frames_sent"] > 0
