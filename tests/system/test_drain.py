"""What SIGTERM does for the mesh, for each kind of client, and at its deadline."""

import itertools
import re
import signal
import socket
import threading

import pytest

import native
from edges import edge_gateway, edge_pair, jms_url, listeners
from raw_stomp import TEXT, RawStomp, connect, frame, stomp_at
from test_calls import SHARED
from test_tunnels import LOOPBACK, Target, assert_reset, read
from test_wsapi import raw_stream
from testbed import MIB, Load, add_tunnel, wait_for, wait_until_linked
from topologies import Tracer, report

# No drain reaches this, so one that waits for too much fails its test.
UNHURRIED = {"drain_timeout_ms": 600_000}


def ends_in_good_order(gateway):
    """Returns how many milliseconds the drain took."""
    assert gateway.process.wait() == 0
    log = gateway.process.log()
    assert "no longer" not in log and log.endswith(" stopped\n"), log
    return int(re.search(r"the drain took (\d+) ms", log)[1])


def back_up(publisher, destination):
    """Fills a subscription whose client does not read. The first frame fills its socket."""
    bodies = [b"%05d" % number * count for number, count in enumerate([MIB, 1, 1, MIB])]
    for body in bodies:
        publisher.publish(b"t", body, key=1)
        publisher.flush()
    wait_for(lambda: destination.status()["subscriptions"][0]["slowing"], "a full subscription")
    return bodies


def test_a_rolling_restart_of_the_relays_loses_nothing(world):
    relays = [world.gateway(name, **UNHURRIED) for name in ("north", "south")]
    peers = ",".join(relay.address for relay in relays)
    west, east = (
        world.gateway(name, regional_peers=peers, redial_max_ms=100) for name in ("west", "east")
    )

    def wait_for_mesh():
        for end, relay in itertools.product((west, east), relays):
            wait_until_linked(end, relay)

    wait_for_mesh()
    tracer = Tracer(west, east)
    loads = [Load(west, east, sizes=16384), Load(east, west, rate=500, topic="back")]
    for _ in range(4):
        loads[0].wait_for_progress(1000)
        active, other = sorted(relays, key=lambda relay: relay.node not in tracer.trail())
        active.drain()
        ends_in_good_order(active)
        assert tracer.trail() == ["west_gw", other.node, "east_gw"]
        active.start()
        wait_for_mesh()
    for load in loads:
        load.finish()
    report("longest pause in a rolling restart of the relays, ms", loads[0].longest_pause_ms)


def test_routes_leave_a_draining_relay_unless_it_is_the_only_way(world):
    hub = world.gateway("global", **UNHURRIED, **LOOPBACK)
    east, north = (world.gateway(name, regional_peers=hub.address) for name in ("east", "north"))
    west = world.gateway(
        "west", regional_peers=f"{hub.address},{east.address}", net_backup_links="east_gw"
    )
    wait_until_linked(west, east)
    for far in east, north:
        west.wait_for_path(hub, far)
        far.wait_for_path(hub, west)
    to_east, to_north, target = Tracer(west, east), Tracer(west, north), Target(world)
    ends = target.connect(add_tunnel(west, hub, target.port))  # The drain lasts as long as it.
    hub.drain()
    to_east.wait_for(east)
    to_north.wait_for(hub, north)
    for end in ends:
        end.close()
    ends_in_good_order(hub)


def test_an_idle_gateway_waits_for_nobody(bridge):
    west, east, proxy = bridge(**UNHURRIED)
    east.process.signal(signal.SIGSTOP)
    west.drain()
    report("drain of an idle gateway, ms", ends_in_good_order(west))


def test_a_draining_gateway_is_not_ready_and_refuses_new_clients(world):
    gateway = edge_gateway(world, **UNHURRIED, **LOOPBACK)
    target = Target(world)
    port = add_tunnel(gateway, gateway, target.port)
    client, server = target.connect(port)
    assert not gateway.status()["draining"]
    gateway.drain()
    assert gateway.health("/readyz") == (503, "draining\n") and gateway.health()[0] == 200
    assert gateway.status()["draining"] and gateway.metric("draining") == 1
    refused = gateway.cli("pub", input=b"late\n")
    assert refused.returncode == 1 and b"the gateway is stopping" in refused.stderr
    with connect(gateway.settings["stomp_port"]) as connection:
        assert RawStomp(connection).ask("CONNECT").body == b"the gateway is stopping"
    assert target.refuses(port)

    for sender, receiver in (client, server), (server, client):
        sender.sendall(b"to the end")
        sender.shutdown(socket.SHUT_WR)
        assert read(receiver) == b"to the end"
    ends_in_good_order(gateway)


def test_what_was_published_is_acknowledged_before_the_exit(bridge):
    west, east, proxy = bridge(unreachable_after_ms=60_000, link_timeout_ms=60_000, **UNHURRIED)
    with native.Client(east).subscribe(b"t") as subscriber, native.Client(west) as publisher:
        proxy.hold()
        for number in range(100):
            publisher.publish(b"t", b"%d" % number)
        west.drain()
        assert publisher.read_record()[0] == native.LEAVE
        publisher.socket.sendall(native.record(native.LEAVE, 1))
        proxy.restore()
        assert publisher.read_record() == (native.FAREWELL, 100, b"")
        assert publisher.read_record() == (native.ERROR, 0, b"the gateway is stopping")
        ends_in_good_order(west)
        assert subscriber.receive(100) == [b"%d" % number for number in range(100)]
    assert east.metric("gaps_total") == 0


@pytest.mark.parametrize("workers", [1, 3])
def test_what_has_arrived_is_handed_to_a_subscriber_that_is_behind(bridge, workers):
    west, east, _ = bridge(workers=workers, subscriber_buffer_bytes="1MiB", **UNHURRIED)
    with native.Client(east).subscribe(b"t") as subscriber, native.Client(west) as publisher:
        bodies = back_up(publisher, east)
        east.drain()
        received = []
        while (record := subscriber.read_record())[0] != native.FAREWELL:
            received += native.bodies_in(record[2])
        assert received == bodies
        ends_in_good_order(east)


def test_the_drain_of_a_destination_fails_no_flush(bridge):
    west, east, _ = bridge(**UNHURRIED)
    load = Load(west, west, east)
    load.wait_for_progress()
    east.drain()
    ends_in_good_order(east)
    load.sinks, load.checkers = [west], load.checkers[:1]
    load.finish()
    assert west.metric("frames_dropped_total", reason="destination_lost") == 0


@pytest.mark.parametrize("who_drains", ["caller", "agent"])
def test_a_call_on_a_data_connection_is_answered_before_its_client_is_dismissed(bridge, who_drains):
    west, east, _ = bridge(**SHARED, **UNHURRIED)
    draining = west if who_drains == "caller" else east
    with (
        native.Client(west) as caller,
        native.Client(east) as agent,
        native.Client(draining) as idle,
    ):
        assert agent.request(native.ATTACH, 1, b"app")[0] == native.DONE
        caller.socket.sendall(native.record(native.CALL, 7, native.call(b"east_app", b"work")))
        kind, number, _ = agent.read_record()
        assert kind == native.INCOMING
        draining.drain()
        assert [idle.read_record()[0] for _ in range(2)] == [native.LEAVE, native.FAREWELL]
        agent.socket.sendall(native.record(native.ANSWER, number, b"done"))
        assert caller.read_record() == (native.DONE, 7, b"done")
        assert (caller if draining is west else agent).read_record()[0] == native.LEAVE
        ends_in_good_order(draining)


def test_what_the_deadline_cuts_off_is_logged_and_told(world, bridge):
    west, east, proxy = bridge(drain_timeout_ms=500, **LOOPBACK)
    target = Target(world)
    ends = target.connect(add_tunnel(west, west, target.port))
    with (
        native.Client(east).subscribe(b"far") as far,
        native.Client(west).subscribe(b"near"),
        native.Client(west) as publisher,
    ):
        proxy.cut()
        publisher.publish(b"near", bytes(16 * MIB))
        publisher.publish(b"far", b"never acknowledged")
        west.stop()
        assert_reset(*ends)
        log = west.process.log()
        assert re.search("no longer for clients to leave: .*tunnelled connections to end: 2", log)
        assert "no longer for frames to be acknowledged by east_gw" in log
        proxy.restore()
        west.start()
        assert far.read_record()[0] == native.GAP


def test_a_second_signal_exits_at_once(world):
    gateway = world.gateway("east", **UNHURRIED, **LOOPBACK)
    target = Target(world)
    ends = target.connect(add_tunnel(gateway, gateway, target.port))
    gateway.drain()
    gateway.stop()
    assert "without waiting for tunnelled connections to end: 2" in gateway.process.log()
    assert_reset(*ends)


def test_stomp_clients_get_their_receipts_and_frames_and_then_an_error(bridge, world):
    west, east, proxy = bridge(west=listeners(world), link_timeout_ms=60_000, **UNHURRIED)
    publisher, subscriber = stomp_at(west), stomp_at(west)
    with publisher.connection, subscriber.connection, native.Client(east).subscribe(b"t") as far:
        subscriber.subscribe("t", {"ack": "client", "activemq.prefetchSize": 2})
        proxy.hold()
        headers = {"destination": "/topic/t", "persistent": "true"}
        for number in range(20):
            publisher.write(frame("SEND", {**headers, "receipt": number}, b"%d" % number))
        west.drain()
        proxy.restore()
        assert [publisher.read().headers["receipt-id"] for _ in range(20)] == [*map(str, range(20))]
        assert publisher.read_to_farewell() == "the gateway is stopping"
        publisher.connection.close()
        for number in range(20):
            message = subscriber.read()
            assert message.body == b"%d" % number
            subscriber.write(frame("ACK", {"id": message.headers["ack"]}))
        assert subscriber.read_to_farewell() == "the gateway is stopping"
        assert len(far.receive(20)) == 20
    ends_in_good_order(west)


def test_a_websocket_is_closed_with_going_away(world):
    gateway = edge_gateway(world, **UNHURRIED)
    websocket = raw_stream(gateway, "s")
    with websocket.socket, websocket.file:
        websocket.send(TEXT, b"its own")
        assert b"its own" in websocket.receive()[1]
        gateway.drain()
        assert websocket.read_to_close() == (1001, "the gateway is stopping")
    ends_in_good_order(gateway)


def test_a_jms_publisher_fails_over_without_loss_or_repeats(world, jms):
    west, east = edge_pair(world, **UNHURRIED)
    client = jms.connect(f"failover:({jms_url(west)},{jms_url(east)})?randomize=false")
    bodies = [str(number) for number in range(2000)]
    subscriber = east.subscribe("t", "--count", len(bodies))
    sender = threading.Thread(target=lambda: client.send("t", *bodies, persistent=True))
    sender.start()
    west.wait_for_metric("frames_total", stage="published")
    west.drain()
    sender.join()
    ends_in_good_order(west)
    assert subscriber.output().decode().split() == bodies
    wait_for(lambda: client.transport_events()[-2:] == ["interrupted", "resumed"], "the failover")
    assert client.exceptions() == []
