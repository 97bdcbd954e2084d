"""Gateways beside a network of two ActiveMQ brokers."""

import socket

import pytest

from brokers import numbers
from edges import edge_gateway
from jms import Message
from raw_stomp import stomp_at
from test_activemq_bridge import client_of, wait_until_bridged
from testbed import PATIENCE_S, ActiveMQ, add_tunnel, wait_for, wait_until_linked


def test_a_network_of_brokers_rides_two_tunnels(world, bridge, jms, cleanup):
    """As Cresco's would: one for its discovery, and one for a duplex nio+ssl connector."""
    west, east, link = bridge(tunnel_allow="127.0.0.1:*", redial_max_ms=100)
    discovery = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
    discovery.settimeout(PATIENCE_S)
    port = add_tunnel(west, east, discovery.getsockname()[1], "discovery")
    with socket.create_connection(("127.0.0.1", port)) as seeker, discovery.accept()[0] as found:
        seeker.sendall(b"who is there")
        assert found.recv(12, socket.MSG_WAITALL) == b"who is there"

    parent = ActiveMQ(world, "parent", tls=True, scheme="nio+ssl").start()
    port = add_tunnel(west, east, parent.ssl_port, "broker")
    child = ActiveMQ(world, "child", peer=parent, peer_port=port, scheme="nio+ssl").start()
    clients = {name: client_of(jms, broker) for name, broker in [("p", parent), ("c", child)]}
    inboxes = {name: client.subscribe(f"queue://{name}") for name, client in clients.items()}
    for _ in range(2):
        for sender, receiver in "pc", "cp":
            sent = clients[sender].send(f"queue://{receiver}", *numbers(50), bytes(300_000))
            assert inboxes[receiver].take(len(sent)) == sent
        link.reset()  # The tunnel's connection outlasts the link.
    assert child.process.log().count("has been established") == 1


@pytest.fixture
def twice_bridged(world):
    """West's bridge is the older."""
    one = ActiveMQ(world, "one", tls=True).start()
    two = ActiveMQ(world, "two", peer=one).start()

    def start(region, broker, **more):
        url = f"tcp://127.0.0.1:{broker.openwire_port}"
        return edge_gateway(world, region, activemq_url=url, activemq_topics="news", **more)

    west = start("west", one)
    wait_until_bridged(west)
    east = start("east", two, regional_peers=west.address)
    wait_until_linked(east, west)
    wait_for(lambda: east.status()["activemq"]["topics_on_standby"], "east's standby")
    return one, two, west, east


def test_two_bridges_into_one_network_carry_a_message_once(twice_bridged, jms):
    one, two, west, east = twice_bridged
    near, far = client_of(jms, one), client_of(jms, two)
    consumer, reader, publisher = near.subscribe("news"), stomp_at(east), stomp_at(east)
    reader.subscribe("news")
    # An echo of one round would come before the messages of the next.
    for source in "one", "two", "mesh", "one", "mesh", "two":
        texts = [f"{source} {number}" for number in range(1200 if source == "mesh" else 20)]
        if source == "mesh":
            for text in texts:
                publisher.send("news", text.encode())
        else:
            (near if source == "one" else far).send("news", *texts)
        assert consumer.bodies(len(texts)) == texts
        assert [reader.read().body.decode() for _ in texts] == texts
    assert east.metric("frames_dropped_total", reason="refused") == 0

    survivor = far.subscribe("news", "late")
    west.kill()
    east.publish(b"meanwhile\n", "news", "--property", "late:bool=true", "--stored")
    assert survivor.bodies(1) == ["meanwhile"]
    assert east.status()["activemq"]["topics_on_standby"] == 0
    far.send("news", Message("taken over"))
    assert [reader.read().body for _ in range(2)] == [b"meanwhile", b"taken over"]
