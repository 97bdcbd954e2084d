"""A mesh loses nothing when links and relays fail."""

import os
import signal

import pytest

import native
from sanitizers import IS_SANITIZED
from testbed import Load, RoutedHosts, wait_for, wait_until_linked
from topologies import Tracer, Triangle, needs_root, report


@needs_root
@pytest.mark.parametrize("fault", ["black_hole", "sigkill"])
def test_a_stream_at_full_load_survives_the_loss_of_its_relay(world, transport, fault):
    hosts = RoutedHosts(world, "af_xdp" if transport == "dpdk" else None)
    hub = hosts.gateway("global", is_global=True)
    east = hosts.gateway("east", hub)
    west = hosts.gateway("west", hub, east, net_backup_links="east_gw")
    for a, b in (west, hub), (hub, east), (west, east):
        wait_until_linked(a, b, transport=transport)
    tracer = Tracer(west, east)
    tracer.wait_for(hub, east)
    load = Load(west, east, sizes=16384)
    load.wait_for_progress(10_000)
    assert tracer.trail() == ["west_gw", "global_gw", "east_gw"]
    if fault == "sigkill":
        hub.kill()
    else:  # The far link, of which the origin must learn from others.
        hosts.router.drop_forwarded(
            "ip saddr 10.1.0.0/16 ip daddr 10.2.0.0/16", "ip saddr 10.2.0.0/16 ip daddr 10.1.0.0/16"
        )
    tracer.wait_for(east)
    load.finish(10_000)
    report(f"longest pause on {transport} with a {fault}, ms", load.longest_pause_ms)


@pytest.mark.alone  # It would starve the others.
def test_a_busy_machine_causes_no_failover(world):
    hub = world.gateway("global", is_global=True)
    east = world.gateway("east", regional_peers=hub.address)
    west = world.gateway(
        "west", regional_peers=f"{hub.address},{east.address}", net_backup_links="east_gw"
    )
    wait_until_linked(west, east)
    west.wait_for_path(hub, east)
    changes = west.metric("route_changes_total")
    load = Load(west, east, sizes=16384)
    for _ in range(4 * len(os.sched_getaffinity(0))):
        world.spawn("hog", "sh", "-c", "while kill -0 $PPID; do :; done")
    load.finish(5_000 if IS_SANITIZED else 100_000)
    assert west.metric("route_changes_total") == changes
    assert "lost the link" not in hub.process.log()


def test_a_relay_can_restart_under_load(world):
    net = Triangle(world, direct_ms=60)
    tracer = Tracer(net.west, net.east)
    loads = [Load(net.west, net.east, rate=500), Load(net.east, net.west, rate=500, topic="back")]
    for end in net.hub.kill, net.hub.stop, net.hub.kill:
        tracer.wait_for(net.hub, net.east)
        end()
        tracer.wait_for(net.east)
        net.hub.start()
    for load in loads:
        load.finish()


def test_a_hub_sends_one_copy_per_link_and_one_per_matching_subscription(world):
    hub = world.gateway("global", is_global=True)
    origin, *spokes = (
        world.gateway(name, global_controller_host=hub.address) for name in ("a", "b", "c")
    )
    for spoke in spokes:
        origin.wait_for_path(hub, spoke)
        spoke.wait_for_path(hub, origin)
    frame_bytes, subscribers = 100_000, []
    for turn, least in enumerate([0, 2, 1, 3]):
        subscribers.append((least, spokes[turn % 2].subscribe("--selector", f"n >= {least}")))
        links = [(origin, hub), *((hub, spoke) for spoke in spokes)]
        before = [a.link(b)["bytes_sent"] for a, b in links]
        for n in range(-1, 4):
            origin.publish(b"x" * frame_bytes + b"\n", "--property", f"n:int={n}")
        copies = [
            (a.link(b)["bytes_sent"] - sent) // frame_bytes for (a, b), sent in zip(links, before)
        ]
        assert copies == [4, 4, 2 if turn > 0 else 0]
    origin.publish(b"end\n", "--property", "n:int=9")
    for turn, (least, subscriber) in enumerate(subscribers):
        wait_for(lambda: b"end" in subscriber.out_path.read_bytes(), "the last frame")
        assert subscriber.out_path.read_bytes().count(b"x\n") == (4 - turn) * (4 - least)


def test_after_fifty_flaps_exactly_the_live_subscriptions_receive(world):
    hub = world.gateway("global", is_global=True, unreachable_after_ms=60_000)
    settings = {"unreachable_after_ms": 60_000, "redial_max_ms": 20}
    east = world.gateway("east", regional_peers=hub.address, **settings)
    west = world.prepare("west", **settings)
    proxy = world.wire(west, hub)
    west.start().wait_for_path(hub, east)
    load = Load(west, east, sizes=1000, rate=20_000)
    with native.Client(east) as subscriber, native.Client(west) as publisher:
        for flap in range(1, 51):
            paused = (west, hub)[flap % 2].process
            paused.signal(signal.SIGSTOP)
            proxy.cut()
            subscriber.socket.sendall(native.record(native.SUBSCRIBE, flap, b"\3t%02d" % flap))
            if flap % 3 == 0:
                subscriber.socket.sendall(native.record(native.UNSUBSCRIBE, flap - 1))
            proxy.restore()
            paused.signal(signal.SIGCONT)
            load.wait_for_progress(500)
        load.finish()
        wait_until_linked(west, hub)
        subscriber.socket.sendall(native.record(native.SUBSCRIBE, 99, b"\3end"))
        while subscriber.read_record() != (native.DONE, 99, b""):
            pass
        sent_before = west.metric("flow_frames_total", peer="east_gw", direction="sent")
        for flap in range(1, 51):
            publisher.publish(b"t%02d" % flap, b"%d" % flap)
        publisher.flush()
        live = [b"%d" % flap for flap in range(1, 51) if flap % 3 != 2 or flap == 50]
        assert sorted(subscriber.receive(len(live))) == sorted(live)
        assert west.metric(
            "flow_frames_total", peer="east_gw", direction="sent"
        ) == sent_before + len(live)
