"""UDP feeds: datagrams become frames and frames datagrams, and every one is accounted for."""

import json
import os
import random
import signal
import socket
import struct

import pytest

import native
from allocations import Allocations
from testbed import BUILD, MIB, PATIENCE_S, run, wait_for
from testbed.testpmd import Testpmd

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="network namespaces need root")
UDP_BYTES_MAX = 65507
MAC = "02:00:00:00:00:02"

# Nothing holds a UDP port until its gateway binds it, so these tests take turns in one process.
pytestmark = pytest.mark.xdist_group("udp")


@pytest.fixture
def udp(world):
    """Makes a socket that is bound to a free port."""

    def make(ip="127.0.0.1", port=0):
        made = socket.socket(socket.AF_INET6 if ":" in ip else socket.AF_INET, socket.SOCK_DGRAM)
        world.cleanup.enter_context(made)
        made.settimeout(PATIENCE_S)
        made.bind((ip, port))
        return made

    return make


@pytest.fixture
def free_address(world):
    """Its TCP twin stays bound, which keeps other tests from choosing the same."""
    return lambda: ("127.0.0.1", world.free_port())


def text(address):
    return f"[{address[0]}]:{address[1]}" if ":" in address[0] else f"{address[0]}:{address[1]}"


def passed(gateway, direction, **labels):
    return gateway.metric("feed_datagrams_total", direction=direction, **labels)


def dropped(gateway, **labels):
    return gateway.metric("feed_datagrams_dropped_total", **labels)


def wait_for_feeds(gateway):
    """Until they run, and every linked gateway knows what they subscribe to."""
    wait_for(lambda: all(feed["state"] == "up" for feed in gateway.status()["feeds"]), "the feeds")
    with native.Client(gateway) as client:
        client.subscribe(b"later")
    return gateway


def test_datagrams_of_every_size_cross_two_gateways_whole(bridge, udp, free_address):
    sender, receiver, inlet = udp(), udp(), free_address()
    west, east, _ = bridge(
        workers=2,
        west={"feeds_in": f"ticks listen={inlet[1]}"},
        east={"feeds_out": f"ticks to={text(receiver.getsockname())}"},
    )
    wait_for_feeds(east)
    payloads = [random.randbytes(size) for size in (0, 1, 0, 0, 1472, 1473, 40_000, UDP_BYTES_MAX)]
    for payload in payloads:
        sender.sendto(payload, inlet)
        assert receiver.recv(1 << 16) == payload
    burst = [b"%d" % number for number in range(200)]
    for payload in burst:
        sender.sendto(payload, inlet)
    assert [receiver.recv(100) for _ in burst] == burst

    wait_for(lambda: passed(east, "out") == passed(west, "in") == 208, "the counters")
    sent_bytes = sum(map(len, payloads + burst))
    assert west.metric("feed_bytes_total") == east.metric("feed_bytes_total") == sent_bytes
    assert dropped(west) == dropped(east) == 0
    assert f"ticks  in         {text(inlet)}" in west.cli("status").stdout.decode()


def test_a_feed_has_a_topic_a_key_a_tenant_and_a_selector(world, udp, free_address):
    own, other, sharded, receiver = free_address(), free_address(), free_address(), udp()
    gateway = world.gateway(
        "east",
        feeds_in=f"a listen={own[1]} topic=t key=sensor-stream, b listen={other[1]} topic=t "
        f"tenant=acme, c listen={sharded[1]} topic=global.event.2 tier=telemetry",
        feeds_out=f"""d to={text(receiver.getsockname())} topic=u selector="n IN ('a', 'b')" """,
    )
    wait_for_feeds(gateway)
    with native.Client(gateway) as client:
        client.subscribe(b"t").subscribe(b"global.event.2", 2)
        udp().sendto(b"acme's", other)
        gateway.wait_for_metric("frames_dropped_total", reason="no_subscriber")
        udp().sendto(b"ours", own)
        assert client.read_record() == (native.DELIVER, 1, native.frame(b"t", b"ours", -2005622541))
        udp().sendto(b"two", sharded)
        frame = native.frame(b"global.event", b"two", 2, native.TELEMETRY)
        assert client.read_record() == (native.DELIVER, 2, frame)
    for value in "cb":
        gateway.publish(value.encode(), "u", "--property", f"n={value}")
    assert receiver.recv(100) == b"b"


def test_ipv6(world, udp, free_address):
    try:
        sender, receiver = udp("::1"), udp("::1")
    except OSError:
        pytest.skip("this host has no IPv6")
    inlet = ("::1", free_address()[1])
    outlet = text(receiver.getsockname())
    gateway = world.gateway("east", feeds_in=f"t listen={text(inlet)}", feeds_out=f"t to={outlet}")
    wait_for_feeds(gateway)
    payload = random.randbytes(65527)
    sender.sendto(payload, inlet)
    assert receiver.recv(1 << 16) == payload


def test_what_cannot_be_sent_is_counted_and_holds_up_nothing(world, udp, free_address):
    target = free_address()
    gateway = wait_for_feeds(world.gateway("east", feeds_out=f"t to={text(target)}"))
    with native.Client(gateway) as publisher:
        publisher.publish(b"t", b"answered by ICMP port unreachable")
        gateway.wait_for_metric("feed_datagrams_total")
        receiver = udp(*target)
        sizes = [1, UDP_BYTES_MAX + 1, 2, 1 << 16, 3, MIB, 4]
        for size in sizes:
            publisher.publish(b"t", bytes(size))
        assert [len(receiver.recv(1 << 16)) for _ in range(4)] == [1, 2, 3, 4]
    assert dropped(gateway, reason="too_large") == dropped(gateway) == 3


def test_the_kernels_overflows_are_counted(world, udp, free_address):
    sender, inlet = udp(), free_address()
    gateway = world.gateway("east", feeds_in=f"t listen={inlet[1]}")
    gateway.process.signal(signal.SIGSTOP)
    for _ in range(500):
        sender.sendto(bytes(60_000), inlet)
    gateway.process.signal(signal.SIGCONT)
    wait_for(lambda: passed(gateway, "in") + dropped(gateway) == 500, "every datagram's counter")
    assert 0 < dropped(gateway, reason="socket_overflow") < 500


def test_a_waiting_subscriber_makes_the_feed_shed_and_gets_the_rest_in_order(
    world, udp, free_address
):
    sender, inlet = udp(), free_address()
    gateway = world.gateway(
        "east", feeds_in=f"t listen={inlet[1]} backlog=128KiB", subscriber_buffer_bytes="64KiB"
    )
    with native.Client(gateway) as subscriber:
        subscriber.subscribe(b"t")
        sent = 0

        def is_shedding():
            nonlocal sent
            for _ in range(20):
                sender.sendto(struct.pack("<I", sent).ljust(1000 + sent % 4000), inlet)
                sent += 1
            return dropped(gateway, reason="backlog_full") > 100

        wait_for(is_shedding, "a full backlog")
        assert gateway.metric("feed_backlog_bytes") > 120_000
        bodies = []

        def has_all():
            bodies.extend(subscriber.receive(passed(gateway, "in") - len(bodies)))
            return len(bodies) + dropped(gateway) == sent

        wait_for(has_all, "every datagram to arrive or be counted")
    numbers = [struct.unpack_from("<I", body)[0] for body in bodies]
    assert [len(body) for body in bodies] == [1000 + number % 4000 for number in numbers]
    assert numbers == sorted(set(numbers))


def test_a_feed_that_cannot_run_stops_the_start_and_says_why(world, udp):
    def refusal(*defines):
        quiet = [f"-Dstate_dir={world.dir}/state", "-Dadmin_port=0", "-Dworkers=1"]
        result = run(BUILD / "trunklined", *quiet, *defines, text=True)
        assert result.returncode == 1
        return result.stderr

    taken = udp().getsockname()[1]
    assert 'feed "t": cannot bind its address: Address' in refusal(f"-Dfeeds_in=t listen={taken}")
    assert "column 4" in refusal("--check", f"-Dfeeds_out=t to={taken} selector='a >'")
    assert "no wildcards" in refusal("--check", f"-Dfeeds_in=t listen={taken} topic=a.*")
    assert "no such shard" in refusal("--check", f"-Dfeeds_in=global.event.4 listen={taken}")
    second = ["-Dfeed_dpdk_device=net_memif0,role=server", "-Dfeed_dpdk_address=198.18.0.2/24"]
    first = [f"-D{key}={value}" for key, value in world.memif("server").items()]
    assert "feed_dpdk_device: the other port has this name" in refusal("--check", *first, *second)


@needs_root
def test_a_gateway_does_not_take_its_own_datagrams_back(world, udp):
    """Both by a wildcard address, which the config cannot see through, and by multicast."""
    host, neighbour = world.host("gateway"), world.host("neighbour")
    host.connect("eth0", "192.0.2.1/24", neighbour, "eth0", "192.0.2.2/24")
    group = ("239.1.2.3", 5001)
    gateway = world.gateway(
        "east",
        host=host,
        feeds_in=f"one listen=0.0.0.0:5000, many listen={text(group)} interface=eth0",
        feeds_out=f"one to=192.0.2.1:5000, many to={text(group)} interface=eth0, "
        "lost to=198.51.100.1:9 topic=one",
    )
    wait_for_feeds(gateway)
    with world.inside(neighbour):
        sender, member = udp("192.0.2.2"), udp(*group)
    own = socket.inet_aton("192.0.2.2")
    member.setsockopt(socket.SOL_IP, socket.IP_ADD_MEMBERSHIP, socket.inet_aton(group[0]) + own)
    sender.setsockopt(socket.SOL_IP, socket.IP_MULTICAST_LOOP, 0)
    sender.sendto(b"to one", ("192.0.2.1", 5000))
    sender.sendto(b"to many", group)
    payload, (source, _) = member.recvfrom(100)
    assert (payload, source) == (b"to many", "192.0.2.1")
    for feed in "one", "many":
        gateway.wait_for_metric("feed_datagrams_dropped_total", feed=feed, reason="looped")
        assert passed(gateway, "in", feed=feed) == 1
    gateway.wait_for_metric("feed_datagrams_dropped_total", feed="lost", reason="no_route")


def test_feeds_share_the_lanes_port(world, bridge):
    """West's feed sends to east's, on the memif that their lanes use, and to a silent address."""
    allocations = Allocations(world)
    west, east, _ = bridge(
        "dpdk",
        workers=2,
        environment=allocations.environment,
        west={
            "feeds_out": "mute from=192.0.2.2 to=192.0.2.9:5000, "
            "there from=192.0.2.2 to=192.0.2.1:5000"
        },
        east={"feeds_in": "back listen=192.0.2.1:5000 key=a"},
    )
    wait_for_feeds(west)
    assert east.status()["feeds"][0]["worker"] == 1, "the worker without a hardware queue"
    with native.Client(west) as subscriber, native.Client(west) as publisher:
        subscriber.subscribe(b"back")
        publisher.publish(b"mute", b"nobody answers ARP")
        publisher.publish(b"there", bytes(1473))
        by_workers = allocations.by_started_workers(west, east)
        for _ in range(5):
            payloads = [random.randbytes(size) for size in (0, 1, 18, 1472) * 250]
            for payload in payloads:
                publisher.publish(b"there", payload)
            assert subscriber.receive(len(payloads)) == payloads
        assert allocations.by_workers() == by_workers, "workers do not allocate"
    west.wait_for_metric("feed_datagrams_dropped_total", feed="mute", reason="no_neighbour")
    assert dropped(west, feed="there") == dropped(west, reason="too_large") == 1


def feed_port(world, name, address, role="server"):
    return {
        "feed_dpdk_device": f"net_memif1,role={role},socket={world.dir}/{name},mac={MAC}",
        "feed_dpdk_address": address,
    }


def test_a_second_port_finds_a_late_peer_while_the_lanes_run(world, bridge):
    west, east, _ = bridge(
        "dpdk",
        west={
            **feed_port(world, "side", "198.18.0.1/24", "client"),
            "feeds_out": "t from=198.18.0.1 to=198.18.0.2:5000",
        },
    )
    wait_for_feeds(west)
    east.publish(b"early\n", "t")
    west.wait_for_metric("feed_datagrams_dropped_total", reason="link_down")
    settings = {**feed_port(world, "side", "198.18.0.2/24"), "feeds_in": "t listen=198.18.0.2:5000"}
    north = world.gateway("north", **settings)
    subscriber = north.subscribe("t", "--count", 1)
    west.wait_for_metric("dpdk_port_up", port="feeds")
    east.publish(b"late\n", "t")
    assert subscriber.output() == b"late"
    assert west.link(east)["transport"] == "dpdk"


def test_testpmd_drives_a_feed_through_two_gateways_into_testpmd(world, bridge):
    packets = int(os.environ.get("TRUNKLINE_FEED_PACKETS", 50_000))
    size, arp_size = 200, 60
    west, east, _ = bridge(
        "dpdk",
        west={
            **feed_port(world, "source", "198.18.0.2/24"),
            "feeds_in": "t listen=198.18.0.2:5000",
        },
        east={
            **feed_port(world, "sink", "198.19.0.2/24"),
            "feeds_out": "t from=198.19.0.2 to=198.19.0.1:5000 mac=02:00:00:00:00:01",
            "subscriber_buffer_bytes": "2MiB",
        },
    )
    wait_for_feeds(east)
    sink = Testpmd(world, "sink", f"{world.dir}/sink", "--forward-mode=rxonly")
    source = Testpmd(
        world,
        "source",
        f"{world.dir}/source",
        *("--forward-mode=txonly", f"--txpkts={size}", f"--eth-peer=0,{MAC}"),
        *("--tx-ip=198.18.0.1,198.18.0.2", "--tx-udp=5000"),
    )
    for gateway in west, east:
        gateway.wait_for_metric("dpdk_port_up", port="feeds")

    def arrived():
        """The port also announces itself by ARP, and the bytes tell the two kinds apart."""
        stats = sink.stats()
        return (stats.rx_bytes - arp_size * stats.rx_packets) / (size - arp_size)

    def drops():
        at_port = {"port": "feeds", "layer": "port"}
        return sum(
            dropped(each)
            + each.metric("frames_dropped_total")
            + each.metric("dpdk_packets_dropped_total", **at_port)
            for each in (west, east)
        )

    source.start()  # Nobody reads yet, so this is overload on any machine.
    east.wait_for_metric("frames_dropped_total", reason="slow_subscriber")
    sink.start()
    east.wait_for_metric("feed_datagrams_total", above=packets)
    source.stop()
    sent = source.stats().tx_packets
    wait_for(lambda: arrived() + drops() == sent, f"{sent} packets to arrive or be counted")
    print(f"[ MEASURED ] testpmd sent {sent}; {arrived():.0f} arrived, {drops():.0f} were shed")
    assert arrived() == passed(east, "out") > packets

    # The generator goes, and the lanes on the other memif do not notice.
    source.process.kill()
    wait_for(lambda: west.metric("dpdk_port_up", port="feeds") == 0, "the port to go down")
    before = arrived()
    west.publish(bytes(size - 42), "t", "--chunk", size)
    wait_for(lambda: arrived() == before + 1, "a frame from a client")
    assert west.link(east)["transport"] == "dpdk" and not west.link(east)["last_error"]


def test_the_zero_loss_search_runs():
    flags = ["--seconds", 0.1, "--rounds", 1, "--line-rate", 0.001, "--json"]
    result = run(BUILD / "trunkline-perf", "feed", *flags)
    assert result.returncode == 0, result.stderr
    assert [row["size"] for row in json.loads(result.stdout)["rows"]] == ["64", "IMIX", "1518"]
