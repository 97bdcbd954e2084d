"""What the stock ActiveMQ Java client sees, alike from ActiveMQ and through two gateways."""

import random

import pytest

from brokers import numbers, tcp
from jms import JmsError, Message
from testbed import MIB, Proxy, wait_for

AWKWARD_TEXT = "nul \0, two bytes é, three €, and beyond the BMP 🌍"
PROPERTIES = {
    "text": "é and €",  # Outside a text body, the client itself garbles NUL and non-BMP.
    "blank": "",
    "flag": True,
    "tiny": {"byte": -7},
    "small": {"short": -300},
    "whole": {"integer": 2**31 - 1},
    "big": {"long": -(2**63)},
    "single": {"float": 1.5},
    "precise": {"double": 0.1},
}
MAP = {**PROPERTIES, "letter": {"character": "é"}, "raw": b"\0\xff", "long_text": "x" * 70_000}
EVERY_KIND = [
    Message(AWKWARD_TEXT),
    Message(""),
    Message(bytes(range(256))),
    Message(b""),
    Message(MAP),
    Message({}),
    Message(AWKWARD_TEXT, kind="object"),
]


@pytest.fixture
def publisher(broker, jms):
    return jms.connect(tcp(broker.near))


@pytest.fixture
def listener(broker, jms):
    return jms.connect(tcp(broker.far))


@pytest.mark.parametrize(
    "options",
    [
        "",
        "wireFormat.tightEncodingEnabled=false",
        "wireFormat.cacheEnabled=false",
        "jms.useCompression=true",
        "jms.alwaysSyncSend=true",
        "jms.watchTopicAdvisories=false",
    ],
)
def test_every_kind_of_message_arrives(broker, jms, topic, options):
    subscriber = jms.connect(tcp(broker.far, options)).subscribe(topic)
    jms.connect(tcp(broker.near, options)).send(topic, *EVERY_KIND)
    assert subscriber.take(len(EVERY_KIND)) == EVERY_KIND


def test_a_compressed_message_reaches_a_client_that_does_not_compress(broker, jms, listener, topic):
    subscriber = listener.subscribe(topic)
    bodies = ["squeeze " * 20_000, bytes(200_000), MAP]
    jms.connect(tcp(broker.near, "jms.useCompression=true")).send(topic, *bodies)
    assert subscriber.bodies(3) == bodies


@pytest.mark.parametrize("url", ["ssl://127.0.0.1:{}", "failover:(ssl://127.0.0.1:{})"])
def test_tls_carries_messages(broker, jms, topic, url):
    near, far = (
        jms.connect(url.format(ports.openwire_tls), stores=broker.stores)
        for ports in (broker.near, broker.far)
    )
    subscriber = far.subscribe(topic)
    near.send(topic, *EVERY_KIND)
    assert subscriber.take(len(EVERY_KIND)) == EVERY_KIND


def test_properties_keep_their_types(publisher, listener, topic):
    subscriber = listener.subscribe(topic)
    publisher.send(topic, Message("typed", PROPERTIES))
    assert subscriber.receive().properties == PROPERTIES


@pytest.mark.parametrize("ttl_ms", [0, 3_600_000])
def test_headers_arrive_as_they_were_sent(publisher, listener, topic, ttl_ms):
    subscriber = listener.subscribe(topic)
    message = Message("x", correlation_id="order-17", reply_to="topic://replies", type="reading")
    [sent] = publisher.send(topic, message, ttl_ms=ttl_ms)
    received = subscriber.receive()
    assert received == message
    assert (received.destination, received.timestamp) == (f"topic://{topic}", sent.timestamp)
    assert received.expiration == (ttl_ms and sent.timestamp + ttl_ms)
    assert not received.redelivered


def test_a_message_keeps_its_id(publisher, listener, topic):
    """Replies are commonly matched by it."""
    subscriber = listener.subscribe(topic)
    sent = publisher.send(topic, *numbers(3))
    assert [message.id for message in subscriber.take(3)] == [message.id for message in sent]


def test_every_priority_is_kept(publisher, listener, topic):
    subscriber = listener.subscribe(topic)
    publisher.send(topic, *(Message(str(level), priority=level) for level in range(10)))
    received = {message.body: message.priority for message in subscriber.take(10)}
    assert received == {str(level): level for level in range(10)}


def test_a_message_that_expires_while_it_waits_is_not_delivered(broker, jms, publisher, topic):
    options = "jms.prefetchPolicy.all=1&jms.consumerExpiryCheckEnabled=false"
    listener = jms.connect(tcp(broker.far, options))
    subscriber, witness = listener.subscribe(topic), listener.subscribe(topic, "last")
    publisher.send(topic, "fills the prefetch")
    publisher.send(topic, "stale", ttl_ms=20)
    publisher.send(topic, Message("fresh", {"last": True}))
    assert witness.bodies(1) == ["fresh"]
    assert witness.poll(timeout_s=0.05) == []  # Outlasts the 20 ms.
    assert subscriber.bodies(2) == ["fills the prefetch", "fresh"]


@pytest.mark.parametrize("kind", ["text", "bytes"])
def test_a_large_body_arrives_whole(publisher, listener, topic, kind):
    data = random.Random(1).randbytes(MIB)
    body = data if kind == "bytes" else "🌍\0" + data[: MIB // 2].hex()
    subscriber = listener.subscribe(topic)
    publisher.send(topic, body)
    is_whole = subscriber.receive().body == body
    assert is_whole  # A diff of the two would take minutes.


@pytest.mark.parametrize(
    "selector, expected",
    [
        ("colour = 'red' AND size BETWEEN 5 AND 9", ["0"]),
        ("colour IN ('blue', 'grün')", ["1", "2"]),
        ("size * 2 > 19.5", ["1"]),
        ("urgent", ["1"]),
        ("colour IS NULL", ["3"]),
        ("JMSPriority > 5 OR JMSType = 'alarm' OR JMSCorrelationID = 'c3'", ["1", "2", "3"]),
    ],
)
def test_a_selector_picks_messages(publisher, listener, topic, selector, expected):
    subscriber = listener.subscribe(topic, f"last = TRUE OR ({selector})")
    publisher.send(
        topic,
        Message("0", {"colour": "red", "size": {"short": 9}, "urgent": False}),
        Message("1", {"colour": "blue", "size": {"double": 10.0}, "urgent": True}, priority=6),
        Message("2", {"colour": "grün"}, type="alarm"),
        Message("3", correlation_id="c3"),
        Message("end", {"last": True}),
    )
    assert subscriber.bodies(len(expected) + 1) == [*expected, "end"]


def test_a_bad_selector_is_refused_and_the_connection_lives(publisher, listener, topic):
    with pytest.raises(JmsError, match="InvalidSelectorException"):
        listener.subscribe(topic, "colour = = 'red'")
    subscriber = listener.subscribe(topic)
    publisher.send(topic, "still here")
    assert subscriber.bodies(1) == ["still here"]


def test_one_anonymous_producer_serves_several_topics(publisher, listener, topic):
    subscribers = {name: listener.subscribe(name) for name in (topic, "global.event")}
    for name in subscribers:
        publisher.send(name, name, anonymous=True)
    for name, subscriber in subscribers.items():
        message = subscriber.receive()
        assert (message.body, message.destination) == (name, f"topic://{name}")


@pytest.mark.parametrize("options", ["jms.alwaysSyncSend=true", "jms.producerWindowSize=8192"])
def test_a_sender_that_waits_for_the_broker_gets_through(broker, jms, listener, topic, options):
    subscriber = listener.subscribe(topic)
    bodies = [text.ljust(2000) for text in numbers(100)] + ["over the window " * 2000, "end"]
    jms.connect(tcp(broker.near, options)).send(topic, *bodies)
    assert subscriber.bodies(len(bodies)) == bodies


def test_the_default_delivery_mode_is_accepted(publisher, listener, topic):
    subscriber = listener.subscribe(topic)
    publisher.send(topic, *numbers(3), persistent=True)
    assert subscriber.bodies(3) == numbers(3)


@pytest.mark.parametrize("prefetch", [0, 1, 10])
@pytest.mark.parametrize("ack", ["auto", "client", "dups_ok"])
def test_a_small_prefetch_keeps_flowing(broker, jms, publisher, topic, prefetch, ack):
    listener = jms.connect(tcp(broker.far, f"jms.prefetchPolicy.all={prefetch}"))
    subscriber = listener.subscribe(topic, ack=ack)
    publisher.send(topic, *numbers(30))
    for first in 0, 15:
        assert subscriber.bodies(15) == numbers(first, first + 15)
        subscriber.acknowledge()


def test_a_pull_from_an_empty_topic_times_out(broker, jms, publisher, topic):
    subscriber = jms.connect(tcp(broker.far, "jms.prefetchPolicy.all=0")).subscribe(topic)
    assert subscriber.poll(timeout_s=0.05) == []  # It is the broker that times this.
    # ActiveMQ's timer clears the credit after it answers. A synchronous send waits for that.
    publisher.send(topic, "later", persistent=True)
    assert subscriber.bodies(1) == ["later"]


def test_a_stream_keeps_its_order(publisher, listener, topic):
    subscriber = listener.subscribe(topic)
    publisher.send(topic, *numbers(2000))
    assert subscriber.bodies(2000) == numbers(2000)


def test_recover_repeats_what_the_client_has_not_acknowledged(publisher, listener, topic):
    subscriber = listener.subscribe(topic, ack="client")
    publisher.send(topic, *numbers(4))
    assert subscriber.bodies(2) == ["0", "1"]
    subscriber.acknowledge()
    assert subscriber.bodies(2) == ["2", "3"]
    subscriber.recover()
    again = [(message.body, message.redelivered) for message in subscriber.take(2)]
    assert again == [("2", True), ("3", True)]
    subscriber.acknowledge()
    publisher.send(topic, "4")
    assert subscriber.bodies(1) == ["4"]


def test_no_local_leaves_out_the_connections_own_messages(broker, jms, publisher, listener, topic):
    others, everything = listener.subscribe(topic, no_local=True), listener.subscribe(topic)
    listener.send(topic, "own")
    assert everything.bodies(1) == ["own"]
    for client, body in (jms.connect(tcp(broker.far)), "neighbour's"), (publisher, "remote"):
        client.send(topic, body)
        assert others.bodies(1) == everything.bodies(1) == [body]


def test_closing_one_consumer_leaves_the_other(publisher, listener, topic):
    closed, kept = listener.subscribe(topic), listener.subscribe(topic)
    publisher.send(topic, "unread")
    closed.close()
    publisher.send(topic, "after")
    assert kept.bodies(2) == ["unread", "after"]
    assert listener.exceptions() == []


def test_what_precedes_a_close_is_delivered(publisher, listener, topic):
    subscriber = listener.subscribe(topic)
    publisher.send(topic, *numbers(200))
    publisher.close()
    assert subscriber.bodies(200) == numbers(200)


def test_keep_alives_hold_an_idle_connection(broker, jms, publisher, topic):
    period = "wireFormat.maxInactivityDuration"
    options = f"{period}=1000&{period}InitalDelay=1000"  # ActiveMQ's spelling.
    listener = jms.connect(tcp(broker.far, options))
    subscriber = listener.subscribe(topic)
    assert subscriber.poll(timeout_s=2.3) == []  # Silence is noticed within two periods.
    publisher.send(topic, "awake")
    assert subscriber.bodies(1) == ["awake"]
    assert listener.exceptions() == []


def test_a_broken_connection_is_reported(broker, jms):
    with Proxy(broker.far.openwire) as proxy:
        client = jms.connect(f"tcp://{proxy.address}")
        proxy.cut()
        wait_for(client.exceptions, "the ExceptionListener")


def interrupt(proxy, client):
    seen = len(client.transport_events())
    proxy.cut()
    wait_for(lambda: "interrupted" in client.transport_events()[seen:], "the interruption")
    proxy.restore()
    wait_for(lambda: client.transport_events()[-1] == "resumed", "the reconnection")


def failover(proxy):
    return f"failover:(tcp://{proxy.address})?maxReconnectDelay=50"


def test_failover_restores_a_subscription(broker, jms, publisher, topic):
    with Proxy(broker.far.openwire) as proxy:
        listener = jms.connect(failover(proxy))
        subscriber = listener.subscribe(topic, "wanted")
        publisher.send(topic, Message("before", {"wanted": True}))
        assert subscriber.bodies(1) == ["before"]
        interrupt(proxy, listener)

        # The client does not wait for the subscription that it replays to take effect.
        probe = Message("probe", {"wanted": True})
        wait_for(lambda: publisher.send(topic, probe) and subscriber.poll(), "the subscription")
        wanted = [Message(text, {"wanted": True}) for text in numbers(50)]
        publisher.send(topic, "unwanted", *wanted)
        while (first := subscriber.receive()) == probe:
            pass
        assert [first, *subscriber.take(49)] == wanted
        listener.close()


def test_failover_restores_a_producer(broker, jms, listener, topic):
    subscriber = listener.subscribe(topic)
    with Proxy(broker.near.openwire) as proxy:
        publisher = jms.connect(failover(proxy))
        publisher.send(topic, *numbers(20))
        assert subscriber.bodies(20) == numbers(20)
        interrupt(proxy, publisher)
        publisher.send(topic, *numbers(20, 40))
        assert subscriber.bodies(20) == numbers(20, 40)
        publisher.close()
