"""What every port does with floods, health checks, too few descriptors and clients that vanish."""

import contextlib
import ipaddress
import re
import resource
import socket

import pytest

import native
from edges import KEY, edge_gateway, listeners
from raw_stomp import RawStomp, RawWebSocket, connect, stomp_at, trusting
from test_tunnels import LOOPBACK, Target, abort, ended
from testbed import BUILD, MIB, PATIENCE_S, World, add_tunnel, wait_for
from topologies import needs_root

HANDSHAKES_MAX, REQUESTS_MAX = 1024, 128
PORTS = ["admin", "broker", "client", "stomp", "openwire", "wsapi"]
IP_FREEBIND = 15


def with_every_port(world, **settings):
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    ports = {"client_port": world.free_port(), **listeners(world)}
    return world.prepare("east", handshake_timeout_ms=600_000, **ports, **settings)


@pytest.fixture(scope="module")
def open_gateway():
    with World.open() as world:
        yield with_every_port(world).start()
        world.stop_gateways()


def connect_from(cleanup, source, gateway, port):
    is_ipv6 = ":" in source
    with gateway.world.inside(gateway.host):
        made = cleanup.enter_context(socket.socket(socket.AF_INET6 if is_ipv6 else socket.AF_INET))
    made.setsockopt(socket.IPPROTO_IP, IP_FREEBIND, 1)
    made.settimeout(PATIENCE_S)
    made.bind((source, 0))
    made.connect(("::1" if is_ipv6 else "127.0.0.1", gateway.settings[f"{port}_port"]))
    return made


def refused(gateway, port, **labels):
    return gateway.metric("connections_refused_total", port=port, **labels)


def assert_served(gateway, port, connection):
    if port == "admin":
        connection.sendall(b"GET /readyz HTTP/1.0\r\n\r\n")
        assert b" 200 " in connection.recv(100)
    else:
        files = gateway.settings
        with trusting(files["tls_ca"], files).wrap_socket(
            connection, server_hostname="localhost"
        ) as secured:
            assert secured.version() == "TLSv1.3"


@pytest.mark.parametrize("port", [port for port in PORTS if port != "wsapi"])
def test_a_flood_crowds_out_only_itself(open_gateway, cleanup, port):
    room = REQUESTS_MAX if port == "admin" else HANDSHAKES_MAX
    before = refused(open_gateway, port, reason="limit")
    honest = [connect_from(cleanup, "127.0.0.1", open_gateway, port) for _ in range(room // 4)]
    for _ in range(room):
        connect_from(cleanup, "127.0.0.2", open_gateway, port)
    wait_for(lambda: refused(open_gateway, port, reason="limit") >= before + len(honest), "room")
    for connection in honest[0], honest[-1], connect_from(cleanup, "127.0.0.3", open_gateway, port):
        assert_served(open_gateway, port, connection)


@needs_root
@pytest.mark.parametrize("prefix, spacing", [("2001:db8:0:1::", 1), ("2001:db8:1::", 1 << 72)])
def test_a_flood_from_a_whole_ipv6_prefix_does_too(world, cleanup, prefix, spacing):
    host = world.host("east")
    host.run("ip -6 route add local 2001:db8::/32 dev lo")
    gateway = world.gateway("east", host=host, admin_bind_address="::")
    honest = [connect_from(cleanup, "2001:db8::1", gateway, "admin") for _ in range(8)]
    for number in range(REQUESTS_MAX):
        source = ipaddress.ip_address(prefix) + (number + 1) * spacing
        connect_from(cleanup, str(source), gateway, "admin")
    wait_for(lambda: refused(gateway, "admin", reason="limit") >= len(honest), "room")
    for connection in honest:
        assert_served(gateway, "admin", connection)


def test_a_flood_that_never_logs_in_does_too(world, cleanup):
    gateway = with_every_port(world, clients_max=64).start()

    def before_login(source):
        connection = connect_from(cleanup, source, gateway, "stomp")
        opened = RawWebSocket(connection, "/", {"Origin": "https://elsewhere.example"})
        cleanup.enter_context(opened.file)
        return opened

    honest = before_login("127.0.0.1")
    first, *_ = [before_login("127.0.0.2") for _ in range(20)]
    assert "yet to log in" in first.read_to_close()[1]
    RawStomp(honest).log_in(headers={"passcode": KEY})


def test_a_check_that_ends_with_a_reset_is_not_logged(world):
    gateway = with_every_port(world).start()
    before = gateway.process.log()
    for port in PORTS:
        abort(connect(gateway.settings[f"{port}_port"]))
        connect(gateway.settings[f"{port}_port"]).close()
    for port in "broker", "client":  # Some checks go as far as TLS.
        files = gateway.settings
        abort(connect(files[f"{port}_port"], trusting(files["tls_ca"], files)))
    for port in PORTS:
        checks = 3 if port in ("broker", "client") else 2
        wait_for(lambda: refused(gateway, port) == checks, f"the checks on {port}_port")
        assert refused(gateway, port, reason="incomplete") == checks
    gateway.stop()
    gateway.should_be_running = False
    assert not re.search("refused|warn", gateway.process.log()[len(before):])


def test_clients_past_the_limit_on_descriptors_are_told_and_the_rest_goes_on(world, cleanup):
    gateway = with_every_port(world, **LOOPBACK)
    gateway.wrapper = ["prlimit", "--nofile=200"]
    gateway.start().process.wait_for_log("limit of 200 open files is too low for clients_max")
    target = Target(world)
    tunnel_port = add_tunnel(gateway, gateway, target.port)

    clients = [cleanup.enter_context(native.Client(gateway)) for _ in range(300)]
    admitted = [client for client in clients if client.greeting[0] == native.WELCOME]
    assert 100 < len(admitted) < 200
    cause = "limit of 200 open files"
    assert all(cause in client.greeting[2].decode() for client in clients if client not in admitted)

    def is_told():
        with connect(gateway.settings["stomp_port"]) as connection:
            answer = RawStomp(connection).ask("CONNECT")
            if answer.command == "CONNECTED":  # A connection that had come and gone left a place.
                cleanup.enter_context(connection.dup())
            return cause in answer.body.decode()

    wait_for(is_told, "a STOMP client to be told")
    with contextlib.suppress(ConnectionResetError):
        target.dial(tunnel_port).recv(1)
    ended(gateway, "limit")
    silent = [cleanup.enter_context(connect(gateway.settings["client_port"])) for _ in range(100)]
    with contextlib.suppress(ConnectionResetError):
        assert silent[-30].recv(1) == b"", "handshakes may have only a quarter of the reserve"
    assert gateway.health()[0] == 200 and gateway.cli("status").returncode == 0
    world.gateway("west", regional_peers=gateway.address).wait_for_link(gateway)
    admitted[0].subscribe(b"t")
    admitted[1].publish(b"t", b"served")
    assert admitted[0].receive(1) == [b"served"]


def test_enough_descriptors_draw_no_warning(world):
    gateway = world.prepare("east", clients_max=50)
    gateway.wrapper = ["prlimit", "--nofile=200"]
    assert "open files" not in gateway.start().process.log()


def black_hole(host, port, connections):
    """A connection is known by both its ports, since the kernel may give its own to another."""
    ends = [(port, "1-65535")]
    ends += [(each.getsockname()[1], each.getpeername()[1]) for each in connections]
    drops = "".join(
        f"tcp sport {a} tcp dport {b} drop; tcp sport {b} tcp dport {a} drop;" for a, b in ends
    )
    host.nft(f"table ip t {{ chain c {{ type filter hook input priority 0; {drops} }}; }}")


@needs_root
def test_a_client_that_vanishes_is_found_and_one_that_stalls_is_kept(world, cleanup):
    host = world.host("east")
    settings = {"client_port": world.free_port(), "client_timeout_ms": 1000, **LOOPBACK}
    gateway = edge_gateway(world, host=host, **settings)
    target = Target(world, host)
    tunnel_port = add_tunnel(gateway, gateway, target.port)
    topics = ["stalled", "idle", "busy", "full"]
    with world.inside(host):
        subscribers = {topic: stomp_at(gateway, receive_buffer=4096) for topic in topics}
        tunnelled, server = target.connect(tunnel_port)
    for topic, subscriber in subscribers.items():
        cleanup.enter_context(subscriber.connection)
        subscriber.subscribe(topic)
    files = world.credentials("east", "app")
    flags = [f"--{key.replace('_', '-')}={path}" for key, path in files.items()]
    remote = [*host.prefix, BUILD / "trunkline", f"--connect=127.0.0.1:{settings['client_port']}"]
    world.spawn("serve", *remote, *flags, "serve").wait_for_log("serving as")

    for topic in "stalled", "full":
        gateway.publish(bytes(MIB), topic, "--whole")
    gone = [subscribers[topic].connection for topic in topics[1:]] + [tunnelled]
    black_hole(host, settings["client_port"], gone)
    gateway.publish(b"unacknowledged\n", "busy")
    server.sendall(b"unacknowledged")
    gateway.spawn("rpc", "trunkline", "--socket", gateway.socket, "rpc", "east_app", "any", "{}")

    def listed():
        return {each["topic"] for each in gateway.status()["subscriptions"]} & set(topics)

    wait_for(lambda: listed() <= {"stalled"}, "the subscribers to be found")
    wait_for(lambda: gateway.metric("agents") == 0, "the agent to be found")
    ended(gateway, "socket_reset")
    assert listed() == {"stalled"} and len(subscribers["stalled"].read().body) == MIB
