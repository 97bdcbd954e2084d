"""Two ActiveMQ brokers, each bridged to its own gateway."""

import pytest

from edges import edge_gateway
from jms import Message
from raw_stomp import stomp_at
from testbed import ActiveMQ, Proxy, World, wait_for, wait_until_linked

TOPICS = "global.event.0,global.event.3,news,it's"


def wait_until_bridged(gateway):
    wait_for(lambda: gateway.status()["activemq"]["up"], f"{gateway.node}'s bridge")


@pytest.fixture(scope="module")
def brokers():
    with World.open() as world:
        made = [ActiveMQ(world, name, tls=True) for name in ("one", "two")]
        for broker in made:
            broker.launch()
        for broker in made:
            broker.wait_until_ready()
        yield made


def client_of(jms, broker, options=""):
    return jms.connect(f"tcp://127.0.0.1:{broker.openwire_port}{options}")


@pytest.fixture
def fabric(world, brokers):
    """West reaches its broker over TLS, with a certificate that the broker demands."""
    one, two = brokers
    pki = {"tls_ca": one.world.dir / "pki/ca.pem"}
    east = edge_gateway(
        world,
        "east",
        activemq_url=f"tcp://127.0.0.1:{two.openwire_port}",
        activemq_topics=TOPICS,
        **one.world.credentials("east", "gw", "--gateway"),
    )
    west = edge_gateway(
        world,
        "west",
        activemq_url=f"ssl://127.0.0.1:{one.ssl_port}",
        activemq_topics=TOPICS,
        activemq_ca=pki["tls_ca"],
        regional_peers=east.address,
        **one.world.credentials("west", "gw", "--gateway"),
    )
    wait_until_linked(west, east)
    wait_until_bridged(west)
    wait_until_bridged(east)
    return west, east


@pytest.mark.parametrize("name", ["news", "it's", "global.event.3"])
def test_everyone_gets_each_frame_once(brokers, fabric, jms, name):
    one, two = (client_of(jms, broker) for broker in brokers)
    consumers = [one.subscribe(name), two.subscribe(name)]
    readers = [stomp_at(gateway) for gateway in fabric]
    for reader in readers:
        reader.subscribe(name)
    publisher = stomp_at(fabric[0])
    count = 1200 if name == "news" else 5  # Past the bridge's window.

    def check(texts):
        assert all(consumer.bodies(len(texts)) == texts for consumer in consumers)
        assert all([reader.read().body.decode() for _ in texts] == texts for reader in readers)

    # An echo of one round would come before the frames of the next, or of the last.
    for source, send in [
        ("one", one.send), ("two", two.send),
        ("mesh", lambda topic, *texts: [publisher.send(topic, text.encode()) for text in texts]),
        ("one again", one.send), ("two again", two.send),
    ]:  # fmt: skip
        texts = [f"{source} {number}" for number in range(count)]
        send(name, *texts)
        check(texts)


def test_messages_cross_whole(brokers, fabric, jms):
    consumer = client_of(jms, brokers[1]).subscribe("news", "n = 7")
    properties = {"n": {"byte": 7}, "ratio": {"double": 0.5}, "ok": True}
    bodies = ["🚚 text", bytes(range(256)) * 2000, {"key": {"long": 1}}, None]
    messages = [
        Message(body, properties, "", 8, "c-1", "queue://replies", "kind") for body in bodies
    ]
    publisher = client_of(jms, brokers[0], "?jms.useCompression=true")
    sent = publisher.send("news", *messages, ttl_ms=600_000)
    for expected, received in zip(sent, consumer.take(len(sent))):
        assert received.properties.pop("trunkline_from_broker") == "west_gw news"
        assert received.properties.pop("trunkline_from_mesh") == "news"
        assert received == expected
        assert (received.id, received.expiration) == (expected.id, expected.expiration)


def test_a_message_passed_on_to_another_topic_crosses_again(brokers, fabric, jms):
    one, two = (client_of(jms, broker) for broker in brokers)
    inbox, answers = two.subscribe("news"), one.subscribe("it's")
    one.send("news", "there and back")
    two.send("it's", inbox.receive())
    assert answers.bodies(1) == ["there and back"]


def test_a_break_loses_nothing_for_the_broker_and_is_a_gap_for_the_mesh(world, brokers, jms):
    with Proxy(brokers[0].openwire_port) as proxy:
        gateway = edge_gateway(world, activemq_url=f"tcp://{proxy.address}", redial_max_ms=100)
        wait_until_bridged(gateway)
        consumer = client_of(jms, brokers[0]).subscribe("global.event")
        subscriber = gateway.subscribe()
        proxy.cut()
        gateway.process.wait_for_log("lost ActiveMQ")
        assert "ActiveMQ" in gateway.health()[1] and b", down" in gateway.cli("status").stdout
        gateway.publish(b"held")
        proxy.restore()
        wait_until_bridged(gateway)
        assert (gateway.metric("activemq_up"), gateway.metric("activemq_breaks_total")) == (1, 1)
        subscriber.wait_for_log("gap: .*origin_lost")
        assert consumer.bodies(1) == ["held"]
        gateway.publish(b"mended", "--telemetry")
        mended = consumer.receive()
        assert mended.body == "mended" and "trunkline_gap" not in mended.properties


def test_frames_wait_for_a_broker_that_has_never_answered_until_it_is_unset(world, brokers, jms):
    consumer = client_of(jms, brokers[0]).subscribe("global.event")
    with Proxy(brokers[0].openwire_port) as proxy:
        proxy.cut()
        gateway = edge_gateway(world, activemq_url=f"tcp://{proxy.address}", redial_max_ms=100)
        gateway.publish(b"early")
        gateway.kill()
        gateway.start()
        proxy.restore()
        assert consumer.bodies(1) == ["early"]
        gateway.stop()
    gateway.settings["activemq_url"] = None
    gateway.start()
    wait_for(lambda: not gateway.status()["store"]["held"], "its subscriptions to go")


def test_a_broker_that_is_not_trusted_is_not_bridged(world, brokers):
    own = world.credentials("east", "other")["tls_ca"]
    gateway = edge_gateway(
        world, activemq_url=f"ssl://127.0.0.1:{brokers[0].ssl_port}", activemq_ca=own
    )
    gateway.process.wait_for_log("cannot bridge to ActiveMQ.*foreign CA")
