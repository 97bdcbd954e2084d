"""Host names, with a resolver that answers, fails or hangs as the test says."""

import contextlib
import os
import select
import socket
from pathlib import Path

import pytest

from reloading import from_file, reload
from test_doctor import doctor
from test_tunnels import Target, assert_reset, read, wait_for_state
from testbed import BUILD, PATIENCE_S, wait_for, wait_until_linked

PATIENT = {"handshake_timeout_ms": 3_600_000}  # So that no timeout moves a dial on.
LOOK_UPS_RUNNING_MAX = 64


@pytest.fixture
def names(world):
    """The folder of mock_resolver.cc."""
    (world.dir / "names").mkdir()
    return world.dir / "names"


def resolving_in(names):
    mock = BUILD / "tests/system/libmock_resolver.so"
    assert mock.exists(), "without it, the host's own resolver would be asked"
    return {"LD_PRELOAD": str(mock), "MOCK_NAMES": str(names)}


def hang(world, path):
    """Returns a function that waits for a look-up of the name, which then hangs."""
    path.unlink(missing_ok=True)
    os.mkfifo(path)

    def open_once_it_is_read():
        with contextlib.suppress(OSError):
            return os.open(path, os.O_WRONLY | os.O_NONBLOCK)

    return lambda: world.cleanup.callback(os.close, wait_for(open_once_it_is_read, "the look-up"))


def listen(world, ip, port, **options):
    family = socket.AF_INET6 if ":" in ip else socket.AF_INET
    return world.cleanup.enter_context(socket.create_server((ip, port), family=family, **options))


@pytest.fixture
def ipv6():
    addresses = Path("/proc/net/if_inet6")
    if not addresses.exists() or f"{1:032x}" not in addresses.read_text():
        pytest.skip("loopback has no IPv6 address")


@pytest.fixture
def behind_a_silent_address(world, names, ipv6):
    """Gives a port of 127.0.0.1 a name whose first address, an IPv6 one, drops every SYN."""

    def name(port):
        listener = listen(world, "::1", port, backlog=0)
        world.cleanup.enter_context(socket.create_connection(("::1", port)))  # Fills the backlog.
        assert select.select([listener], [], [], PATIENCE_S)[0]
        (names / "both.test").write_text("::1 127.0.0.1")
        return f"both.test:{port}"

    return name


def is_being_dialled(port):
    """Whether a socket still waits for [::1]:port to answer."""
    return f"01000000:{port:04X} 02 " in Path("/proc/net/tcp6").read_text()


def test_a_peer_is_dialled_by_its_name_once_that_resolves(world, names):
    east = world.gateway("east")
    peers = f"east.test:{east.port}"
    west = world.gateway("west", environment=resolving_in(names), regional_peers=peers)
    west.process.wait_for_log("east.test.*try again")
    (names / "east.test").write_text("127.0.0.1")
    wait_until_linked(west, east)


def test_a_look_up_that_hangs_does_not_hold_up_the_exit(world, names):
    wait_for_look_up = hang(world, names / "east.test")
    west = world.gateway("west", environment=resolving_in(names), regional_peers="east.test")
    wait_for_look_up()
    west.stop()


def test_a_rule_that_is_removed_while_look_ups_fail_still_resets_its_connections(world, names):
    target, port = Target(world), world.free_port()
    (names / "db.test").write_text("127.0.0.1")
    east = from_file(world, "east", environment=resolving_in(names), tunnel_allow="127.0.0.1:*")
    tunnel = f"db {port} {east.node} db.test:{target.port}"
    west = world.gateway("west", regional_peers=east.address, tunnels=tunnel)
    wait_for_state(west, "db", "ACTIVE")
    client, server = target.connect(port)

    (names / "db.test").unlink()
    reload(east, tunnel_allow="127.0.0.2:*")  # Only the name's address can tell that it is out.
    east.process.wait_for_log("cannot resolve db.test")
    client.sendall(b"still open")
    assert read(server, 10) == b"still open"
    (names / "db.test").write_text("127.0.0.1")
    assert_reset(client, server)


def test_a_link_passes_over_a_silent_address(world, names, behind_a_silent_address):
    east = world.gateway("east", **PATIENT)
    peers = behind_a_silent_address(east.port)
    west = world.gateway("west", environment=resolving_in(names), regional_peers=peers, **PATIENT)
    wait_until_linked(west, east)
    assert west.link(east)["address"] == east.address and not is_being_dialled(east.port)


def test_a_dial_that_is_unanswered_times_out_or_ends_at_the_exit(
    world, names, behind_a_silent_address
):
    port = world.free_port()
    settings = {"environment": resolving_in(names), "regional_peers": behind_a_silent_address(port)}
    patient = world.gateway("west", **settings, **PATIENT)
    wait_for(lambda: is_being_dialled(port), "the attempt")
    patient.stop()
    hasty = world.gateway("north", **settings, handshake_timeout_ms=100)
    hasty.process.wait_for_log("no answer within handshake_timeout_ms")


def test_a_link_is_made_over_ipv6_when_ipv4_refuses(world, names, ipv6):
    east = world.gateway("east", broker_bind_address="::1")
    (names / "east.test").write_text("127.0.0.1 ::1")
    peers = f"east.test:{east.port}"
    west = world.gateway("west", environment=resolving_in(names), regional_peers=peers)
    wait_until_linked(west, east)
    assert west.link(east)["address"] == f"[::1]:{east.port}"


def test_the_doctor_passes_over_a_silent_address(world, names, behind_a_silent_address):
    peers = behind_a_silent_address(world.gateway("east").port)
    settings = {**world.credentials("west", "gw", "--gateway"), "regional_peers": peers, **PATIENT}
    _, findings = doctor(settings, env={**os.environ, **resolving_in(names)})
    assert findings[-1]["message"] == f"{peers} is east_gw, and would link"


def test_the_activemq_bridge_passes_over_a_silent_address(world, names, behind_a_silent_address):
    broker = Target(world)
    bridge = {"activemq_url": f"tcp://{behind_a_silent_address(broker.port)}"}
    world.gateway(
        "west", environment=resolving_in(names), activemq_topics="news", **bridge, **PATIENT
    )
    broker.accept()


def tunnel_to(world, names, target, **far_settings):
    """The far gateway, and the port of a tunnel that leads there."""
    port = world.free_port()
    east = world.gateway("east", environment=resolving_in(names), **far_settings)
    tunnel = f"db {port} {east.node} {target}"
    west = world.gateway("west", regional_peers=east.address, tunnels=tunnel, **PATIENT)
    wait_for_state(west, "db", "ACTIVE")
    return east, port


def test_a_tunnel_passes_over_a_silent_address(world, names, behind_a_silent_address):
    target = Target(world)
    name = behind_a_silent_address(target.port)
    _, port = tunnel_to(world, names, name, tunnel_allow=name, **PATIENT)
    target.connect(port)
    assert not is_being_dialled(target.port)


def test_a_tunnel_races_only_the_addresses_that_are_allowed(world, names):
    target = Target(world)
    forbidden = listen(world, "127.0.0.2", target.port)
    (names / "db.test").write_text("127.0.0.2 127.0.0.1")
    _, port = tunnel_to(world, names, f"db.test:{target.port}", tunnel_allow="127.0.0.1:*")
    target.connect(port)
    assert not select.select([forbidden], [], [], 0)[0]


def test_a_tunnels_connection_does_not_wait_for_ever_for_a_look_up(world, names):
    target = Target(world)
    (names / "db.test").write_text("127.0.0.1")
    settings = {"tunnel_allow": "127.0.0.1:*", "handshake_timeout_ms": 1000}
    east, port = tunnel_to(world, names, f"db.test:{target.port}", **settings)
    hang(world, names / "db.test")
    assert target.refuses(port)
    east.process.wait_for_log("cannot resolve db.test within handshake_timeout_ms")


def test_a_look_up_that_hangs_holds_up_no_other(world, names):
    east = world.gateway("east")
    wait_for_look_up = hang(world, names / "stuck.test")
    peers = f"stuck.test:{world.free_port()},east.test:{east.port}"
    west = world.gateway("west", environment=resolving_in(names), regional_peers=peers, **PATIENT)
    wait_for_look_up()
    (names / "east.test").write_text("127.0.0.1")
    wait_until_linked(west, east)


def test_a_live_link_adds_a_lane_without_a_look_up(world, names):
    east = world.gateway("east")
    (names / "east.test").write_text("127.0.0.1")
    peers = f"east.test:{east.port}"
    west = from_file(world, "west", environment=resolving_in(names), regional_peers=peers)
    lanes = len(west.wait_for_link(east)["lanes"]) + 1
    hang(world, names / "east.test")
    reload(west, net_connections_min=lanes)
    wait_for(lambda: len(west.link(east)["lanes"]) == lanes, f"{lanes} lanes")


def test_tunnels_whose_names_hang_cannot_starve_links_of_look_ups(world, names):
    north = world.gateway("north")
    settings = {"regional_peers": f"north.test:{north.port}", "tunnel_allow": "127.0.0.1:*"}
    east = world.gateway("east", environment=resolving_in(names), **settings)
    stuck = [f"stuck{number}.test" for number in range(LOOK_UPS_RUNNING_MAX + 1)]
    for name in stuck:
        hang(world, names / name)
    many = ",".join(f"{name[:-5]} {world.free_port()} {east.node} {name}:1" for name in stuck)
    world.gateway("west", regional_peers=east.address, tunnels=many)
    east.process.wait_for_log(f"the look-ups of {LOOK_UPS_RUNNING_MAX} other names are still")
    (names / "north.test").write_text("127.0.0.1")
    wait_until_linked(east, north)
