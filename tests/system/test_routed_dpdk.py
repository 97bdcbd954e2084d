"""DPDK lanes between two hosts with a router, firewall and NAT in between."""

import random
import signal
import socket

import pytest

from testbed import Load, RoutedHosts, wait_for, wait_until_linked
from topologies import needs_root

pytestmark = needs_root
SHAPES = {"one_worker": (1, 4, 3), "three_workers": (3, 2, 5)}


class Network:
    """West dials east."""

    def __init__(self, world, driver="af_xdp", shape="one_worker"):
        workers, west_shards, east_shards = SHAPES[shape]
        hosts = RoutedHosts(
            world,
            driver,
            workers=workers,
            unreachable_after_ms=60_000,
            redial_max_ms=1000,
            net_autotune=False,
        )
        self.router = hosts.router
        self.east = hosts.gateway("east", dataplane_shards=east_shards)
        self.west = hosts.gateway("west", self.east, dataplane_shards=west_shards)
        self.wait_for("dpdk")

    def wait_for(self, transport):
        wait_until_linked(self.west, self.east, transport=transport)

    def send_to_east(self, datagrams):
        with self.router.entered(), socket.socket(type=socket.SOCK_DGRAM) as sender:
            for datagram in datagrams:
                sender.sendto(datagram, ("10.1.2.1", 32010))


@pytest.mark.parametrize("driver", ["af_xdp", "af_packet"])
def test_frames_cross_a_router_both_ways_and_the_port_answers_ping(world, driver):
    net = Network(world, driver)
    for load in [Load(net.west, net.east), Load(net.east, net.west, topic="back")]:
        load.finish()
    assert driver in net.east.status()["dpdk"]["driver"]
    net.router.run("ping -c 1 -w 30 10.1.2.1")


@pytest.mark.parametrize("driver", ["af_xdp", "af_packet"])
def test_lanes_and_a_feed_cross_an_ipv6_router(world, driver):
    hosts = RoutedHosts(world, driver)
    east = hosts.prepare("east", feeds_in="readings listen=[2001:db8:1::1]:5000")
    west = hosts.prepare("west", east)
    hosts.router.run("sysctl -qw net.ipv6.conf.all.forwarding=1")
    for net, gateway, router in (1, east, "fe80::fe"), (2, west, "2001:db8:2::fe"):
        for address in "fe80::fe", f"2001:db8:{net}::fe":
            hosts.router.run(f"ip address add {address}/64 dev {gateway.region} nodad")
        hosts.router.run(f"ethtool -K {gateway.region} tx off")
        gateway.settings.update(dpdk_address=f"2001:db8:{net}::1/64", dpdk_router=router)
        gateway.start()
    wait_until_linked(west, east, transport="dpdk")
    Load(west, east).finish()
    hosts.router.run("ping -c 1 -w 30 2001:db8:1::1")

    subscriber = west.subscribe("readings", "--count", 1)
    with hosts.router.entered(), socket.socket(socket.AF_INET6, socket.SOCK_DGRAM) as sender:
        sender.sendto(b"21.5", ("2001:db8:1::1", 5000))
    assert subscriber.output().strip() == b"21.5"


@pytest.mark.parametrize("driver", ["af_xdp", "af_packet"])
def test_an_interface_that_goes_down_or_away_is_taken_back(world, driver):
    net = Network(world, driver, "three_workers")
    load, host = Load(net.west, net.east, rate=1000), net.east.host
    net.router.run("ip link set east down")
    net.wait_for("uring")
    assert net.east.metric("dpdk_port_up") == 0
    net.router.run("ip link set east up")
    for _ in range(3):  # af_xdp's driver loses a ring of buffers each time.
        net.wait_for("dpdk")
        load.wait_for_progress()
        host.run("ip link delete fast")
        net.wait_for("uring")
        wait_for(lambda: "out of service: it was removed" in net.east.health()[1], "a warning")
        host.connect("fast", None, net.router, "east", "10.1.2.254/24")
    net.wait_for("dpdk")
    load.finish()


@pytest.mark.parametrize("shape", SHAPES)
def test_blocked_udp_falls_back_to_uring_and_returns(world, shape):
    net = Network(world, shape=shape)
    load = Load(net.west, net.east)
    load.wait_for_progress()
    net.router.drop_forwarded("meta l4proto udp")
    net.wait_for("uring")
    assert "UDP does not get through" in net.west.link(net.east)["transport_note"]
    for gateway in net.west, net.east:
        wait_for(lambda: "not on dpdk: UDP does not" in gateway.health()[1], "a warning")
        assert gateway.metric("link_dpdk_fallback") == 1
    load.wait_for_progress()
    net.router.nft("")
    net.wait_for("dpdk")
    assert net.west.metric("link_dpdk_fallback") == 0 and "dpdk" not in net.west.health()[1]
    load.finish()


@pytest.mark.parametrize("shape", SHAPES)
def test_lanes_follow_a_nat_rebinding(world, shape):
    net = Network(world, shape=shape)

    def translate(offset):
        """Stateless, so that the change takes effect at once, as when a NAT has forgotten all."""
        net.router.nft(
            f"""table ip test {{ chain c {{ type filter hook prerouting priority -300;
            ip saddr 10.2.2.1 udp dport 32010 udp sport set udp sport ^ {offset} \
                ip saddr set 10.9.{offset}.1
            ip daddr 10.9.{offset}.1 udp sport 32010 udp dport set udp dport ^ {offset} \
                ip daddr set 10.2.2.1
            }}; }}"""
        )

    loads = [Load(net.west, net.east), Load(net.east, net.west, topic="back")]
    lanes = net.west.link(net.east)["lanes_wanted"]
    for count, offset in enumerate([1, 2], 1):
        for load in loads:
            load.wait_for_progress()
        translate(offset)
        net.east.wait_for_metric("dpdk_rebindings_total", count * lanes - 1)
    for load in loads:
        load.finish()
    assert net.west.link(net.east)["last_error"] == "", "the same lanes should have gone on"


def test_lanes_shrink_their_packets_when_large_ones_vanish(world):
    net = Network(world)
    load = Load(net.west, net.east)
    load.wait_for_progress(500)
    net.router.drop_forwarded("meta l4proto udp ip length > 1300")
    net.west.wait_for_metric("dpdk_mtu_black_holes_total")
    load.finish()
    assert net.west.link(net.east)["transport"] == "dpdk"


def test_small_packets_do_not_keep_a_dead_lane_alive(world):
    net = Network(world)
    load = Load(net.west, net.east)
    load.wait_for_progress()
    net.router.drop_forwarded("meta l4proto udp ip length > 400")
    wait_for(lambda: "silent" in net.east.process.log(), "the lanes to be given up")
    load.finish()


def test_a_restart_gets_the_same_af_xdp_queue(world):
    net = Network(world)
    for _ in range(3):
        net.east.process.signal(signal.SIGKILL)
        net.east.start()
        net.wait_for("dpdk")
    Load(net.west, net.east).finish()


def test_garbage_and_unfinished_checksums_are_dropped_and_counted(world):
    net = Network(world)
    load = Load(net.west, net.east, sizes="1000", rate=1000)
    net.send_to_east([b"left to the offload"] * 10)
    net.east.wait_for_metric("dpdk_packets_dropped_total", 9, reason="partial_checksum")
    net.east.process.wait_for_log("ethtool -K")

    net.router.run("ethtool -K east tx off")
    noise = random.Random(1)
    before = net.east.metric("dpdk_packets_dropped_total")
    net.send_to_east(noise.randbytes(noise.randrange(1400)) for _ in range(200))
    net.east.wait_for_metric("dpdk_packets_dropped_total", before + 199)
    load.finish()
    assert net.west.link(net.east)["last_error"] == ""
