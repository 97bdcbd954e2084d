"""A slow subscriber, a heavy tenant or a crash affects only those whom it concerns.

There is one shard, so that luck in hashing cannot keep anyone apart. The simulator checks delays,
and tests/unit/client checks the library's slow readers.
"""

import concurrent.futures
import contextlib
import itertools
import json
import resource
import selectors
import socket
import threading
import time

import pytest

import native
import raw_stomp
from edges import jms_url, listeners
from raw_stomp import stomp_at
from sanitizers import IS_SANITIZED
from test_queries import add as add_query
from test_queries import feed, reader, results
from test_tunnels import LOOPBACK, Target, read
from testbed import BUILD, MIB, PATIENCE_S, Load, add_tunnel, wait_for, wait_until_linked
from testbed.usage import memory_mib

NEVER_MS = 3_600_000
BLOCK = bytes(64 * 1024)


@pytest.fixture(params=[1, 2], ids=["1 worker", "2 workers"])
def start(world, request):
    """Starts a gateway, linked to a peer if one is given."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)

    def make(region, peer=None, via=None, **settings):
        settings = {
            "workers": request.param,
            "dataplane_shards": 1,
            "subscriber_stall_ms": NEVER_MS,
            "broker_superuser_tenants": "default",
            "regional_peers": (via or peer).address if peer else None,
            **listeners(world),
            **settings,
        }
        gateway = world.gateway(region, **settings)
        if peer:
            wait_until_linked(gateway, peer)
        return gateway

    return make


def connect(gateway):
    return gateway.world.cleanup.enter_context(native.Client(gateway))


def in_background(work):
    """It ends quietly when its connection does."""

    def run():
        with contextlib.suppress(OSError):
            work()

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    return thread


def flood(gateway, topic, body=BLOCK):
    publisher = connect(gateway)
    publisher.socket.settimeout(None)
    gateway.world.cleanup.callback(publisher.socket.shutdown, socket.SHUT_RDWR)
    record = native.record(native.PUBLISH, body=native.frame(topic, body))
    in_background(lambda: any(map(publisher.socket.sendall, itertools.repeat(record))))


def passes(source, destination, count=400, topic=b"bystander"):
    """More than any buffer on the way holds, unless the count is lowered."""
    subscriber = connect(destination).subscribe(topic)
    native.publish_in_background(native.Client(source), topic, [BLOCK] * count)
    return subscriber.receive(count) == [BLOCK] * count


@pytest.mark.parametrize("is_remote", [False, True], ids=["local", "remote"])
@pytest.mark.parametrize("bytes_per_s", [0, 150_000], ids=["stalled", "slow"])
def test_a_subscriber_that_is_behind_holds_only_its_own_publisher(start, bytes_per_s, is_remote):
    east = start("east", subscriber_buffer_bytes="1MiB")
    source = start("west", east) if is_remote else east
    behind = connect(east).subscribe(b"a")

    def trickle():
        while behind.socket.recv(bytes_per_s // 100):
            time.sleep(0.01)

    if bytes_per_s:
        in_background(trickle)
    flood(source, b"a")
    east.wait_for_metric("subscription_holds_total")
    assert passes(source, east, 1600)
    assert east.metric("clients_evicted_total") == east.metric("frames_dropped_total") == 0


def test_a_stomp_publisher_is_held_alone_too(start):
    east = start("east", subscriber_buffer_bytes="1MiB")
    connect(east).subscribe(b"a")
    held = stomp_at(east)
    send = raw_stomp.frame("SEND", {"destination": "/topic/a", "content-length": len(BLOCK)}, BLOCK)
    in_background(lambda: any(map(held.write, itertools.repeat(send))))
    east.wait_for_metric("subscription_holds_total")
    subscriber, publisher = stomp_at(east), stomp_at(east)
    subscriber.subscribe("b")
    for number in range(100):
        publisher.send("b", b"%d" % number)
        assert subscriber.read().body == b"%d" % number
    held.connection.shutdown(socket.SHUT_RDWR)


def test_a_jms_consumer_that_acknowledges_at_half_its_prefetch_gets_everything(start, jms):
    east = start("east", subscriber_buffer_bytes="1MiB", subscriber_stall_ms=200)
    client = jms.connect(jms_url(east, "jms.prefetchPolicy.topicPrefetch=2000"))
    subscriber = client.subscribe("a", ack="dups_ok")
    bodies = [b"%1024d" % number for number in range(5000)]
    native.publish_in_background(native.Client(east), b"a", bodies)
    east.wait_for_metric("subscription_holds_total")
    received = []
    while len(received) < 300:  # No acknowledgement, for three times subscriber_stall_ms.
        received += subscriber.bodies(10)
        time.sleep(0.02)
    assert received + subscriber.bodies(len(bodies) - len(received)) == bodies
    assert east.metric("clients_evicted_total") == 0


@pytest.mark.parametrize("term", ["price > %d", "price + 0 > %d"], ids=["ranges", "arithmetic"])
def test_a_tenants_costly_selectors_stop_no_other(start, term):
    east = start("east")
    heavy = connect(east)
    for number in range(1, 1001):
        terms = (term % (1000 + number + k) for k in range(100))
        selector = " OR ".join(terms).encode()
        heavy.socket.sendall(
            native.record(native.SUBSCRIBE, number, native.terms(b"T.heavy.prices", selector))
        )
    assert {heavy.read_record()[0] for _ in range(1000)} == {native.DONE}
    last = connect(east).subscribe(b"T.heavy.prices", selector=b"price = 2")
    lines = east.world.dir / "lines"
    lines.write_bytes(b"x\n" * 20_000)
    with lines.open() as stdin:
        arguments = "--socket", east.socket, "pub", "T.heavy.prices", "--property", "price:int=2"
        east.world.spawn("pub", BUILD / "trunkline", *arguments, stdin=stdin)
    received = last.receive(1)
    assert passes(east, east, 100)
    if "+" in term:
        assert east.metric("frames_total", stage="delivered") < 20_000, "it did not overtake"
    else:
        assert len(received + last.receive(20_000 - len(received))) == 20_000
    assert east.metric("clients_evicted_total") == 0


def read_bytes_from_each(clients, count):
    with selectors.DefaultSelector() as selector:
        for client in clients:
            selector.register(client.socket, selectors.EVENT_READ, [count])
        block = bytearray(MIB)
        while selector.get_map():
            events = selector.select(PATIENCE_S)
            assert events, "the frames stopped"
            for key, _ in events:
                size = key.fileobj.recv_into(block)
                assert size, "the gateway closed a subscriber"
                key.data[0] -= size
                if key.data[0] <= 0:
                    selector.unregister(key.fileobj)


@pytest.mark.alone
def test_a_burst_to_a_thousand_subscribers_keeps_the_link_and_the_bound(start):
    east = start("east")
    west = start("west", east)
    subscribers = [connect(east).subscribe(b"wide") for _ in range(1000)]
    stream = Load(west, east, sizes=20_000, rate=1000, keys=1)
    stream.wait_for_progress()
    native.publish_in_background(native.Client(east), b"wide", [bytes(36_000)] * 100)
    read_bytes_from_each(subscribers, 3_600_000)
    stream.finish()
    assert west.metric("frames_dropped_total") == west.metric("route_changes_total") == 0
    assert IS_SANITIZED or memory_mib(east, "VmHWM") < 768


def test_only_the_subscribers_of_its_topic_hear_of_a_crash_and_none_is_cut_off(start, jms):
    east = start("east")
    west = start("west", east)
    told, *quiet = (connect(east).subscribe(t) for t in (b"used", b"other", b"T.acme.used"))
    stomp, asker = stomp_at(east), stomp_at(east)
    stomp.subscribe("used")
    asker.subscribe("used", {"trunkline_gap_errors": "true"})
    java = jms.connect(jms_url(east))
    consumer = java.subscribe("used")
    west.publish(b"first\n", "used")
    west.kill()
    west.start()

    assert told.receive(1) == [b"first"] and told.read_record()[0] == native.GAP
    assert asker.read().body == b"first" and b"origin_lost" in asker.read().body
    for topic in "used", "other", "T.acme.used":
        east.publish(b"second\n", topic)
    assert [client.receive(1) for client in quiet] == [[b"second"]] * 2
    gap = "origin_lost,0,west_gw"
    assert [stomp.read().headers.get("trunkline_gap") for _ in range(2)] == [None, gap]
    assert [message.properties.get("trunkline_gap") for message in consumer.take(2)] == [None, gap]
    assert java.exceptions() == []


def test_a_new_subscription_to_a_busy_remote_topic_gets_an_unbroken_run(start):
    east = start("east")
    west = start("west", east, via=east.world.proxy(east, rtt_ms=10))
    publisher, subscriber = connect(west), connect(east)
    is_over, idle = threading.Event(), east.metric("subscriptions")

    def publish():
        for number in itertools.takewhile(lambda _: not is_over.is_set(), itertools.count()):
            publisher.publish(b"busy", b"%d" % number)

    thread = in_background(publish)
    for round_ in range(1, 21):
        subscriber.socket.sendall(native.record(native.SUBSCRIBE, round_, native.terms(b"busy")))
        numbers, frames_at_confirmation = [], None
        while frames_at_confirmation is None or len(numbers) < frames_at_confirmation + 500:
            kind, number, body = subscriber.read_record()
            if number == round_ and kind == native.DONE:
                frames_at_confirmation = len(numbers)
            elif number == round_:
                assert kind == native.DELIVER
                numbers += map(int, native.bodies_in(body))
        assert numbers == list(range(numbers[0], numbers[-1] + 1))
        subscriber.socket.sendall(native.record(native.UNSUBSCRIBE, round_))
        wait_for(lambda: east.metric("subscriptions") == idle, "the subscription to end")
    is_over.set()
    thread.join()


def test_texts_that_trickle_in_hold_up_no_other(start):
    east = start("east")
    subscriber = connect(east).subscribe(b"texts")
    for _ in range(8):
        trickler = stomp_at(east)
        east.world.cleanup.callback(trickler.connection.close)
        trickler.write(b"SEND\ndestination:/topic/texts\n\n" + b"x" * 400_000)
    east.wait_for_metric("pool_used_bytes", 8 * 400_000, pool="published")
    for _ in range(2):  # One on each worker.
        stomp_at(east).send("texts", b"y" * 300_000)
        assert subscriber.receive(1) == [b"y" * 300_000]
    assert east.metric("clients_evicted_total") == 0


def test_tenants_that_have_left_are_released(start):
    east = start("east")
    before = east.metric("worker_tenants")
    for number in range(1030):
        with native.Client(east) as client:
            client.publish(b"T.tenant%d.t" % number, b"x")
            client.flush()
    assert passes(east, east, 1)
    wait_for(lambda: east.metric("worker_tenants") <= before + 4, "the tenants to be released")


@pytest.mark.parametrize("protocol", ["native", "stomp"])
def test_an_idle_client_costs_little_and_gets_no_ticks(start, protocol):
    east = start("east")
    count, body = 300, bytes(100_000)
    assert passes(east, east, 1)
    before = memory_mib(east, "RssAnon")
    if protocol == "native":
        clients = [connect(east).subscribe(b"t") for _ in range(count)]
    else:
        clients = [stomp_at(east) for _ in range(count)]
        for client in clients:
            east.world.cleanup.callback(client.connection.close)
            client.subscribe("t")
    connect(east).publish(b"t", body)
    for client in clients:
        assert (client.receive(1)[0] if protocol == "native" else client.read().body) == body
    wait_for(lambda: east.metric("connection_memory_bytes") < count * 48 * 1024, "them to rest")
    assert IS_SANITIZED or (memory_mib(east, "RssAnon") - before) * 1024 / count < 64

    ticks, sleeps = east.metric("worker_task_ticks_total"), east.metric("worker_sleeps_total")
    east.wait_for_metric("worker_sleeps_total", sleeps + 10)
    assert east.metric("worker_task_ticks_total") - ticks < count


def test_tunnels_that_fill_a_slow_link_hold_up_none_to_another_gateway(start):
    settings = {**LOOPBACK, "tunnel_connections_max": 2000, "net_autotune": False}
    ship, east = start("ship", **settings), start("east", **settings)
    world, slow = ship.world, ship.world.proxy(ship)
    west = start("west", ship, regional_peers=f"{slow.address},{east.address}", **settings)
    wait_until_linked(west, east)
    far, near = Target(world), Target(world)
    far_port = add_tunnel(west, ship, far.port, "far")
    near_port = add_tunnel(west, east, near.port, "near")
    senders = [far.connect(far_port)[0] for _ in range(600)]
    slow.bytes_per_s = 100_000
    for sender in senders:
        sender.sendall(BLOCK)
    client, server = near.connect(near_port)
    in_background(lambda: client.sendall(BLOCK * 100))
    assert read(server, 100 * len(BLOCK)) == BLOCK * 100
    assert slow.carried_bytes < 600 * len(BLOCK) / 4, "the slow link went first"
    slow.bytes_per_s = None


def test_a_query_that_falls_behind_slows_its_publishers_and_its_sums_are_whole(start):
    east = start("east", subscriber_buffer_bytes="1MiB")
    count = 100_000
    text = f"from In#window.lengthBatch({count}) select sum(v) as total insert into Out"
    assert not add_query(east, "sum", text)
    sums = reader(east, "Out", 2)
    feed(east, "In", [{"v": 1}] * 2 * count)
    assert results(sums) == [{"total": count}] * 2
    assert east.metric("subscription_holds_total") > 0


def test_a_query_says_which_results_lack_events(start):
    east = start("east")
    west = start("west", east)
    text = "from In#window.lengthBatch(2) select sum(v) as total insert into Out"
    assert not add_query(east, "sum", text, "--output-topic", "agent.event")
    sums = east.subscribe("agent.event", "--json", "--count", 2)
    feed(west, "In", [{"v": 1}])
    west.kill()
    west.start()
    east.wait_for_metric("query_gaps_total")
    feed(east, "In", [{"v": 1}] * 3)
    frames = [json.loads(line) for line in sums.output().splitlines()]
    assert [frame["properties"].get("trunkline_partial") for frame in frames] == [True, None]


def test_queries_and_feeds_count_against_their_tenant(start, world):
    feeds = f"out to=127.0.0.1:{world.free_port()}"
    east = start("east", tenant_subscriptions_max=2, feeds_out=feeds)
    assert not add_query(east, "first", "from A insert into B")
    assert "tenant_subscriptions_max" in add_query(east, "second", "from C insert into D")


def test_keyless_publishers_spread_over_the_shards_and_still_match_the_first(start):
    east = start("east", dataplane_shards=4)
    west = start("west", east, dataplane_shards=4)
    subscriber = connect(east).subscribe(b"global.event.0")
    lines = [b"%d" % number for number in range(1000)]
    for _ in range(24):
        west.publish(b"\n".join(lines) + b"\n", "global.event")
        assert subscriber.receive(len(lines)) == lines
    sent = [west.metric("flow_frames_total", direction="sent", shard=shard) for shard in range(4)]
    assert sorted(sent)[-2] > 0 and all(frames % len(lines) == 0 for frames in sent)


def echo(client, reply_topic, count):
    """On one thread, as simple clients are: it reads nothing while it is stuck in a write."""
    requests = replies = 0
    while requests < count or replies < count:
        message = client.read()
        is_request = message.body.startswith(b"?")
        requests, replies = requests + is_request, replies + (not is_request)
        if is_request:
            headers = {"destination": f"/topic/{reply_topic}", "content-length": len(message.body)}
            client.write(raw_stomp.frame("SEND", headers, b"!" + message.body[1:]))
        client.write(raw_stomp.frame("ACK", {"id": message.headers["ack"]}))


@pytest.mark.parametrize("topics", ["a", "ab"], ids=["itself", "each other"])
def test_clients_that_consume_and_produce_on_one_connection_never_deadlock(start, topics):
    east = start("east", subscriber_buffer_bytes="1MiB")
    gateways = [east, *[start("west", east, subscriber_buffer_bytes="1MiB") for _ in topics[1:]]]
    count, clients = 600, [stomp_at(gateway) for gateway in gateways]
    for client, topic in zip(clients, topics):
        client.subscribe(topic, {"ack": "client", "activemq.prefetchSize": 10})
    for gateway, topic in zip(gateways, topics):
        native.publish_in_background(native.Client(gateway), topic.encode(), [b"?" + BLOCK] * count)
        gateway.wait_for_metric("subscription_holds_total")
    with concurrent.futures.ThreadPoolExecutor() as pool:
        assert len(list(pool.map(echo, clients, topics[::-1], [count] * 2))) == len(topics)
    assert sum(gateway.metric("clients_evicted_total") for gateway in gateways) == 0


def test_a_client_that_is_held_by_a_slow_one_is_not_closed_for_it(start):
    east = start("east", subscriber_buffer_bytes="1MiB", subscriber_stall_ms=500)
    last, middle = connect(east).subscribe(b"out"), connect(east).subscribe(b"in")
    count = 2000
    native.publish_in_background(native.Client(east), b"in", [BLOCK] * count)

    def relay():
        relayed = 0
        while relayed < count:
            for body in middle.receive(1):
                middle.publish(b"out", body)
                relayed += 1

    in_background(relay)
    east.wait_for_metric("subscription_holds_total", 1)
    received = 0
    while received < count:
        received += len(last.receive(1))
        if received < 40:
            time.sleep(0.1)
    assert east.metric("clients_evicted_total") == 0
