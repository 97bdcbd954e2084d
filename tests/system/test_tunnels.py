"""TCP connections through tunnels, and how tunnels are managed."""

import concurrent.futures
import hashlib
import json
import os
import random
import resource
import select
import socket
import struct

import pytest

from test_tenants import cli as cli_of_tenant
from allocations import Allocations
from testbed import (
    BUILD,
    MIB,
    PATIENCE_S,
    Iperf,
    RoutedHosts,
    add_tunnel,
    wait_for,
    wait_until_linked,
)
from topologies import needs_root, report

DOWNLOAD_BYTES = int(os.environ.get("TRUNKLINE_TUNNEL_BYTES", 48 * MIB))
LOOPBACK = {"tunnel_allow": "127.0.0.1:*"}


class Target:
    """A listener, and connections to it through a port."""

    def __init__(self, world, host=None):
        self.keep = world.cleanup.enter_context
        with world.inside(host):
            self.listener = self.keep(socket.create_server(("127.0.0.1", 0), backlog=1024))
        self.listener.settimeout(PATIENCE_S)
        self.port = self.listener.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"

    def dial(self, port):
        return self.keep(socket.create_connection(("127.0.0.1", port), PATIENCE_S))

    def accept(self):
        server = self.keep(self.listener.accept()[0])
        server.settimeout(PATIENCE_S)
        return server

    def connect(self, port):
        client, server = self.dial(port), self.accept()
        for sender, receiver in (server, client), (client, server):
            sender.sendall(b"hello")
            assert read(receiver, 5) == b"hello"
        return client, server

    def refuses(self, port):
        with pytest.raises(ConnectionResetError):
            self.dial(port).recv(1)
        return not select.select([self.listener], [], [], 0)[0]


def read(connection, count=1 << 62):
    """Up to a clean close."""
    data = bytearray()
    while len(data) < count and (part := connection.recv(min(count - len(data), MIB))):
        data += part
    return data


def assert_reset(*connections):
    for connection in connections:
        with pytest.raises(ConnectionResetError):
            read(connection)


def abort(connection):
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()


def fill(connection):
    """Sends until nothing more is taken for a while, and returns what was."""
    block, sent = os.urandom(MIB), bytearray()
    poller = select.poll()
    poller.register(connection, select.POLLOUT)
    while poller.poll(300):
        sent += block[: connection.send(block)]
        assert len(sent) < 100 * MIB, "nothing pushes back"
    return sent


def ended(gateway, *reasons):
    name = "tunnel_connections_ended_total"
    wait_for(lambda: any(gateway.metric(name, reason=one) for one in reasons), f"{reasons}")


def tunnels(gateway):
    listed = json.loads(gateway.cli("tunnel", "list", "--json").stdout)["tunnels"]
    return {tunnel["id"]: tunnel for tunnel in listed if tunnel["end"] == "near"}


def wait_for_state(gateway, name, state):
    wait_for(lambda: tunnels(gateway)[name]["state"] == state, f"{name} to be {state}")


@needs_root
def test_curl_and_iperf3_survive_a_black_hole_two_hops_away(world, transport):
    hosts = RoutedHosts(world, "af_xdp" if transport == "dpdk" else None, **LOOPBACK)
    hub = hosts.gateway("global", is_global=True)
    east = hosts.gateway("east", hub)
    west = hosts.gateway("west", hub, east, net_backup_links="east_gw")
    for a, b in (west, hub), (hub, east), (west, east):
        wait_until_linked(a, b, transport=transport)
    west.wait_for_path(hub, east)
    east.wait_for_path(hub, west)
    web, iperf = Target(world, east.host), Iperf(world, east.host)
    url = f"http://127.0.0.1:{add_tunnel(west, east, web.port, 'web')}/"
    iperf_port = add_tunnel(west, east, iperf.port, "iperf")
    curl = world.spawn("curl", *west.host.prefix, "curl", "-sS", "--noproxy", "*", url)

    server, digest, block = web.accept(), hashlib.sha256(), os.urandom(MIB)
    while server.recv(1, socket.MSG_PEEK) and not server.recv(4096).endswith(b"\r\n\r\n"):
        pass
    server.sendall(b"HTTP/1.0 200 OK\r\n\r\n")  # With no length, only the close tells the end.
    for number, offset in enumerate(range(0, DOWNLOAD_BYTES, MIB)):
        if number == DOWNLOAD_BYTES // MIB // 2:
            hub.wait_for_metric("relayed_bytes_total", offset // 2)
            iperf.start(iperf_port, "-t", 3, host=west.host)
            east.wait_for_metric("tunnel_bytes_total", MIB, tunnel="iperf")
            hosts.router.drop_forwarded(
                "ip saddr 10.1.0.0/16 ip daddr 10.2.0.0/16",
                "ip saddr 10.2.0.0/16 ip daddr 10.1.0.0/16",
            )
            before = east.metric("tunnel_bytes_total", tunnel="iperf")
        part = (b"%16d" % number + block)[: min(MIB, DOWNLOAD_BYTES - offset)]
        digest.update(part)
        server.sendall(part)
    server.close()

    assert curl.wait() == 0, curl.log()
    with open(curl.out_path, "rb") as fetched:
        assert hashlib.file_digest(fetched, "sha256").digest() == digest.digest()
    assert iperf.received()["bytes"] > MIB
    assert east.metric("tunnel_bytes_total", tunnel="iperf") > before
    assert west.route(east)["path"] == [east.node]
    report(f"through a black hole on {transport}, curl's and iperf3's bytes",
           (curl.out_path.stat().st_size, iperf.received()["bytes"]))


def test_a_thousand_connections_pass_one_that_is_stalled(world, bridge):
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))
    allocations = Allocations(world)
    west, east, _ = bridge(
        west={"workers": 2},
        east={"workers": 3, "dataplane_shards": 3},
        environment=allocations.environment,
        **LOOPBACK,
    )
    target = Target(world)
    port = add_tunnel(west, east, target.port)
    stalled_client, stalled_server = target.connect(port)
    by_workers = allocations.by_started_workers(west, east)
    stalled_bytes = fill(stalled_client)
    descriptors = west.descriptors(), east.descriptors()

    clients = [target.dial(port) for _ in range(999)]
    servers = [target.accept() for _ in clients]
    assert west.metric("tunnel_connections") == east.metric("tunnel_connections") == 1000
    assert (west.metric("subscriptions"), east.metric("subscriptions")) == (2, 3)
    bodies = [random.Random(number).randbytes(40_000) for number in range(len(clients))]
    for client, body in zip(clients, bodies):
        client.sendall(body)
        client.shutdown(socket.SHUT_WR)
    for server in servers:
        server.sendall(read(server))
        server.close()
    assert all(read(client) == body for client, body in zip(clients, bodies))

    assert all(worker["frames_published"] > 0 for worker in west.status()["workers"])
    assert not any(entry["slowing"] for entry in east.status()["subscriptions"])
    for gateway, before in zip((west, east), descriptors):
        gateway.wait_for_metric("tunnel_connections_ended_total", 998, reason="completed")
        wait_for(lambda: gateway.descriptors() < before + 20, "the sockets to be closed")
    stalled_client.close()
    assert read(stalled_server) == stalled_bytes
    assert allocations.by_workers() == by_workers


def test_half_close_reset_and_refusal_carry_through(world, bridge):
    west, east, _ = bridge(east={"tunnel_connections_max": 2}, **LOOPBACK)
    target = Target(world)
    port = add_tunnel(west, east, target.port)
    body = os.urandom(5 * MIB)
    for order in 1, -1:
        first, second = target.connect(port)[::order]
        first.sendall(b"ab")
        first.send(b"c", socket.MSG_OOB)
        first.sendall(b"d")
        first.shutdown(socket.SHUT_WR)
        assert read(second) == b"abcd"
        with concurrent.futures.ThreadPoolExecutor() as pool:
            pool.submit(lambda: (second.sendall(body), second.close()))
            assert read(first) == body

        first, second = target.connect(port)[::order]
        first.sendall(b"the reason")
        abort(first)
        assert read(second, 10) == b"the reason"
        assert_reset(second)

        first, second = target.connect(port)[::order]
        fill(first)
        abort(first)
        assert_reset(second)
        wait_for(lambda: east.metric("tunnel_connections") == 0, "them to end")

    assert target.refuses(add_tunnel(west, east, world.free_port(), "closed"))
    assert "Connection refused" in tunnels(west)["closed"]["last_error"]
    ended(east, "dial_failed")
    held = [*target.connect(port), *target.connect(port)]
    assert target.refuses(port)
    ended(west, "limit")
    assert west.cli("tunnel", "remove", "t").returncode == 0
    assert_reset(*held)
    with pytest.raises(ConnectionRefusedError):
        target.dial(port)


def close_and_vanish(connection):
    """Its host forgets the connection after a second, and not the usual minute."""
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_LINGER2, 1)
    connection.close()


def narrow_target(world):
    target = Target(world)
    target.listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    return target


def test_an_end_that_has_closed_and_gone_frees_its_slot_and_loses_no_byte(world, bridge):
    west, east, _ = bridge(client_timeout_ms=1000, **LOOPBACK)
    target = narrow_target(world)
    port = add_tunnel(west, east, target.port)
    body = os.urandom(200_000)
    hasty, slow_reader = target.connect(port)
    hasty.sendall(body)
    close_and_vanish(hasty)
    patient, slow_server = target.connect(port)
    patient.shutdown(socket.SHUT_WR)

    for order in 1, -1:
        leaving, hung = target.connect(port)[::order]
        leaving.sendall(b"last words")
        close_and_vanish(leaving)
        for gateway in west, east:
            wait_for(lambda: gateway.metric("tunnel_connections") <= 2, "the slot to return")
        assert read(hung) == b"last words"

    assert read(slow_reader) == body
    slow_server.sendall(b"at last")
    slow_server.close()
    assert read(patient) == b"at last"
    for gateway in west, east:
        wait_for(lambda: gateway.metric("tunnel_connections") == 0, "every slot to return")


def test_a_target_that_never_reads_is_waited_for_only_while_its_client_lives(world, bridge):
    west, east, _ = bridge(client_timeout_ms=1000, tunnel_stall_ms=500, **LOOPBACK)
    target = narrow_target(world)
    port = add_tunnel(west, east, target.port)
    body = os.urandom(200_000)
    (alive, resuming), (leaving, hung) = target.connect(port), target.connect(port)
    for client in alive, leaving:
        client.sendall(body)
        client.shutdown(socket.SHUT_WR)
    close_and_vanish(leaving)
    for gateway in west, east:
        wait_for(lambda: gateway.metric("tunnel_connections") <= 1, "the slot to return")
    assert_reset(hung)
    assert read(resuming) == body


@pytest.mark.parametrize("fault", ["kill", "stop", "restart"])
def test_the_end_of_either_gateway_is_a_reset_and_the_tunnel_returns(world, bridge, fault):
    outage_ms = 300 if fault == "kill" else 600_000
    west, east, _ = bridge(
        tunnel_outage_ms=outage_ms, redial_max_ms=200, drain_timeout_ms=300, **LOOPBACK
    )
    target = Target(world)
    port = add_tunnel(west, east, target.port)
    # A drain resets the connection, but its deadline may come before the other end has heard.
    reasons = {"kill": ["outage"], "stop": ["peer_reset", "peer_lost"], "restart": ["peer_lost"]}
    for victim, other in (east, west), (west, east):
        ends = target.connect(port)
        victim.stop() if fault == "stop" else victim.kill()
        if fault == "restart":
            victim.start()
        assert_reset(*ends)
        ended(other, *reasons[fault])
        if fault != "restart":
            victim.start()
        west.wait_for_path(east)
        east.wait_for_path(west)
    target.connect(port)


def test_an_outage_is_survived(world, bridge):
    west, east, proxy = bridge(
        unreachable_after_ms=100,
        dataplane_session_wait_sec=1,
        flow_window_bytes="1 MiB",
        redial_max_ms=200,
        **LOOPBACK,
    )
    target = Target(world)
    port = add_tunnel(west, east, target.port)
    client, server = target.connect(port)
    proxy.cut()
    client.sendall(b"kept")
    wait_for(lambda: not west.route(east).get("path"), "the route to go")
    assert target.refuses(port)
    proxy.restore()
    assert read(server, 4) == b"kept"

    west.wait_for_path(east)
    pairs = [target.connect(port) for _ in range(64)]
    for client, server in pairs:
        server.sendall(b"open")
        assert read(client, 4) == b"open"
    proxy.cut()
    for client, _ in pairs:
        client.sendall(bytes(200_000))
        client.shutdown(socket.SHUT_WR)
    west.wait_for_metric("store_held_age_seconds", 8)
    proxy.restore()
    assert [len(read(server)) for _, server in pairs] == [200_000] * 64


def test_the_far_gateway_dials_only_what_it_allows(world, bridge):
    allowed, other = Target(world), Target(world)
    ports = [world.free_port() for _ in range(3)]
    configured = [
        f"named {ports[0]} east_gw localhost:{allowed.port}",
        f"other {ports[1]} east_gw {other.address}",
        f"home {ports[2]} west_gw {allowed.address}",
    ]
    west, east, _ = bridge(
        east={"tunnel_allow": f"127.0.0.0/8:{allowed.port}, 127.0.0.2:*"},
        west={"tunnels": ",".join(configured)},
    )
    allowed.connect(ports[0])
    assert other.refuses(ports[1]) and allowed.refuses(ports[2])
    ended(east, "not_allowed")
    wait_for_state(west, "named", "ACTIVE")
    wait_for_state(west, "other", "DOWN")

    def add(listen=world.free_port(), via="east_gw", to=allowed.address, name="new"):
        result = west.cli("tunnel", "add", name, "--listen", listen, "--via", via, "--to", to)
        return f"{result.returncode} {result.stderr.decode()}"

    for answer, status, cause in [
        (add(to=f"localhost:{other.port}"), 1, "is not in tunnel_allow"),
        (add(via="north_gw"), 1, "no such node"),
        (add(name="named"), 1, "already"),
        (add(listen=ports[0]), 1, "in use"),
        (add(listen=f"0.0.0.0:{world.free_port()}"), 1, "tunnel_bind_address"),
        (add(listen=70000), 2, "--listen"),
        (add(to="localhost"), 2, "--to"),
        (add(to="a b:1"), 2, "--to"),
        (add(name="a\nb"), 2, "ID"),
    ]:
        assert answer.startswith(f"{status} ") and cause in answer
    assert b"configuration" in west.cli("tunnel", "remove", "named").stderr
    assert list(tunnels(west)) == ["home", "named", "other"]
    assert b"not in tunnel_allow" in west.cli("status").stdout


def test_clients_cannot_touch_a_tunnels_bytes_nor_other_tenants_its_settings(world):
    gateway = world.gateway("west", client_port=world.free_port(), **LOOPBACK)
    target = Target(world)
    port = add_tunnel(gateway, gateway, target.port)
    client, server = target.connect(port)
    topic = gateway.status()["subscriptions"][0]["topic"]
    reader = gateway.subscribe(topic, "--count", 1)
    client.sendall(b"secret")
    assert read(server, 6) == b"secret"
    gateway.publish(b"mine\n", topic)
    assert reader.output() == b"mine\n"
    assert cli_of_tenant(gateway, "cresco-system", "sub", f"T.trunkline tunnels.{topic}").returncode

    request = {"stunnel_id": "t", "dst_host": "127.0.0.1", "dst_port": target.port}
    call = ["rpc", gateway.node, "tunnel.check", json.dumps(request)]
    for flags in [], ["--tenant", "trunkline tunnels"]:
        assert b"only gateways" in cli_of_tenant(gateway, "cresco-system", *call, *flags).stderr
    assert b"own tenant" in cli_of_tenant(gateway, "acme", "tunnel", "remove", "t").stderr
    assert cli_of_tenant(gateway, "acme", "tunnel", "list").stdout == b"Tunnels: none\n"
    assert cli_of_tenant(gateway, "cresco-system", "tunnel", "remove", "t").returncode == 0


def test_a_saved_tunnel_waits_for_its_port_and_a_damaged_file_is_named(world):
    gateway = world.gateway("west", **LOOPBACK)
    target = Target(world)
    port = add_tunnel(gateway, gateway, target.port)
    add_tunnel(gateway, gateway, target.port, "gone")
    assert gateway.cli("tunnel", "remove", "gone").returncode == 0
    gateway.kill()
    with socket.create_server(("127.0.0.1", port)):
        states = {name: tunnel["state"] for name, tunnel in tunnels(gateway.start()).items()}
        assert states == {"t": "DOWN"}
    wait_for_state(gateway, "t", "ACTIVE")
    target.connect(port)

    gateway.kill()
    gateway.settings["admin_port"] = port
    assert tunnels(gateway.start())["t"]["state"] == "DOWN", "a configured port goes first"

    gateway.kill()
    path = gateway.socket.with_name("tunnels.json")
    path.write_text(path.read_text().replace("dst_port", "port"))
    gateway.launch()
    gateway.should_be_running = False
    assert gateway.process.wait() == 1
    assert f"{path} is damaged; mend or remove it: dst_port" in gateway.process.log()


def test_crescos_actions_and_its_trace(world, bridge):
    west, east, _ = bridge(east={"client_port": world.free_port()}, **LOOPBACK)
    target, port = Target(world), world.free_port()
    selector = ["--selector", "cresco_msg_type='stunnel_trace'"]
    trace, plain = east.subscribe(*selector), east.subscribe()
    files = world.credentials("east", "app", "--tenant", "acme")
    flags = [f"--{key.replace('_', '-')}={path}" for key, path in files.items()]
    connect = ["--connect", f"127.0.0.1:{east.settings['client_port']}", *flags]
    stranger = world.spawn("sub", BUILD / "trunkline", *connect, "sub", *selector)
    stranger.wait_for_log("subscribed to")

    def act(action, node=west.node, **fields):
        payload = json.dumps({"action": action, **fields})
        answer = json.loads(east.cli("rpc", node, action, payload).stdout)
        assert all(isinstance(value, str) for value in answer.values()) and answer["status_desc"]
        return answer

    config = {
        "stunnel_id": "c",
        "src_port": str(port),
        "dst_host": "127.0.0.1",
        "dst_port": str(target.port),
        "dst_region": "east",
        "dst_agent": "gw",
        "dst_plugin": "p",
        "buffer_size": "8192",
    }
    whole = {**config, "src_region": "west", "src_agent": "gw", "src_plugin": "stunnel"}
    named = {"action_stunnel_id": "c"}
    added = act("configsrctunnel", action_tunnel_config=json.dumps(config))
    assert (added["status"], json.loads(added["stunnel_config"])) == ("10", whole)
    assert json.loads(act("listtunnels")["tunnels"]) == [{"stunnel_id": "c", "status": "ACTIVE"}]
    assert act("gettunnelstatus", **named)["tunnel_status"] == "ACTIVE"
    assert json.loads(act("gettunnelconfig", **named)["tunnel_config"]) == whole
    assert act("tunnelhealthcheck", **named)["status"] == "10"
    assert act("nettuning", net_read_chunk_bytes="lots")["status"] == "400"
    assert act("nettuning", net_read_chunk_bytes="1024")["status"] == "10"
    client, server = target.connect(port)
    client.sendall(bytes(100 * 1024))
    assert len(read(server, 100 * 1024)) == 100 * 1024
    assert west.metric("frames_total", stage="published") >= 100

    def traced(**fields):
        lines = trace.out_path.read_text().split("\n")[:-1]
        return any(fields.items() <= json.loads(line).items() for line in lines)

    wait_for(lambda: traced(type="tunnel", status="ACTIVE", clients="1"), "a beacon")
    wait_for(lambda: traced(direction="src", total_bytes="102405", hops="west_gw,east_gw"), "rates")
    assert plain.out_path.read_bytes() == stranger.out_path.read_bytes() == b""

    assert act("removedsttunnel", east.node, **named)["status"] == "10"
    assert_reset(client, server)
    assert [act("removesrctunnel", **named)["status"] for _ in range(2)] == ["10", "9"]
    assert act("gettunnelstatus", **named)["tunnel_status"] == "UNKNOWN"
    assert act("configsrctunnel", **named)["status"] == "400"
    prefixed = {f"action_{name}": value for name, value in config.items()}
    assert act("configsrctunnel", **prefixed)["status"] == "10"


def test_urgent_bytes_sent_before_the_far_end_has_answered_are_kept(world, bridge):
    west, east, proxy = bridge(**LOOPBACK)
    target = Target(world)
    port = add_tunnel(west, east, target.port)
    proxy.hold()
    client = target.dial(port)
    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for byte, flags in (b"1", socket.MSG_OOB), (b"2", socket.MSG_OOB), (b"3", 0):
        client.send(byte, flags)
    client.shutdown(socket.SHUT_WR)
    proxy.restore()
    assert read(target.accept()) == b"123"
