"""What a reload changes in a running gateway, and what it leaves."""

import contextlib
import json
import os
import signal
import socket

import pytest

import native
from edges import KEY, listeners, wsapi_trust
from raw_stomp import RawStomp, RawWebSocket, connect, trusting
from reloading import edit, from_file, linked_from_files, refusal, reload
from test_tunnels import Target, assert_reset, read
from testbed import BUILD, MIB, PATIENCE_S, Load, add_tunnel, run, wait_for, wait_until_linked


def test_sighup_reloads_and_the_outcome_is_in_the_log_the_status_and_the_metrics(world):
    gateway = from_file(world, "east")
    assert gateway.status()["reload"] is None
    edit(gateway, clients_max=7, dpdk_mtu=9216)
    gateway.process.signal(signal.SIGHUP)
    gateway.process.wait_for_log(r"error: the reload failed.*gateway.ini:\d+: dpdk_mtu cannot be")
    assert "failed: " in gateway.cli("status", text=True).stdout
    assert gateway.status()["reload"]["result"] == "failed"

    edit(gateway, dpdk_mtu=None)
    gateway.process.signal(signal.SIGHUP)
    gateway.process.wait_for_log("reloaded, and changed clients_max\n")
    assert gateway.status()["reload"]["result"] == "ok"
    assert [gateway.metric("reloads_total", result=each) for each in ("ok", "failed")] == [1, 1]


def test_a_bad_file_changes_nothing_and_says_why(world):
    gateway = from_file(world, "east", clients_max=1)
    seated = world.cleanup.enter_context(native.Client(gateway))
    taken, free = Target(world).port, world.free_port()
    for cause, changes in {
        "allowed: 1 to 1048576": {"subscriptions_max": 0},
        "No such file": {"tls_crl": world.dir / "missing.pem"},
        "no PEM revocation list": {"tls_crl": gateway.keys["tls_ca"]},
        "another name needs a restart": world.credentials("east", "other", "--gateway"),
        "would refuse": {
            **world.credentials("east", "gw", "--gateway", authority="foreign"),
            "tls_ca": gateway.keys["tls_ca"],
        },
        "no longer set": dict.fromkeys(["tls_ca", "tls_cert", "tls_key", "tls_crl"]),
        "Address already in use": {"tunnels": f"a {free} b_gw h:1, b {taken} b_gw h:1"},
    }.items():
        assert cause in refusal(gateway, clients_max=2, **changes)
        with native.Client(gateway) as second:
            assert b"clients_max" in second.greeting[2]
    with pytest.raises(ConnectionRefusedError):
        connect(free)
    gateway.file.unlink()
    assert b"cannot read" in gateway.cli("reload").stderr
    os.mkfifo(gateway.file)
    assert b"is a pipe" in gateway.cli("reload").stderr
    seated.flush()


def test_a_key_that_needs_a_restart_says_so_until_it_is_put_back(world):
    # A thread that is pinned sees fewer cores than the process may use.
    cores = sorted(os.sched_getaffinity(0))
    gateway = from_file(world, "east", workers=1, worker_cores=cores[-1], control_core=cores[0])
    edit(gateway, dataplane_shards=8, link_timeout_ms="3000", clients_max=9, client_max=1)
    result = gateway.cli("reload", text=True)
    assert (result.returncode, result.stdout) == (0, "reloaded, and changed clients_max\n")
    assert "a restart is needed to change dataplane_shards\n" in result.stderr
    assert "unknown key client_max" in result.stderr
    assert "restart is needed to change dataplane_shards" in gateway.cli("status", text=True).stdout
    assert gateway.status()["shards"] == 4
    assert reload(gateway)["needs_restart"] == ["dataplane_shards"]
    assert reload(gateway, dataplane_shards=None)["needs_restart"] == []


def test_new_values_must_fit_the_keys_that_still_have_their_old_ones(world):
    gateway = from_file(world, "east", net_connections_max=8)
    cause = refusal(gateway, net_connections_min=12, net_connections_max=12)
    assert "net_connections_max, which is 8" in cause


def test_only_an_administrator_may_reload(world):
    gateway = from_file(world, "east", client_port=world.free_port())

    def as_tenant(tenant, *verb):
        files = world.credentials("east", "app", "--tenant", tenant)
        flags = [f"--{key.replace('_', '-')}={path}" for key, path in files.items()]
        address = f"127.0.0.1:{gateway.keys['client_port']}"
        return run(BUILD / "trunkline", "--connect", address, *flags, *verb, text=True)

    for tenant in "default", "acme":
        refused = as_tenant(tenant, "reload")
        assert refused.returncode == 1 and "broker_superuser_tenants" in refused.stderr
    assert gateway.metric("reloads_total") == 0
    assert as_tenant("cresco-system", "reload").returncode == 0
    assert json.loads(as_tenant("acme", "status", "--json").stdout)["reload"] is None


def test_limits_reach_the_control_core_and_every_worker(world):
    gateway = from_file(world, "east", workers=2, clients_max=1, subscriptions_max=1)
    clients = [world.cleanup.enter_context(native.Client(gateway)).subscribe(b"a")]

    def subscribe_again(client, number):
        return client.request(native.SUBSCRIBE, number, native.terms(b"b"))[2]

    assert b"subscriptions_max" in subscribe_again(clients[0], 2)
    reload(gateway, clients_max=2, subscriptions_max=3)
    clients.append(world.cleanup.enter_context(native.Client(gateway)).subscribe(b"a"))
    assert [subscribe_again(client, 2) for client in clients] == [b"", b""]
    reload(gateway, tenant_subscriptions_max=4, clients_max=1, queries_max=0)
    assert b"tenant_subscriptions_max" in subscribe_again(clients[0], 3)
    clients[0].publish(b"b", b"both are still served")
    assert [client.receive(1) for client in clients] == [[b"both are still served"]] * 2
    query = gateway.cli("query", "add", "q", "from s select t insert into o", "--input", "t int")
    assert b"queries_max" in query.stderr


def test_a_subscriber_is_held_to_the_new_buffer_and_patience(world):
    gateway = from_file(world, "east")
    world.cleanup.enter_context(native.Client(gateway)).subscribe(b"t")
    reload(gateway, subscriber_buffer_bytes="64 KiB", subscriber_stall_ms=50, store_bytes="1 MiB")
    gateway.publish(bytes(24 * MIB), "t", "--chunk", 65536)
    gateway.wait_for_metric("clients_evicted_total", reason="stalled_subscriber")


def log_in_by(gateway, key):
    stomp = RawStomp(connect(gateway.keys["stomp_port"]))
    return stomp if stomp.ask("CONNECT", {"passcode": key}).command == "CONNECTED" else None


def keyed_gateway(world):
    """A user in tenant_users needs the key on loopback too."""
    return from_file(world, "east", **listeners(world), tenant_users=f"{os.geteuid()}:default")


def test_those_who_used_the_old_service_key_are_closed(world):
    gateway = keyed_gateway(world)
    stomp, waiting = log_in_by(gateway, KEY), RawStomp(connect(gateway.keys["stomp_port"]))
    waiting.write(b"CONNECT\n")
    secure = connect(gateway.keys["wsapi_port"], wsapi_trust(gateway))
    wsapi = RawWebSocket(secure, "/api/apisocket", {"cresco_service_key": KEY})
    files = world.credentials("east", "app")
    member = RawStomp(connect(gateway.keys["stomp_port"], trusting(files["tls_ca"], files)))
    member.log_in(headers={"passcode": KEY})
    reload(gateway, cresco_service_key="another")
    assert stomp.read_to_farewell() == wsapi.read_to_close()[1]
    waiting.write(f"passcode:{KEY}\n\n\0".encode())
    assert "cresco_service_key" in waiting.read_to_farewell()
    assert not log_in_by(gateway, KEY) and log_in_by(gateway, "another")
    member.send("still.here")


def test_both_service_keys_work_during_the_overlap(world):
    gateway = keyed_gateway(world)
    early = log_in_by(gateway, KEY)
    reload(gateway, cresco_service_key="another", service_key_overlap_sec=3600)
    late, renewed = log_in_by(gateway, KEY), log_in_by(gateway, "another")
    early.send("still.here")
    reload(gateway, service_key_overlap_sec=1)
    for stomp in early, late:
        assert stomp.read_to_farewell() == "cresco_service_key has been changed"
    renewed.send("still.here")
    assert not log_in_by(gateway, KEY)


def test_peers_come_and_go_while_another_link_carries_on(world):
    west, east = linked_from_files(world)
    north = world.gateway("north")
    load = Load(west, east, rate=500)
    address = east.link(west)["address"]
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(PATIENCE_S)
        unanswered = f"127.0.0.1:{silent.getsockname()[1]}"
        reload(west, regional_peers=f"{east.address}, {north.address}, {unanswered}")
        wait_until_linked(west, north)
        with silent.accept()[0]:
            reload(west, regional_peers=east.address)
    north.wait_for_link(west, state="unreachable")
    wait_for(lambda: not west.link(north), "north to be forgotten")
    assert [dial["target"] for dial in west.status()["dials"]] == [east.address]
    load.finish()
    assert east.link(west)["address"] == address


def test_routing_settings_move_a_stream_without_loss(world):
    hub = world.gateway("global", is_global=True)
    east = from_file(world, "east", regional_peers=hub.address, net_route_advertise_interval_sec=19)
    peers = f"{hub.address}, {world.proxy(east, rtt_ms=60).address}"
    west = from_file(world, "west", regional_peers=peers)
    wait_until_linked(west, east)
    west.wait_for_path(hub, east)
    load = Load(west, east, rate=500)
    reload(west, net_cost_routing=False, flow_window_bytes="1 MiB")
    west.wait_for_path(east)
    load.wait_for_progress()
    reload(east, net_backup_links=west.node, flow_window_bytes="1 MiB")
    west.wait_for_path(hub, east)
    load.finish()


def test_tunnels_are_added_changed_and_removed_and_the_others_go_on(world):
    one, two = Target(world), Target(world)
    west, east = linked_from_files(world, tunnel_allow=f"{one.address}, {two.address}")
    kept, moved = world.free_port(), add_tunnel(west, east, one.port, "saved")
    saved = one.connect(moved)

    def tunnels(**ends):
        return ", ".join(f"{id} {port} {east.node} {to.address}" for id, (port, to) in ends.items())

    def assert_open(client, server):
        client.sendall(b"on")
        assert read(server, 2) == b"on"

    reload(west, tunnels=tunnels(kept=(kept, one), saved=(moved, one)))
    assert_open(*saved)
    lasting = one.connect(kept)
    assert "in use" in refusal(west, tunnels=tunnels(kept=(two.port, one)))
    assert_open(*one.connect(kept))

    reload(west, tunnels=tunnels(kept=(kept, one), renamed=(moved, two)))
    assert_reset(*saved)
    forbidden = two.connect(moved)
    reload(east, tunnel_allow=one.address)
    assert_reset(*forbidden)
    assert two.refuses(moved)
    assert_open(*lasting)

    reload(west, tunnels=None)
    assert_reset(*lasting)
    with pytest.raises(ConnectionRefusedError):
        one.dial(kept)
    assert west.status()["tunnels"] == []


def test_reloads_that_overlap_are_all_answered_and_leave_nothing_behind(world):
    west, east = linked_from_files(world)
    load = Load(west, east, rate=500)
    load.wait_for_progress()
    baseline = west.descriptors()
    with contextlib.ExitStack() as stack:
        askers = [stack.enter_context(native.Client(west, is_control=True)) for _ in range(10)]
        for _ in range(10):
            west.process.signal(signal.SIGHUP)
            for asker in askers:
                asker.socket.sendall(native.record(native.RELOAD, 1))
            assert {json.loads(asker.read_record()[2])["result"] for asker in askers} == {"ok"}
    wait_for(lambda: west.descriptors() <= baseline, "the descriptors to be closed")
    load.finish()
