"""Who may see what on admin_port."""

import base64
import ctypes
import http.client
import os
import pwd
import socket

import pytest

from raw_stomp import RawWebSocket
from reloading import from_file, refusal, reload
from storing import make_durable, wait_for_warning
from testbed import BUILD, MIB, PATIENCE_S, wait_for
from topologies import needs_root

pytestmark = needs_root

PASSWORD = "0123456789:abcdef"
PRIVATE = ["/", "/main.js", "/api/status", "/api/networkstate", "/api/dashboard"]
OPEN = ["/metrics", "/healthz", "/readyz"]
NOBODY = pwd.getpwnam("nobody").pw_uid


class Visitor:
    """A user of the gateway's host, or of another."""

    def __init__(self, gateway, user=0, host=None, address="127.0.0.1"):
        self.gateway, self.user, self.host = gateway, user, host or gateway.host
        self.address = address, gateway.settings["admin_port"]

    def connect(self):
        with self.gateway.world.inside(self.host):
            ctypes.CDLL(None).setfsuid(self.user)  # A socket belongs to that user.
            connection = self.gateway.world.cleanup.enter_context(socket.socket())
            ctypes.CDLL(None).setfsuid(0)
        connection.settimeout(PATIENCE_S)
        connection.connect(self.address)
        return connection

    def get(self, path, **headers):
        request = http.client.HTTPConnection(*self.address)
        request.sock = self.connect()
        request.request("GET", path, headers=headers)
        with request.getresponse() as response:
            return response.status, response.read().decode(), response.headers

    def statuses(self, paths, **headers):
        return {self.get(path, **headers)[0] for path in paths}


def login(password):
    return {"Authorization": "Basic " + base64.b64encode(f"anyone:{password}".encode()).decode()}


def exposed(world, **settings):
    """A gateway that listens on every address, and a visitor from another host."""
    own, other = world.host("own"), world.host("other")
    own.connect("wire", "192.0.2.1/24", other, "wire", "192.0.2.2/24")
    gateway = from_file(world, "east", host=own, bind_address="0.0.0.0", **settings)
    return gateway, Visitor(gateway, host=other, address="192.0.2.1")


def test_the_network_gets_only_health_and_metrics_and_no_tenants_names(world):
    gateway, stranger = exposed(world, store_bytes="32 MiB")
    gateway.subscribe("secret.topic", "--selector", "secret_property = 1")
    for name in "secret.a", "secret.b":
        gateway.publish(b"1\n2\n", name, "--queue", "--stored")
    make_durable(gateway, "secret.kept", "secret_reader")
    (world.dir / "much").write_bytes(bytes(64 * MIB))
    with open(world.dir / "much") as much:
        command = ["--socket", gateway.socket, "pub", "secret.kept", "--chunk", 65536]
        publisher = world.spawn("pub", BUILD / "trunkline", *command, stdin=much)
    wait_for_warning(gateway, "secret_reader")
    wait_for(lambda: gateway.metric("store_held_frames", kind="queue") == 4, "the queues' survey")
    assert "secret.a" in gateway.get("/metrics")

    assert stranger.statuses(PRIVATE) == stranger.statuses(PRIVATE, **login("")) == {403}
    assert "admin_password" in stranger.get("/")[1]
    assert stranger.statuses(OPEN) == stranger.statuses(OPEN, Host="gw.example") == {200}
    metrics, health = stranger.get("/metrics")[1], stranger.get("/healthz")[1]
    assert "secret" not in metrics.replace("wrong_secret", "") + health
    assert health.startswith("ok\nwarning: ") and health.count("\n") == 2
    assert 'store_held_frames{kind="queue",name="",tenant="default"} 4\n' in metrics
    assert 'store_share_full{kind="durable",name="",tenant="default"} 1\n' in metrics
    series = [line.rsplit(" ", 1)[0] for line in metrics.splitlines() if line[0] != "#"]
    assert len(series) == len(set(series))
    publisher.kill()


def test_a_password_lets_the_network_in_until_it_changes(world):
    gateway, visitor = exposed(world)
    assert "16 bytes" in refusal(gateway, admin_password="too short")
    reload(gateway, admin_password=PASSWORD)
    status, _, headers = visitor.get("/")
    assert status == 401 and headers["WWW-Authenticate"].startswith("Basic ")
    assert visitor.statuses(PRIVATE) == {401} and visitor.statuses(OPEN) == {200}
    assert "refused" not in gateway.process.log()
    wrongs = [login(PASSWORD[:-1]), login(""), {"Authorization": "Basic ="}, {"Authorization": "x"}]
    for wrong in wrongs:
        assert visitor.statuses(PRIVATE + OPEN, **wrong) == {401}
    gateway.process.wait_for_log(r"from 192\.0\.2\.2:\d+: admin_password is wrong")

    assert visitor.statuses(PRIVATE[:-1] + OPEN, **login(PASSWORD)) == {200}
    viewer = RawWebSocket(visitor.connect(), "/api/dashboard", login(PASSWORD))
    with viewer.file:
        assert viewer.status == 101 and b"east_gw" in viewer.receive()[1]
        reload(gateway, admin_password=PASSWORD[::-1])
        viewer.file.read()
    assert gateway.metric("dashboard_viewers_stalled_total") == 0
    assert visitor.statuses(PRIVATE, **login(PASSWORD)) == {401}


@pytest.mark.parametrize(
    "settings, is_operator",
    [
        ({}, False),
        ({"tenant_users": "nobody:acme"}, False),
        ({"tenant_users": "nobody:acme", "broker_superuser_tenants": "acme"}, True),
        ({"tenant_namespacing": False}, True),
    ],
)
def test_a_local_user_sees_what_the_socket_would_show(world, settings, is_operator):
    gateway = world.gateway("east", **settings)
    user = Visitor(gateway, NOBODY)
    assert user.statuses(PRIVATE) == {403} and user.statuses(OPEN) == {200}
    for path in world.dir, gateway.socket.parent, gateway.socket:
        os.chmod(path, 0o777 if path == gateway.socket else 0o711)
    assert user.statuses(PRIVATE[:-1]) == {200 if is_operator else 403}


def test_another_sites_page_cannot_borrow_a_local_users_rights(world):
    gateway, _ = exposed(world)
    assert Visitor(gateway).statuses(PRIVATE[:-1]) == {200}
    assert Visitor(gateway).statuses(PRIVATE, Host="site.example") == {403}
