"""Which way frames go, by the trail that they arrive with."""

import json
import time

import pytest

from testbed import Load, wait_for, wait_until_linked
from topologies import Tracer, Triangle, delay_line, needs_root, report

ROUTE_ALONE = {"net_hedging": False}  # A copy that wins would show the spare's trail.


def watch(tracer, seconds, *path):
    names, end = [hop.node for hop in path], time.monotonic() + seconds
    while time.monotonic() < end:
        assert tracer.trail() == names


@pytest.mark.parametrize("rate", [200, 0], ids=["light", "saturated"])
@pytest.mark.parametrize("source_routing", [True, False], ids=["waypoints", "hop_by_hop"])
def test_frames_follow_the_delays(world, source_routing, rate):
    settings = {"net_source_routing": source_routing, "flow_window_bytes": "1MiB", **ROUTE_ALONE}
    net = Triangle(world, direct_ms=300, via_ms=30, **settings)
    tracer = Tracer(net.west, net.east)
    tracer.wait_for(net.hub, net.east)
    wait_for(lambda: tracer.trail() and tracer.delay_ms < 150, "a frame to beat the direct link")
    report("one way via the global, ms", round(tracer.delay_ms))
    load = Load(net.west, net.east, sizes=1000, rate=rate)
    load.wait_for_progress(400)
    net.set_delays(direct_ms=30, via_ms=300)
    report("seconds to move to the direct link", tracer.wait_for(net.east))
    load.wait_for_progress(400)
    net.set_delays(direct_ms=300, via_ms=30)
    report("seconds to move back", tracer.wait_for(net.hub, net.east))
    load.finish()
    assert net.west.metric("route_changes_total", destination="east_gw") >= 2


def test_neither_a_wobble_nor_saturation_moves_a_route(world):
    net = Triangle(world, direct_ms=30, via_ms=60, **ROUTE_ALONE)
    tracer = Tracer(net.west, net.east)
    tracer.wait_for(net.east)
    for direct_ms in 30, 35, 30, 35, 30:
        net.set_delays(direct_ms, via_ms=30)
        watch(tracer, 1.2, net.west, net.east)
    load = Load(net.west, net.east)
    load.wait_for_progress(1000)
    watch(tracer, 6, net.west, net.east)
    report("one way behind the load, ms", round(tracer.delay_ms))
    load.finish()


def test_without_cost_routing_the_path_has_the_fewest_hops(world):
    net = Triangle(world, direct_ms=100, net_cost_routing=False)
    tracer = Tracer(net.west, net.east)
    load = Load(net.west, net.east, rate=200)
    tracer.wait_for(net.east)
    net.direct.cut()
    tracer.wait_for(net.hub, net.east)
    net.direct.restore()
    tracer.wait_for(net.east)
    load.finish()


def test_a_gateway_relays_nothing_over_links_that_it_marks_no_transit(world):
    ship = world.gateway("ship", net_no_transit_links="east_gw,west_gw")
    east = world.gateway("east", regional_peers=ship.address)
    west = world.prepare("west", regional_peers=ship.address)
    world.wire(west, east, rtt_ms=80)
    for peer in ship, east:
        wait_until_linked(west.start() if peer is ship else west, peer)
    wait_until_linked(east, ship)
    Tracer(west, ship).wait_for(ship)
    watch(Tracer(west, east), 0.5, west, east)


def test_the_mesh_is_reported_in_crescos_shapes(world):
    net = Triangle(world, direct_ms=200, via_ms=20, net_route_advertise_interval_sec=1)
    net.west.wait_for_path(net.hub, net.east)
    route = wait_for(
        lambda: (r := net.west.route(net.east))["directRtt"] > 0 and r["viaGRtt"] > 0 and r,
        "probes",
    )
    assert route["choice"] == "via-G" and route["directRtt"] >= 200 and route["viaGRtt"] >= 20
    state = json.loads(net.west.cli("routes", "--json").stdout)
    assert state["observer"] == "west_gw" and abs(state["ts"] / 1000 - time.time()) < 600
    assert {node["node"]: (node["role"], node["addrs"]) for node in state["nodes"]} == {
        gateway.node: ("global" if gateway is net.hub else "region", [gateway.address])
        for gateway in (net.hub, net.east, net.west)
    }
    assert len(state["edges"]) == 6 and all(edge["conns"] == 4 for edge in state["edges"])
    assert b"global_gw > east_gw" in net.west.cli("routes").stdout

    pings = json.loads(
        net.west.cli("ping", "east_gw", "--count", 3, "--interval-ms", 1, "--json").stdout
    )
    assert (pings["sent"], pings["received"], pings["hops"]) == (3, 3, ["global_gw", "east_gw"])
    assert 20 <= pings["p50_ms"] <= pings["p99_ms"]
    assert b"no such node" in net.west.cli("ping", "south_gw").stderr

    plain = net.west.subscribe("--count", 1)
    frames = map(
        json.loads, net.west.subscribe("--adverts", "--json", "--count", 9).output().splitlines()
    )
    adverts = {}
    for frame in frames:
        assert (frame["properties"], frame["priority"]) == ({"cresco_msg_type": "route_lsa"}, 0)
        adverts[json.loads(frame["text"])["node"]] = json.loads(frame["text"])
    rtt_ms, _, lanes = dict(zip(adverts["east_gw"]["edgePaths"], adverts["east_gw"]["edgesNum"]))[
        "west_gw"
    ]
    assert rtt_ms >= 200 and lanes == 4
    net.east.publish(b"the first frame\n")
    assert plain.output() == b"the first frame\n"


def test_lanes_are_added_under_load_and_removed_again(bridge):
    west, east, proxy = bridge(
        dataplane_shards=1,
        net_autotune_interval_sec=1,
        net_autotune_cooldown_ms=0,
        net_connections_max=3,
    )
    proxy.bytes_per_s = 4e6
    load = Load(east, west, sizes=1000)
    wait_for(lambda: [edge["conns"] for edge in west.network_state()["edges"]] == [3, 3], "lanes")
    load.wait_for_progress(5000)
    proxy.bytes_per_s = None
    load.finish()
    wait_for(lambda: len(west.link(east)["lanes"]) == 1, "the spare lanes to go")
    assert west.link(east)["last_error"] == east.link(west)["last_error"] == ""


@needs_root
@pytest.mark.parametrize("direct_ms", [16, 60])
def test_a_region_finds_a_direct_link_and_keeps_it_only_if_it_wins(world, direct_ms):
    hosts = {name: world.host(name) for name in ("global", "east", "west")}
    for net, (a, b, rtt_ms) in enumerate(
        [("east", "global", 22), ("west", "global", 22), ("west", "east", direct_ms)]
    ):
        ends = [(hosts[a], f"10.0.{net}.1/24"), (hosts[b], f"10.0.{net}.2/24")]
        world.cleanup.enter_context(delay_line(world, f"line{net}", ends, rtt_ms))
    common = {"broker_bind_address": "0.0.0.0", "net_infer_networks": "10.0.2.0/24"}
    hub = world.gateway("global", host=hosts["global"], is_global=True, **common)
    east, west = (
        world.gateway(
            name, host=hosts[name], global_controller_host=f"10.0.{net}.2:{hub.port}", **common
        )
        for net, name in enumerate(["east", "west"])
    )
    west.wait_for_path(hub, east)
    tracer = Tracer(west, east)
    if direct_ms < 44:
        report("seconds to infer and adopt a link", tracer.wait_for(east))
        assert west.wait_for_link(east)["inferred"]
        wait_for(lambda: tracer.trail() and tracer.delay_ms < 22, "a frame to beat the global")
        report("one way on it, ms", round(tracer.delay_ms))
    else:
        while "no better than the way round" not in west.process.log() + east.process.log():
            watch(tracer, 0.1, west, hub, east)
        assert west.metric("route_changes_total", destination="east_gw") == 0
