"""Host names, with a resolver that answers, fails or hangs as the test says."""

import contextlib
import os

import pytest

from reloading import from_file, reload
from test_tunnels import Target, assert_reset, read, wait_for_state
from testbed import BUILD, wait_for, wait_until_linked


@pytest.fixture
def names(world):
    """The folder of mock_resolver.cc."""
    (world.dir / "names").mkdir()
    return world.dir / "names"


def resolving_in(names):
    mock = BUILD / "tests/system/libmock_resolver.so"
    assert mock.exists(), "without it, the host's own resolver would be asked"
    return {"LD_PRELOAD": str(mock), "MOCK_NAMES": str(names)}


def test_a_peer_is_dialled_by_its_name_once_that_resolves(world, names):
    east = world.gateway("east")
    peers = f"east.test:{east.port}"
    west = world.gateway("west", environment=resolving_in(names), regional_peers=peers)
    west.process.wait_for_log("east.test.*try again")
    (names / "east.test").write_text("127.0.0.1")
    wait_until_linked(west, east)


def test_a_look_up_that_hangs_does_not_hold_up_the_exit(world, names):
    os.mkfifo(names / "east.test")
    west = world.gateway("west", environment=resolving_in(names), regional_peers="east.test")

    def open_once_it_is_read():
        with contextlib.suppress(OSError):
            return os.open(names / "east.test", os.O_WRONLY | os.O_NONBLOCK)

    world.cleanup.callback(os.close, wait_for(open_once_it_is_read, "the look-up"))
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
