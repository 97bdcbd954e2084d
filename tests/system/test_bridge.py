"""What two linked gateways do for their clients."""

import json
import random

import pytest

import native
from testbed import BUILD, MIB, Load, must_run, wait_for, wait_until_linked


def test_frames_of_every_size_arrive_whole(bridge, transport):
    noise = random.randbytes(64 * MIB)  # First, since it holds the GIL and so silences the proxy.
    west, east, _ = bridge(transport)
    edges = [48 * 1024, 260 * 1024, 520 * 1024]  # Where a frame starts to take another path.
    sizes = [0, 1, *(edge - 17 + step for edge in edges for step in (-1, 0, 1)), 64 * MIB, 0]
    with native.Client(east) as subscriber, native.Client(west) as publisher:
        subscriber.subscribe(b"t")
        for size in sizes:
            publisher.publish(b"t", noise[:size])
            publisher.flush()
            assert subscriber.receive(1) == [noise[:size]], size


def test_a_file_goes_through_pub_and_sub_both_ways(bridge, transport):
    west, east, _ = bridge(transport)
    data = (BUILD / "trunklined").read_bytes()[: 16 * MIB]
    for source, sink in (west, east), (east, west):
        subscriber = sink.subscribe("--bytes", len(data))
        source.publish(data, "--chunk", 100_000)
        assert subscriber.output() == data


def test_largest_frames_from_several_publishers_do_not_wait_for_each_other(bridge):
    west, east, _ = bridge()
    loads = [Load(west, east, sizes=str(64 * MIB), topic=f"t{i}") for i in range(3)]
    for load in loads:
        load.finish(frames=2)


def test_properties_kind_and_priority_cross_the_link(bridge):
    west, east, _ = bridge()
    subscriber = east.subscribe("--json", "--count", 1)
    west.publish(b"21.5\n", "--key", "sensor-stream", "--priority", 7, "--property", "floor:int=3")
    assert json.loads(subscriber.output()) == {
        "type": "frame",
        "topic": "global.event",
        "key_hash": -2005622541,
        "priority": 7,
        "properties": {"floor": 3},
        "text": "21.5",
    }


def test_a_frame_crosses_only_if_someone_wants_it(bridge):
    west, east, _ = bridge(east={"dataplane_shards": 3})
    with native.Client(east) as subscriber, native.Client(west) as publisher:
        subscriber.subscribe(b"global.event.1")
        for key in range(-12, 12):
            publisher.publish(b"global.event", b"%d" % key, key)
            publisher.publish(b"unwanted", b"x" * 10_000, key)
        publisher.flush()
        assert sorted(map(int, subscriber.receive(8))) == [*range(-11, 12, 3)]
        assert west.metric("flow_frames_total", direction="sent") == 8
        assert west.link(east)["bytes_sent"] < 10_000

        assert subscriber.request(native.UNSUBSCRIBE, 1)[0] == native.DONE
        subscriber.subscribe(b"other", 2)  # Its answer shows that west has heard of both changes.
        publisher.publish(b"global.event", b"late", 1)
        publisher.flush()
        assert west.metric("flow_frames_total", direction="sent") == 8


def test_each_matching_subscription_gets_one_copy_from_one_crossing(bridge):
    west, east, _ = bridge(workers=3)
    topics = [
        (east, "global.event"),
        (east, "global.event"),
        (east, "global.event.3"),
        (west, "global.event"),
    ]
    subscribers = [gateway.subscribe(topic, "--count", 2) for gateway, topic in topics]
    west.publish(b"one\ntwo\n", "--key", "sensor-stream")
    assert [subscriber.output() for subscriber in subscribers] == [b"one\ntwo\n"] * 4
    assert west.metric("flow_frames_total", direction="sent", shard=3) == 2


def test_narrow_scopes_do_not_ride_along_with_wanted_frames(bridge):
    west, east, _ = bridge()
    topics = [b"agent.event", b"region.event", b"t"]
    with native.Client(east) as subscriber, native.Client(west) as publisher:
        for number, topic in enumerate(topics, 1):
            subscriber.subscribe(topic, number)
        frames = [native.record(native.PUBLISH, body=native.frame(t, t)) for t in topics * 100]
        publisher.socket.sendall(b"".join(frames))
        assert subscriber.receive(100) == [b"t"] * 100


@pytest.mark.parametrize("topic", ["agent.event", "region.event"])
def test_narrow_scopes_stay_at_home(bridge, topic):
    west, east, _ = bridge()
    far, near = east.subscribe(topic, "--count", 1), west.subscribe(topic, "--count", 1)
    west.publish(b"west\n", topic)
    east.publish(b"east\n", topic)
    assert (near.output(), far.output()) == (b"west\n", b"east\n")
    assert west.metric("flow_frames_total") == 0


def test_there_is_a_lane_for_each_shard_or_one_for_all(bridge):
    west, east, _ = bridge(workers=2, west={"dataplane_shards": 2}, east={"dataplane_shards": 5})
    assert [lane["worker"] for lane in west.link(east)["lanes"]] == [0, 1, 0, 1, 0]
    east.stop()
    east.settings["dataplane_parallel_connections"] = "false"
    wait_until_linked(west, east.start(), lanes_wanted=1)
    Load(west, east).finish()


def test_a_link_is_on_uring_if_one_end_lacks_dpdk(world, bridge):
    west, east, _ = bridge(east=world.memif("server"))
    assert east.link(west)["transport_note"] == "west_gw has no DPDK port"
    assert east.metric("link_dpdk_fallback") == 0 and "dpdk" not in east.health()[1]


def test_ports_of_two_address_families_link_on_uring_and_say_why(world):
    east = world.gateway("east", **world.memif("server") | {"dpdk_address": "2001:db8::1/64"})
    west = world.gateway("west", regional_peers=east.address, **world.memif("client"))
    wait_until_linked(west, east, transport="uring")
    assert "not on dpdk: one DPDK port has an IPv4 address" in west.health()[1]
    assert b"uring" in west.cli("status").stdout


@pytest.mark.parametrize("mtu", [1500, 9000])
def test_sealed_packets_of_either_size_change_keys_and_status_names_the_cipher(bridge, mtu):
    west, east, _ = bridge("dpdk", dpdk_mtu=mtu, tls_rekey_records=16)
    Load(west, east).finish(frames=500)
    for gateway in west, east:
        gateway.wait_for_metric("link_key_updates_total", 4)
        assert gateway.metric("dpdk_packets_dropped_total", reason="bad_tag") == 0
    sent = west.metric("dpdk_bytes_total", direction="sent")
    assert (sent / west.metric("dpdk_packets_total", direction="sent") > 1514) == (mtu > 1500)

    cipher = west.status()["cipher"]
    assert cipher == "OpenSSL" or cipher.startswith("intel-ipsec-mb, ")
    assert f"Cipher: {cipher}\n".encode() in west.cli("status").stdout


def test_clients_connect_over_mutual_tls(world, bridge):
    west, east, _ = bridge(east={"client_port": world.free_port()})
    files = world.credentials("east", "app")
    remote = [
        BUILD / "trunkline",
        "--connect",
        f"127.0.0.1:{east.settings['client_port']}",
        *(part for key, path in files.items() for part in ("--" + key.replace("_", "-"), path)),
    ]
    data = random.randbytes(5 * MIB)
    subscriber = world.spawn("sub", *remote, "sub", "--bytes", 2 * len(data))
    subscriber.wait_for_log("subscribed")
    assert (
        "east_app"
        in json.loads(must_run(*remote, "status", "--json"))["subscriptions"][0]["client"]
    )
    west.publish(data, "--whole")
    must_run(*remote, "pub", "--chunk", 1000, input=data)
    assert subscriber.output() == 2 * data


def test_a_subscriber_outlives_its_gateway_and_is_told_of_the_gap(bridge):
    west, east, _ = bridge()
    subscriber = east.subscribe("--count", 1)
    east.kill()
    east.start()
    subscriber.wait_for_log("reconnected")
    wait_until_linked(west, east)
    west.publish(b"after\n")
    assert subscriber.wait() == 1
    assert subscriber.out_path.read_bytes() == b"after\n"


def test_a_frame_that_expires_on_the_way_is_dropped_and_counted(world, bridge):
    west, east, proxy = bridge()
    subscriber = east.subscribe("--count", 1)
    proxy.rtt_ms = 600
    west.publish(b"stale\n", "--ttl-ms", 250)
    west.publish(b"fresh\n", "--ttl-ms", 600_000)
    assert subscriber.output() == b"fresh\n"
    # On a busy host it can expire before it leaves, and is then its origin's to count.
    assert sum(end.metric("frames_dropped_total", reason="expired") for end in (west, east)) == 1


def test_a_gateway_without_certificates_serves_local_clients(world):
    gateway = world.gateway("alone", tls_ca=None, tls_cert=None, tls_key=None)
    Load(gateway, gateway).finish()
    wait_for(lambda: gateway.metric("pool_used_bytes") == 0, "all buffers to be freed")
