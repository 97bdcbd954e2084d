"""Clients that are slow, rude or many."""

import contextlib
import random
import socket
import struct

import pytest

import native
from native import is_closed_by_peer
from testbed import MIB, Load, wait_for


def publish_in_background(gateway, topic, bodies):
    return native.publish_in_background(native.Client(gateway), topic, bodies)


def test_a_waiting_subscriber_slows_the_publisher_and_loses_nothing(bridge):
    west, east, _ = bridge(subscriber_buffer_bytes="1MiB", subscriber_stall_ms=600_000)
    bodies = [b"%08d" % i * 8192 for i in range(2000)]
    with native.Client(east).subscribe(b"t") as subscriber:
        publisher = publish_in_background(west, b"t", bodies)
        wait_for(lambda: east.status()["subscriptions"][0]["slowing"], "status to name it")
        other = east.subscribe("other", "--count", 1)
        west.publish(b"another shard\n", "other", "--key", "sensor-stream")
        assert other.output() == b"another shard\n"
        assert publisher.is_alive() and west.metric("frames_total", stage="published") < 1000
        assert subscriber.receive(len(bodies)) == bodies
    publisher.join()


def test_a_stalled_subscriber_that_fills_its_share_is_disconnected_with_the_reason(bridge):
    settings = {"subscriber_buffer_bytes": "1MiB", "store_bytes": "32MiB"}
    west, east, _ = bridge(subscriber_stall_ms=1500, **settings)
    with native.Client(east).subscribe(b"load") as stalled:
        load = Load(west, east)
        east.wait_for_metric("clients_evicted_total", reason="stalled_subscriber")
        load.finish()
        while (last := stalled.read_record())[0] == native.DELIVER:
            pass
        assert last[:2] == (native.ERROR, 0) and b"too slow" in last[2]
        assert is_closed_by_peer(stalled.socket)


def test_a_client_that_says_it_leaves_and_then_stalls_is_still_closed(world):
    limits = {"subscriber_buffer_bytes": "1MiB", "subscriber_stall_ms": 1500}
    gateway = world.gateway("east", dataplane_session_wait_sec=1, **limits)
    with native.Client(gateway).subscribe(b"t") as stalled:
        publisher = publish_in_background(gateway, b"t", [b"x" * 100_000] * 200)
        wait_for(lambda: gateway.status()["subscriptions"][0]["slowing"], "a full subscription")
        stalled.socket.sendall(native.record(native.LEAVE, 1))
        gateway.process.wait_for_log("closed the client .*too slow")
        publisher.join()


def test_a_dropping_subscriber_slows_nobody_and_is_told_exactly_what_it_missed(bridge):
    west, east, _ = bridge(subscriber_buffer_bytes="1MiB")
    with native.Client(east).subscribe(b"t", drop=True) as subscriber:
        publish_in_background(west, b"t", [b"%08d" % i * 1000 for i in range(3000)]).join()
        expected = missed = 0
        while expected < 3000:
            kind, _, body = subscriber.read_record()
            if kind == native.GAP:
                count = int.from_bytes(body[:8], "little")
                expected, missed = expected + count, missed + count
            for frame in native.bodies_in(body) if kind == native.DELIVER else ():
                assert int(frame[:8]) == expected
                expected += 1
    at_the_subscriber = east.metric("frames_dropped_total", reason="slow_subscriber")
    assert missed == at_the_subscriber + west.metric("frames_dropped_total", reason="congested") > 0


@pytest.mark.parametrize("drop", [True, False], ids=["drop", "wait"])
@pytest.mark.parametrize("is_remote", [False, True], ids=["local", "behind_a_link"])
def test_one_of_two_subscribers_stops_reading(bridge, drop, is_remote):
    stall_ms = 600_000 if drop else 1000
    west, east, _ = bridge(subscriber_buffer_bytes="1MiB", subscriber_stall_ms=stall_ms)
    site = east if is_remote else west
    with native.Client(site).subscribe(b"load", drop=drop):
        load = Load(west, site, sizes=10_000)
        load.finish(20_000)
        assert site.metric("clients_evicted_total") == 0
        assert (site.metric("store_written_bytes_total") == 0) == drop


def test_topic_prefetch_limit_counts_frames(world):
    gateway = world.gateway("east", topic_prefetch_limit=10)
    with native.Client(gateway).subscribe(b"t", drop=True):
        publish_in_background(gateway, b"t", [bytes(100_000)] * 100).join()
        gateway.wait_for_metric("frames_dropped_total", 70, reason="slow_subscriber")


def test_telemetry_waits_neither_for_a_subscriber_nor_for_a_dark_link(bridge):
    west, east, proxy = bridge(unreachable_after_ms=600_000, link_timeout_ms=600_000)
    with native.Client(west).subscribe(b"t"), native.Client(east).subscribe(b"t") as far:
        proxy.hold()
        west.publish(bytes(200 * MIB), "t", "--chunk", 50_000, "--telemetry", "--key", "k")
        west.publish(b"newest\n", "t", "--telemetry", "--key", "k")
        proxy.restore()
        kinds = set()
        while not (record := far.read_record())[2].endswith(b"newest"):
            kinds.add(record[0])
    assert native.GAP in kinds and west.metric("frames_dropped_total", reason="congested") > 0


def test_large_bodies_fan_out_to_fast_slow_and_vanishing_readers(world):
    gateway = world.gateway("east", workers=3)
    bodies = [random.randbytes(3 * MIB) for _ in range(6)]
    with contextlib.ExitStack() as stack:
        readers = [stack.enter_context(native.Client(gateway).subscribe(b"t")) for _ in range(12)]
        publish_in_background(gateway, b"t", bodies).join()
        for number, reader in enumerate(readers[:6]):
            reader.read(number * MIB + 1000)
            reader.socket.close()
        for reader in readers[6:9]:
            assert reader.receive(6) == bodies
        # These buffers would take the place of any that was freed too soon.
        publish_in_background(gateway, b"t", [bytes(3 * MIB)] * 3).join()
        for reader in readers[9:]:
            assert reader.receive(6) == bodies
    wait_for(lambda: gateway.metric("pool_used_bytes") == 0, "all buffers to be freed")


def test_a_reader_with_a_tiny_buffer_gets_everything_in_order(world):
    gateway = world.gateway("east", client_port=world.free_port())
    bodies = [random.randbytes(random.choice([1, 900, 20_000, 300_000])) for _ in range(150)]
    with native.over_tls(gateway, world.credentials("east", "app"), 2048).subscribe(b"t") as reader:
        publisher = publish_in_background(gateway, b"t", bodies)
        received = []
        while len(received) < len(bodies):
            received += reader.receive(1)
            gateway.status()  # The pause between two fits of reading.
        assert received == bodies
    publisher.join()


def test_a_thousand_dropped_clients_leave_nothing_behind(world):
    gateway = world.gateway("east", workers=2)
    wait_for(lambda: gateway.metric("clients") == 0, "a quiet gateway")
    baseline = gateway.descriptors()
    for number in range(1000):
        topic = b"t%d" % number
        with native.Client(gateway) as victim:
            victim.socket.sendall(native.record(native.PUBLISH, body=b"nonsense"))
            with native.Client(gateway).subscribe(topic) as newcomer:
                assert victim.read_record()[0] == native.ERROR
                assert is_closed_by_peer(victim.socket)
                newcomer.publish(topic, topic)
                assert newcomer.receive(1) == [topic]
    wait_for(lambda: gateway.descriptors() <= baseline, "descriptors to return to the baseline")
    assert gateway.metric("clients_evicted_total", reason="malformed") == 1000


@pytest.mark.parametrize(
    "record, cause",
    [
        (struct.pack("<IIBBH", 65 * MIB, 0, native.PUBLISH, 0, 0), b"64 MiB"),
        (
            native.record(native.PUBLISH, body=native.frame(b"t", b"body") + b"extra"),
            b"size differs",
        ),
        (native.record(native.PUBLISH, body=bytes(40)), b"malformed frame head"),
        (native.record(native.PUBLISH, body=native.frame(b"a\nb", b"")), b"control characters"),
        (struct.pack("<IIBBH", MIB, 1, native.SUBSCRIBE, 0, 0), b"32 KiB"),
    ],
    ids=["too_large", "two_sizes", "zeros", "bad_topic", "large_request"],
)
def test_a_malformed_record_gets_the_reason_and_closes_only_its_connection(world, record, cause):
    gateway = world.gateway("east")
    with native.Client(gateway).subscribe(b"t") as good, native.Client(gateway) as bad:
        bad.publish(b"t", b"before")
        bad.socket.sendall(record)
        kind, _, reason = bad.read_record()
        assert kind == native.ERROR and cause in reason
        assert is_closed_by_peer(bad.socket)
        assert good.receive(1) == [b"before"]


def test_limits_are_refused_by_name(world):
    gateway = world.gateway("east", workers=1, clients_max=1, subscriptions_max=1)
    with native.Client(gateway).subscribe(b"t") as first, native.Client(gateway) as second:
        assert b"clients_max" in second.greeting[2]
        assert gateway.cli("status").returncode == 0
        assert b"subscriptions_max" in first.request(native.SUBSCRIBE, 2, b"\1u")[2]
        assert b"no such shard" in first.request(native.SUBSCRIBE, 2, b"\x0eglobal.event.4")[2]


def test_a_publisher_that_stops_inside_a_large_frame_gives_its_memory_back(world):
    gateway = world.gateway("east", dataplane_session_wait_sec=1)
    with native.Client(gateway) as publisher:
        publisher.socket.sendall(
            native.record(native.PUBLISH, body=native.frame(b"t", bytes(MIB)))[:100_000]
        )
        assert b"middle of a frame" in publisher.read_record()[2]
    assert gateway.metric("pool_used_bytes") == 0


def test_garbage_on_any_port_is_closed_and_counted_and_harms_nothing(world, bridge):
    west, east, _ = bridge(east={"client_port": world.free_port()}, handshake_timeout_ms=2000)
    load = Load(west, east, rate=2000)
    noise = random.Random(1)
    addresses = [
        (socket.AF_INET, ("127.0.0.1", east.settings[key]))
        for key in ("broker_port", "client_port", "admin_port")
    ]
    for family, address in [*addresses, (socket.AF_UNIX, str(east.socket))] * 20:
        with socket.socket(family) as stranger:
            stranger.connect(address)
            with contextlib.suppress(ConnectionError):
                stranger.sendall(noise.randbytes(20_000))
            assert is_closed_by_peer(stranger)
    with socket.create_connection(addresses[0][1]) as silent:
        assert is_closed_by_peer(silent)
    for port, count in ("broker", 21), ("client", 40), ("admin", 20):
        wait_for(lambda: east.metric("connections_refused_total", port=port) == count, port)
    load.finish()
    assert "lost the link" not in east.process.log()


def test_stalled_dropping_subscribers_cannot_pin_the_memory(world):
    gateway = world.gateway("east", subscriber_buffer_bytes="256MiB")
    body = bytes(200_000)
    with contextlib.ExitStack() as stack, native.Client(gateway) as publisher:
        for topic in b"a", b"b", b"c":
            stack.enter_context(native.Client(gateway).subscribe(topic, drop=True))
            for _ in range(1000):
                publisher.publish(topic, body)
        publisher.flush()
    assert gateway.metric("frames_dropped_total", reason="slow_subscriber") > 0


def test_a_control_client_that_never_reads_is_closed(world):
    gateway = world.gateway("east")
    with native.Client(gateway, is_control=True) as client, pytest.raises(ConnectionError):
        for _ in range(100_000):
            client.socket.sendall(native.record(native.STATUS, 1) * 100)
    gateway.process.wait_for_log("asks without reading")
    assert gateway.cli("status").returncode == 0
