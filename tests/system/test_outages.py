"""What is kept, and what is said, when a link or a gateway fails."""

import json
import shutil
import signal

import pytest

import native
from storing import QUICK
from testbed import MIB, Load, wait_for, wait_until_linked

SHAPES = {
    "one_worker": {"west": {"dataplane_shards": 4}, "east": {"dataplane_shards": 3}},
    "three_workers": {
        "workers": 3,
        "west": {"dataplane_shards": 5},
        "east": {"dataplane_shards": 2},
    },
    "one_lane": {
        "dataplane_parallel_connections": "false",
        "west": {"workers": 3},
        "east": {"workers": 2, "dataplane_shards": 7},
    },
}


@pytest.mark.parametrize("shape", SHAPES)
def test_cuts_and_key_updates_lose_and_repeat_nothing(bridge, transport, shape):
    west, east, proxy = bridge(
        transport, unreachable_after_ms=60_000, tls_rekey_records=16, **SHAPES[shape]
    )
    loads = [Load(west, east), Load(east, west, topic="back")]
    for _ in range(5):
        for load in loads:
            load.wait_for_progress()
        proxy.cut()
        wait_until_linked(west, east, state="unreachable")
        proxy.restore()
        wait_until_linked(west, east, transport=transport)
    for load in loads:
        load.finish()
    for gateway in west, east:
        assert gateway.metric("flow_bundles_resent_total") > 0
        assert gateway.metric("link_key_updates_total") > 20
        wait_for(lambda: gateway.metric("pool_used_bytes") == 0, "all buffers to be freed")


def test_a_link_that_goes_dark_is_given_up_and_dialled_again(bridge):
    west, east, proxy = bridge(link_timeout_ms=1000, unreachable_after_ms=60_000)
    load = Load(west, east)
    load.wait_for_progress()
    proxy.hold()
    assert "link_timeout_ms" in west.wait_for_link(east, state="unreachable")["last_error"]
    proxy.restore()
    load.finish()


def test_frames_are_kept_through_an_outage_and_flush_can_be_tried_again(bridge):
    west, east, proxy = bridge(unreachable_after_ms=100)
    subscriber = east.subscribe("--count", 1)
    proxy.cut()
    with native.Client(west) as publisher:
        publisher.publish(b"global.event", b"kept")
        for _ in range(2):
            kind, _, reason = publisher.request(native.FLUSH, 1)
            assert kind == native.ERROR and b"east_gw is unreachable" in reason
        proxy.restore()
        wait_until_linked(west, east)
        publisher.flush()
    assert subscriber.output() == b"kept"


def test_a_crash_is_a_gap_and_a_clean_stop_is_not(bridge):
    west, east, _ = bridge()
    subscriber = east.subscribe("--json", "--count", 2)
    west.stop()
    wait_until_linked(west.start(), east)
    west.publish(b"first\n")
    west.kill()
    wait_until_linked(west.start(), east)
    west.publish(b"second\n")
    assert subscriber.wait() == 1
    events = map(json.loads, subscriber.out_path.read_text().splitlines())
    assert [event.get("text") or event["cause"] for event in events] == [
        "first",
        "origin_lost",
        "second",
    ]


def test_a_stop_in_the_middle_of_a_replay_is_no_gap(world):
    east = world.gateway("east")
    proxy = world.proxy(east, rtt_ms=100)  # With that window, the replay takes 20 round trips.
    west = world.gateway("west", regional_peers=proxy.address, flow_window_bytes="1MiB", **QUICK)
    wait_until_linked(west, east)
    sent = b"".join(b"%05d" % number * 4000 + b"\n" for number in range(1000))
    subscriber = east.subscribe("--count", 1000)
    proxy.cut()
    west.publish(sent, "--stored")
    proxy.restore()
    wait_for(lambda: subscriber.out_path.stat().st_size > 0, "the replay to begin")
    proxy.hold()
    west.stop(hurry_after_s=0)
    proxy.restore()
    assert "did not stop cleanly" not in west.start().process.log()
    assert subscriber.output() == sent


def test_the_list_of_published_topics_is_never_seen_empty(world):
    gateway = world.gateway("east")
    (gateway.socket.parent / "publishing.new").symlink_to(draft := world.dir / "draft")
    gateway.publish(b"first\n", "t")
    wait_for((gateway.socket.parent / "publishing").exists, "the list")
    assert draft.read_text().endswith("\n"), "it was written in place"


def test_flush_fails_if_the_destination_restarts_without_the_frames(bridge):
    west, east, proxy = bridge(unreachable_after_ms=60_000)
    with native.Client(east).subscribe(b"t"), native.Client(west) as publisher:
        east.process.signal(signal.SIGSTOP)
        publisher.publish(b"t", bytes(MIB))
        west.wait_for_metric("flow_frames_total", direction="sent")
        east.kill()
        east.start()
        kind, _, reason = publisher.request(native.FLUSH, 1)
        assert kind == native.ERROR and b"east_gw were lost" in reason


@pytest.mark.parametrize("who_restarts", ["dialler", "acceptor"])
def test_what_is_published_right_after_a_restart_reaches_remote_subscribers(bridge, who_restarts):
    west, east, proxy = bridge(subscribe_timeout_ms=60_000, handshake_timeout_ms=60_000)
    source, sink = (west, east) if who_restarts == "dialler" else (east, west)
    wait_for(lambda: (east.socket.parent / "neighbours").exists(), "east to note its neighbour")
    subscriber = sink.subscribe("t", "--count", 1, "--raw")
    source.stop()
    proxy.hold()
    with native.Client(source.start()) as publisher:
        publisher.publish(b"t", b"early")
        source.wait_for_metric("frames_total", stage="published")
        proxy.restore()
        publisher.flush()
    assert subscriber.output() == b"early"


def test_a_gateway_that_restarts_out_of_reach_without_its_store_leaves_a_gap(bridge):
    west, east, proxy = bridge(subscribe_timeout_ms=1000)
    with native.Client(east).subscribe(b"t") as subscriber:
        west.stop()
        east.process.wait_for_log("it is shutting down")
        shutil.rmtree(west.socket.parent / "store")
        proxy.cut()
        with native.Client(west.start()).subscribe(b"t") as local:
            local.publish(b"t", b"unheard")
            local.receive(1)
        west.subscribe("--adverts", "--count", 1).output()
        proxy.restore()
        assert subscriber.read_record()[0] == native.GAP


def test_a_neighbour_that_never_returns_is_awaited_once(bridge):
    west, east, _ = bridge(subscribe_timeout_ms=300)
    remembered = east.socket.parent / "neighbours"
    wait_for(lambda: remembered.exists() and remembered.read_text() == "west_gw\n", "the name")
    west.kill()
    east.stop()
    east.start().publish(b"alone\n")
    wait_for(lambda: remembered.read_text() == "", "the name to go")


def test_a_crash_is_a_gap_though_all_that_was_published_was_cut_off(bridge):
    west, east, proxy = bridge()
    with native.Client(east).subscribe(b"t") as subscriber, native.Client(west) as publisher:
        proxy.cut()
        publisher.publish(b"t", b"the first ever")
        wait_for((west.socket.parent / "publishing").exists, "the mark")
        west.kill()
        west.start()
        proxy.restore()
        assert subscriber.read_record()[0] == native.GAP
