"""Durable subscriptions and persistent sends, on every protocol."""

import pytest

import native
from edges import edge_gateway, jms_url, listeners
from jms import JmsError, Message
from raw_stomp import frame, stomp_at
from storing import (
    QUICK,
    events_in,
    frames_held,
    holdings,
    lines,
    make_durable,
    read_durable,
    wait_for_warning,
)
from testbed import BUILD, Proxy, run, wait_for

PERSISTENT = {"persistent": "true"}


def test_a_consumer_that_is_away_misses_nothing_and_gets_nothing_twice(bridge):
    west, east, _ = bridge()
    make_durable(east, "t", "d")
    west.publish(lines(0, 200), "t")
    assert frames_held(east) == {"d": 200}
    assert read_durable(east, "t", "d", 60) == lines(0, 60)
    east.stop()
    events = events_in(read_durable(east.start(), "t", "d", 140, "--json"))
    assert [int(event["text"]) for event in events] == list(range(60, 200))
    assert not any("redelivered" in event for event in events)
    assert frames_held(east) == {"d": 0}


def test_each_has_its_own_selector_and_a_frame_is_stored_once(world):
    gateway = world.gateway("east")
    for name in "abc":
        make_durable(gateway, "t", name)
    make_durable(gateway, "t", "red", "--selector", "colour = 'red'")
    gateway.kill()
    gateway.start().publish(bytes(1_000_000), "t", "--whole")
    gateway.publish(b"a rose\n", "t", "--property", "colour=red")
    assert frames_held(gateway) == {"a": 2, "b": 2, "c": 2, "red": 1}
    assert gateway.metric("store_used_bytes") < 1_010_000
    assert read_durable(gateway, "t", "red", 1, "--selector", "colour = 'red'") == b"a rose\n"


def test_a_crash_of_its_own_gateway_is_a_gap_only_if_its_topic_was_published_there(world):
    gateway = world.gateway("east")
    make_durable(gateway, "t", "d")
    make_durable(gateway, "other", "bystander")
    gateway.publish(b"before\n", "t")
    topics = gateway.socket.parent / "publishing"
    wait_for(lambda: topics.exists() and topics.read_text(), "the topic to be noted")
    gateway.kill()
    gateway.start().publish(b"after\n", "t")
    gateway.publish(b"first\n", "other")
    reader = gateway.subscribe("t", "--durable", "d", "--json", "--count", 2)
    reader.wait()
    events = events_in(reader.out_path.read_bytes())
    assert [each.get("text") or each["cause"] for each in events] == [
        "before",
        "origin_lost",
        "after",
    ]
    assert read_durable(gateway, "other", "bystander", 1) == b"first\n"


def test_other_terms_are_refused_a_new_reader_takes_over_and_remove_ends_it(world):
    gateway = world.gateway("east")
    first = gateway.subscribe("t", "--durable", "d")
    assert b"remove it first" in gateway.cli("sub", "other", "--durable", "d").stderr
    second = gateway.subscribe("t", "--durable", "d")
    assert first.wait() == 1 and "taken over" in first.log()
    assert gateway.cli("store", "remove", "d").returncode == 0
    assert second.wait() == 1 and "removed" in second.log()
    assert b"no durable subscription" in gateway.cli("store", "remove", "d").stderr
    gateway.kill()
    assert not holdings(gateway.start())


def test_a_reader_gets_telemetry_live_and_it_is_never_stored(bridge):
    west, east, _ = bridge()
    make_durable(east, "t", "d")
    west.publish(b"missed\n", "t", "--telemetry")
    reader = east.subscribe("t", "--durable", "d", "--count", 4)
    for number, flags in enumerate([[], ["--telemetry"], [], ["--telemetry"]], 1):
        west.publish(b"%d\n" % number, "t", *flags)
        wait_for(lambda: reader.out_path.read_bytes() == lines(1, number + 1), "the frame")
    assert reader.wait() == 0 and frames_held(east) == {"d": 0}


def test_a_full_share_slows_only_its_own_publishers(bridge):
    west, east, _ = bridge(store_bytes="128MiB", flow_window_bytes="1MiB")
    make_durable(east, "t", "it's")
    chunks = [b"%05d" % i * 20_000 for i in range(1500)]
    publishing = native.publish_in_background(native.Client(west), b"t", chunks)
    wait_for_warning(east, "trunkline store remove 'it'\\''s'")
    make_durable(east, "other", "e")
    west.publish(b"unhindered\n", "other")
    assert publishing.is_alive() and east.health()[0] == 200
    assert read_durable(east, "t", "it's", len(chunks)) == b"".join(chunks)
    publishing.join()


def test_a_tenant_sees_and_ends_only_its_own(world):
    gateway = world.gateway("east", client_port=world.free_port())
    files = world.credentials("east", "visitor", "--tenant", "acme")
    flags = [f"--{key.replace('_', '-')}={path}" for key, path in files.items()]

    def visit(*arguments):
        address = f"localhost:{gateway.settings['client_port']}"
        return run(BUILD / "trunkline", "--connect", address, *flags, *arguments)

    make_durable(gateway, "t", "ours")
    assert visit("sub", "t", "--durable", "theirs", "--timeout-ms", 1).returncode == 0
    listed = visit("store", "list").stdout + visit("status").stdout
    assert b"theirs" in listed and b"ours" not in listed
    assert visit("store", "remove", "ours").returncode == 1
    assert visit("store", "remove", "ours", "--tenant", "default").returncode == 1
    assert b"own tenant" in visit("forget", "west_gw").stderr
    assert list(holdings(gateway)) == ["ours"]


def durable_stomp(gateway, ack, **headers):
    client = stomp_at(gateway, headers={"client-id": "app"})
    client.subscribe("t", {"activemq.subscriptionName": "d", "ack": ack, **headers})
    return client


def test_stomp_gets_again_only_what_it_did_not_acknowledge(world):
    gateway = edge_gateway(world)
    reader = durable_stomp(gateway, "client-individual", selector="n < 5")
    publisher = stomp_at(gateway)
    for number in range(6):
        publisher.send("t", b"%d" % number, {"n": number, **PERSISTENT})
    messages = [reader.read() for _ in range(5)]
    assert not any("redelivered" in message.headers for message in messages)
    for number in 3, 0:
        reader.must("ACK", {"id": messages[number].headers["ack"]})
    assert b"in use" in stomp_at(gateway, headers={"client-id": "app"}).ask(
        "SUBSCRIBE", {"id": 1, "destination": "/topic/t", "activemq.subscriptionName": "d"}
    ).body
    wait_for(lambda: frames_held(gateway) == {"app:d": 3}, "the settlements")
    gateway.kill()

    reader = durable_stomp(gateway.start(), "client", selector="n < 5")
    messages = [reader.read() for _ in range(3)]
    assert [(each.body, each.headers["redelivered"]) for each in messages] == [
        (body, "true") for body in (b"1", b"2", b"4")
    ]
    reader.must("ACK", {"id": messages[1].headers["ack"]})
    wait_for(lambda: frames_held(gateway) == {"app:d": 2}, "one frame and the crash's gap")
    reader.must("UNSUBSCRIBE", {"id": "t", "activemq.subscriptionName": "d"})
    assert not holdings(gateway)


def test_persistent_sends_succeed_through_an_outage_and_a_repeat_arrives_once(world, bridge, jms):
    west, east, proxy = bridge(west=listeners(world), **QUICK)
    plain = east.subscribe("t", "--count", 4)
    make_durable(east, "t", "d")
    proxy.cut()
    for _ in range(2):
        stomp_at(west).send("t", b"once", {"message-id": "m-1", **PERSISTENT})
    jms.connect(jms_url(west)).send("t", "from JMS", persistent=True)
    stomp_at(west).send("t", b"once", {"message-id": "m-2", **PERSISTENT})
    west.kill()
    stomp_at(west.start()).send("t", b"once", {"message-id": "m-2", **PERSISTENT})
    stomp_at(west).send("t", b"last", PERSISTENT)
    proxy.restore()
    for reader in plain, east.subscribe("t", "--durable", "d", "--count", 4):
        reader.wait()
        assert reader.out_path.read_bytes() == b"once\nfrom JMS\nonce\nlast\n"


def test_stomp_settles_as_it_sends_if_nothing_is_acknowledged(world):
    gateway = edge_gateway(world)
    reader = durable_stomp(gateway, "auto")
    reader.write(frame("SEND", {"destination": "/topic/t"}, b"own"))
    assert reader.read().body == b"own"
    wait_for(lambda: frames_held(gateway) == {"app:d": 0}, "the settlement")


def test_a_jms_durable_subscriber_gets_what_it_missed_and_did_not_acknowledge(broker, jms, topic):
    url = f"tcp://127.0.0.1:{broker.far.openwire}"
    publisher = jms.connect(url)

    def subscribe(ack):
        client = jms.connect(url, client_id=topic)
        return client, client.subscribe(topic, "n <> 1", ack=ack, durable="d")

    subscribe("auto")[0].close()
    messages = [Message(str(n), {"n": {"integer": n}}) for n in range(5)]
    publisher.send(topic, *messages, persistent=True)
    client, subscriber = subscribe("client")
    assert subscriber.bodies(1) == ["0"]
    subscriber.acknowledge()
    assert subscriber.bodies(1) == ["2"]
    with pytest.raises(JmsError, match="InvalidClientIDException"):
        jms.connect(url, client_id=topic)
    with pytest.raises(JmsError, match="in use"):
        client.unsubscribe("d")
    subscriber.close()
    client.close()

    client, subscriber = subscribe("auto")
    assert [(each.body, each.redelivered) for each in subscriber.take(3)] == [
        ("2", True),
        ("3", False),
        ("4", False),
    ]
    subscriber.close()
    client.unsubscribe("d")
    with pytest.raises(JmsError, match="InvalidDestinationException"):
        client.unsubscribe("d")


def test_a_jms_client_that_fails_over_gets_its_id_and_its_subscription_back(world, jms):
    gateway = edge_gateway(world)
    with Proxy(gateway.settings["openwire_port"]) as proxy:
        options = "wireFormat.maxInactivityDuration=0"
        client = jms.connect(f"failover:(tcp://{proxy.address}?{options})", client_id="app")
        subscriber = client.subscribe("t", durable="d")
        proxy.cut()
        gateway.publish(b"while it was away\n", "t")
        proxy.restore()
        assert subscriber.bodies(1) == ["while it was away"]
        assert client.exceptions() == []
        client.close()
