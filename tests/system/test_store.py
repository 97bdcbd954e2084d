"""Frames for a gateway that is away, and a disk that fails."""

import contextlib
import json
import signal
import time

import pytest

import native
from sanitizers import IS_SANITIZED
from soak.footprint import footprint_of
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
from testbed import BUILD, MIB, Load, must_run, run, wait_for, wait_until_linked
from topologies import needs_root


def test_a_black_hole_under_load_loses_nothing(bridge):
    west, east, proxy = bridge(redial_max_ms=100)
    load = Load(west, east, sizes=16384, rate=1250)
    load.wait_for_progress()
    proxy.hold()
    west.wait_for_metric("store_held_bytes", 48 * MIB)
    proxy.restore()
    load.finish()
    wait_for(lambda: west.metric("store_used_bytes") == 0, "the disk to be given back")


def test_cuts_during_the_catching_up_lose_and_repeat_nothing(bridge, transport):
    west, east, proxy = bridge(transport, **QUICK)
    load = Load(west, east, rate=400)
    for _ in range(4):
        load.wait_for_progress()
        written = west.metric("store_written_bytes_total")
        proxy.cut()
        west.wait_for_metric("store_written_bytes_total", written + 16 * MIB)
        proxy.restore()
    load.finish()


def test_a_healthy_path_writes_no_frame(bridge):
    west, east, _ = bridge()
    Load(west, east).finish(2000)
    assert west.metric("store_written_bytes_total") == east.metric("store_written_bytes_total") == 0


def test_a_long_outage_confirms_nothing_falsely_and_loses_nothing(bridge):
    west, east, proxy = bridge(**QUICK)
    subscriber = east.subscribe("t", "--count", 21)
    west.publish(b"first\n", "t")
    proxy.cut()
    began = time.monotonic()
    refusal = west.cli("pub", "t", input=lines(0, 10))
    wait_for(lambda: time.monotonic() > began + 1.5, "the session wait to pass")
    for result in refusal, west.cli("pub", "t", input=lines(10, 15)):
        assert result.returncode == 1 and b"held in the store" in result.stderr
    west.publish(lines(15, 20), "t", "--stored")
    west.publish(b"for nobody\n", "other")

    assert frames_held(west) == {"east_gw": 20}
    assert b"east_gw" in west.cli("store", "list").stdout
    assert west.metric("store_held_frames", kind="gateway") == 20
    assert json.loads(west.cli("top", "--json", "--count", 1, "--interval-ms", 10).stdout)[
        "held_bytes"
    ]
    wait_for_warning(west, "trunkline forget east_gw")
    proxy.restore()
    first, *rest = subscriber.output().split()
    assert first == b"first" and sorted(rest) == sorted(lines(0, 20).split())
    wait_for(lambda: not holdings(west), "the store to empty")


@pytest.mark.parametrize("how", ["stop", "kill"])
def test_a_restart_while_the_uplink_is_down_forgets_nothing(bridge, how):
    west, east, proxy = bridge(**QUICK)
    subscriber = east.subscribe("t", "--json", "--count", 500)
    proxy.cut()
    west.publish(lines(0, 250), "t", "--stored", "--key", "k")
    getattr(west, how)()
    west.start()
    assert west.cli("pub", "t", "--key", "k", input=lines(250, 400)).returncode == 1
    assert f'trunkline_link_up{{peer="{proxy.address}"}} 0' in west.get("/metrics")
    assert f"no link to {proxy.address}" in west.health()[1]
    assert "east_gw is out of reach" in west.health()[1]
    proxy.restore()
    west.publish(lines(400, 500), "t", "--stored", "--key", "k")
    subscriber.wait()
    events = events_in(subscriber.out_path.read_bytes())
    assert [int(event["text"]) for event in events if "text" in event] == list(range(500))
    assert all("text" in event for event in events[: 250 if how == "kill" else None])


@pytest.mark.parametrize("how", ["stop", "kill"])
def test_a_durable_subscription_outlasts_both_ends_within_an_outage(bridge, how):
    west, east, proxy = bridge(**QUICK)
    make_durable(east, "t", "d")
    west.publish(lines(0, 100), "t", "--key", "k")
    proxy.cut()
    west.publish(lines(100, 200), "t", "--stored", "--key", "k")
    for gateway in east, west:
        getattr(gateway, how)()
        gateway.start()
    west.publish(lines(200, 300), "t", "--stored", "--key", "k")
    proxy.restore()
    reader = east.subscribe("t", "--durable", "d", "--count", 300)
    assert reader.wait() == 0 or (how == "kill" and "origin_lost" in reader.log())
    assert reader.out_path.read_bytes() == lines(0, 300)


def test_a_deploy_of_the_far_gateway_loses_nothing_of_a_durable_subscription(world, bridge):
    west, east, _ = bridge(redial_max_ms=100)
    reader = east.subscribe("t", "--durable", "d")
    count = 0

    def publish_until(condition):
        nonlocal count
        while not condition():
            west.publish(lines(count, count := count + 20), "t", "--stored", "--key", "k")

    publish_until(lambda: count >= 100)
    east.drain()
    publish_until(lambda: east.process.child.poll() is not None and frames_held(west))
    east.launch()
    publish_until(lambda: west.link(east)["state"] == "up" and not frames_held(west))
    wait_for(lambda: reader.out_path.read_bytes().count(b"\n") >= count, "every frame")
    reader.signal(signal.SIGTERM)
    assert reader.output() == lines(0, count)


def test_telemetry_and_drop_stay_out_and_what_expires_is_counted(bridge):
    west, east, proxy = bridge(**QUICK)
    subscriber = east.subscribe("t", "--count", 1)
    east.subscribe("dropping", "--drop")
    east.subscribe("telemetry")
    proxy.cut()
    west.publish(b"brief\n", "t", "--stored", "--ttl-ms", 1000)
    expires_at = time.time() + 1
    west.publish(b"lasting\n", "t", "--stored")
    west.publish(b"a\n", "dropping")
    west.publish(b"b\n", "telemetry", "--telemetry")
    assert frames_held(west) == {"east_gw": 2}
    wait_for(lambda: time.time() > expires_at, "the time to live")
    proxy.restore()
    assert subscriber.output() == b"lasting\n"
    west.wait_for_metric("frames_dropped_total", reason="expired")
    west.process.wait_for_log("frames were dropped: .*1 expired")


def test_a_full_share_stops_nobody_and_what_it_could_not_keep_is_a_gap(bridge):
    west, east, proxy = bridge(store_bytes="16MiB", **QUICK)
    with native.Client(east).subscribe(b"t") as far, native.Client(west) as publisher:
        proxy.cut()
        near = west.subscribe("t", "--count", 200)
        near.wait_for_log("not confirmed by east_gw|subscribed")
        chunks = [b"%05d" % i * 20_000 for i in range(200)]
        answers = []
        for chunk in chunks:
            publisher.publish(b"t", chunk)
            answers.append(publisher.request(native.FLUSH, 1, flags=1))
        kept = [kind for kind, _, _ in answers].count(native.DONE)
        assert 0 < kept < 100
        assert all(b"east_gw were lost" in reason for _, _, reason in answers[kept:])
        assert near.output() == b"".join(chunks)
        wait_for_warning(west, "has used its share")
        assert west.metric("frames_dropped_total", reason="unreachable") == 200 - kept

        proxy.restore()
        assert far.receive(kept) == chunks[:kept]
        missed = 0
        while missed < 200 - kept:
            kind, _, notice = far.read_record()
            assert (kind, notice[16:]) == (native.GAP, b"west_gw")
            missed += int.from_bytes(notice[:8], "little")
        assert missed == 200 - kept


def test_forget_lets_go_on_every_gateway_in_reach(world, bridge):
    west, east, _ = bridge(**QUICK)
    north = world.gateway("north", regional_peers=west.address, **QUICK)
    north.wait_for_path(west, east)
    make_durable(east, "t", "d")
    assert b"within reach" in west.cli("forget", "east_gw").stderr
    east.kill()
    for gateway in west, north:
        gateway.publish(b"held\n", "t", "--stored")
    assert west.cli("forget", "east_gw").returncode == 0
    wait_for(lambda: not holdings(west) and not holdings(north), "both to let go")
    north.stop()
    for gateway in west, north.start():
        gateway.publish(b"for nobody\n", "t")
        assert "out of reach" not in gateway.health()[1]
    assert west.metric("store_frames_lost_total", reason="let_go") == 1
    assert b"knows no south_gw" in west.cli("forget", "south_gw").stderr

    east.start()
    reader = east.subscribe("t", "--durable", "d")
    reader.wait_for_log("gap: .*west_gw .discarded")


def test_a_subscriber_that_stops_reading_goes_to_the_store_and_misses_nothing(world):
    gateway = world.gateway("east", subscriber_stall_ms=200, subscriber_buffer_bytes="1MiB")
    chunks = [b"%05d" % i * 20_000 for i in range(1000)]
    with native.Client(gateway).subscribe(b"t") as subscriber:
        native.publish_in_background(native.Client(gateway), b"t", chunks).join()
        [held] = holdings(gateway).values()
        assert (held["kind"], held["topic"]) == ("stalled", "t") and held["bytes"] > 50 * MIB
        assert subscriber.receive(len(chunks)) == chunks
        gateway.publish(b"live", "t")
        assert subscriber.receive(1) == [b"live"]
    assert gateway.metric("clients_evicted_total") == 0


@pytest.mark.skipif(IS_SANITIZED, reason="a sanitizer has an allocator of its own")
def test_the_memory_of_a_backlog_is_given_back(world):
    gateway = world.gateway("east")
    make_durable(gateway, "t", "d")
    before_mib = footprint_of(gateway).heap_mib
    backlog = (b"x" * 100_000 + b"\n") * 400
    for _ in range(3):
        gateway.publish(backlog, "t")
        assert read_durable(gateway, "t", "d", 400) == backlog
    wait_for(lambda: footprint_of(gateway).heap_mib < before_mib + 3, "the heap to shrink")


def test_a_torn_tail_is_cut_and_damage_is_a_gap_for_just_those_frames(world):
    gateway = world.gateway("east")
    make_durable(gateway, "t", "d")
    for word in b"first", b"second", b"third":
        gateway.publish(word + b"\n", "t")
    gateway.stop()
    [segment] = (gateway.socket.parent / "store").glob("*.log")
    whole = segment.read_bytes()
    segment.write_bytes(whole.replace(b"second", b"secand") + whole[16:70])
    gateway.start().publish(b"fourth\n", "t")
    reader = gateway.subscribe("t", "--durable", "d", "--json", "--count", 3)
    assert reader.wait() == 1
    events = events_in(reader.out_path.read_bytes())
    assert [event.get("text") or (event["cause"], event["frames"]) for event in events] == [
        "first",
        ("damaged", 1),
        "third",
        "fourth",
    ]
    wait_for(segment.with_suffix(".log.damaged").exists, "it to be set aside")


def test_a_store_that_cannot_be_read_stops_the_start(world):
    gateway = world.gateway("east")
    gateway.stop()
    gateway.should_be_running = False
    folder = gateway.socket.parent / "store"
    (folder / "catalogue.db").write_bytes(b"no database" * 1000)
    (folder / "catalogue.db-wal").unlink(missing_ok=True)
    result = run(BUILD / "trunklined", f"-Dstate_dir={folder.parent}", "-Dagentname=a")
    assert result.returncode == 1 and b"cannot open the store in" in result.stderr


@contextlib.contextmanager
def small_disk(gateway):
    folder = gateway.socket.parent / "store"
    folder.mkdir(parents=True)
    must_run("mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", folder)
    try:
        yield folder
    finally:
        must_run("umount", "--lazy", folder)


def assert_only_the_store_fails(gateway):
    result = gateway.cli("pub", "t", "--stored", input=bytes(100_000))
    assert result.returncode == 1 and b"store of gateway east_gw" in result.stderr
    wait_for(lambda: gateway.health()[0] == 503, "the fault")
    assert "the store has failed" in gateway.health()[1]
    subscriber = gateway.subscribe("other", "--count", 1)
    gateway.publish(b"healthy\n", "other")
    assert subscriber.output() == b"healthy\n"


@needs_root
def test_a_full_disk_is_named_and_confirms_nothing_until_it_has_room(world):
    gateway = world.prepare("east")
    with small_disk(gateway) as folder:
        make_durable(gateway.start(), "t", "d")
        gateway.publish(b"before\n", "t")
        with contextlib.suppress(OSError):
            (folder / "filler").write_bytes(bytes(8 * MIB))
        assert_only_the_store_fails(gateway)
        (folder / "filler").unlink()
        wait_for(lambda: gateway.health()[0] == 200, "it to work again")
        gateway.publish(b"after\n", "t")
        assert read_durable(gateway, "t", "d", 3) == b"before\n" + bytes(100_000) + b"\nafter\n"


@needs_root
@pytest.mark.parametrize("how", ["stop", "kill"])
def test_a_read_only_disk_gives_what_it_has_and_takes_nothing(world, how):
    gateway = world.prepare("east")
    with small_disk(gateway) as folder:
        make_durable(gateway.start(), "t", "d")
        gateway.publish(b"before\n", "t")
        getattr(gateway, how)()
        must_run("mount", "-o", "remount,ro", folder)
        assert_only_the_store_fails(gateway.start())
        assert read_durable(gateway, "t", "d", 1) == b"before\n"


def test_a_store_that_cannot_be_made_leaves_the_rest_running_and_is_tried_again(world):
    gateway = world.prepare("east")
    gateway.socket.parent.mkdir()
    (in_the_way := gateway.socket.parent / "store").touch()
    west = world.gateway("west", regional_peers=gateway.start().address)
    wait_until_linked(west, gateway)
    subscriber = west.subscribe("t", "--count", 1)
    gateway.publish(b"healthy\n", "t")
    assert subscriber.output() == b"healthy\n"
    assert b"the store has failed" in gateway.cli("sub", "t", "--durable", "d").stderr
    in_the_way.unlink()
    wait_for(lambda: gateway.health()[0] == 200, "the store to be made")
    make_durable(gateway, "t", "d")
