"""Hedges, twins, and links that rest or are metered."""

import os

import native
from reloading import edit, from_file
from testbed import Diamond, Load, wait_for, wait_until_linked
from topologies import Tracer, Triangle, needs_root


@needs_root
def test_copies_carry_a_full_load_past_a_black_hole(world, transport):
    net = Diamond(world, transport)
    load = Load(net.west, net.east, sizes=16384)
    wait_for(lambda: net.west.route(net.east)["spareState"] == "up", "the spare's probe")
    won = net.west.metric("flow_copies_total", stage="won")
    net.cut_the_route()
    net.west.wait_for_metric("flow_copies_total", won, stage="won")
    wait_for(lambda: net.west.route(net.east).get("spareState") == "none", "the new route")
    assert b"no disjoint spare" in net.west.cli("routes").stdout
    load.finish(2000)


def test_a_lane_that_is_stuck_is_bypassed_and_the_route_stays(world):
    net = Triangle(world, via_ms=40, link_timeout_ms=60_000, dataplane_shards=2)
    load = Load(net.west, net.east, sizes=1000, rate=500)
    wait_for(lambda: net.west.route(net.east)["spareState"] == "up", "the spare's probe")
    net.direct.wedge(2)
    wait_for(lambda: net.west.route(net.east)["winner"] == "spare", "the copies to win")
    load.finish(500)
    route = net.west.route(net.east)
    assert (route["path"], route["spares"][0]["path"]) == (["east_gw"], ["global_gw", "east_gw"])


def test_twin_topics_take_both_paths_and_arrive_once(world):
    net = Triangle(world, via_ms=40, net_twin_topics="alarm.>, x", net_hedging=False)
    Tracer(net.west, net.east).wait_for(net.east)
    assert net.west.metric("flow_copies_total") == 0
    load = Load(net.west, net.east, sizes=1000, rate=500, topic="alarm.fire")
    net.west.wait_for_metric("flow_copies_total", 200, stage="arrived")
    load.finish()
    assert net.east.metric("bundles_dropped_total", reason="duplicate") > 0


def test_a_link_rests_and_wakes_and_a_stuck_lane_is_still_found(bridge):
    west, east, proxy = bridge(link_timeout_ms=500, dataplane_shards=1)
    wait_until_linked(west, east, resting=True)
    proxy.wedge(2)
    wait_for(lambda: "silent for" in west.process.log() + east.process.log(), "the lane's end")
    subscriber = east.subscribe("t", "--count", 1)
    west.publish(b"awake\n", "t")
    assert subscriber.output() == b"awake\n"
    wait_until_linked(west, east, resting=False)


def test_either_end_can_meter_a_link_which_then_has_one_lane_and_compresses(world):
    east = from_file(world, "east")
    west = world.gateway("west", regional_peers=east.address)
    wait_until_linked(west, east, metered=False)
    edit(east, net_metered_links="west_gw")
    assert east.cli("reload").returncode == 0
    wait_until_linked(west, east, metered=True)
    assert len(west.link(east)["lanes"]) == 1
    assert b"true" in west.cli("routes", "--json").stdout.split(b'"metered":')[1][:6]
    for body, least, most in (b"abc" * 200_000, 0, 10_000), (os.urandom(600_000), 600_000, 605_000):
        with native.Client(east).subscribe(b"t") as subscriber:
            before = west.link(east)["bytes_sent"]
            west.publish(body, "t", "--whole")
            assert subscriber.receive(1) == [body]
        assert least < west.link(east)["bytes_sent"] - before < most


def test_frames_that_would_expire_on_a_slow_path_stay_off_it(bridge):
    west, east, proxy = bridge(dataplane_shards=1)
    proxy.rtt_ms = 1200
    subscriber = east.subscribe("brief")

    def publish_until(condition, what):
        def attempt():
            west.publish(b"brief\n" * 20, "brief", "--telemetry", "--ttl-ms", 300)
            return condition()

        wait_for(attempt, what)

    publish_until(lambda: west.metric("frames_dropped_total", reason="expired"), "a drop at west")
    proxy.rtt_ms = 0
    publish_until(subscriber.out_path.read_bytes, "a frame to arrive")
