"""The procedures of docs/reload.md, under traffic. Their commands are taken from that page."""

import contextlib
import os
import re
import shutil
import socket
import ssl

import pytest

import native
from edges import jms_url, listeners, wsapi_trust
from raw_stomp import RawWebSocket, connect, stomp_at, trusting
from reloading import from_file, linked_from_files, refusal, reload, revoke
from testbed import BUILD, PATIENCE_S, ROOT, Load, java_stores, must_run, wait_for
from testbed import wait_until_linked


def follow(heading, *gateways):
    """Runs a section's commands, and yields each time that one gateway has taken a step."""
    section = (ROOT / "docs/reload.md").read_text().split(f"### {heading}\n")[1].split("\n### ")[0]
    for script in re.findall(r"```sh\n(.*?)```", section, re.DOTALL):
        is_once = script.startswith("# Once")
        for gateway in gateways[:1] if is_once else gateways:
            environment = {
                "PATH": f"{BUILD.resolve()}:{os.environ['PATH']}",
                "TRUNKLINE_SOCKET": gateway.socket,
                "REGION": gateway.region,
                "PKI": gateway.world.dir / "pki",
                "NEW_PKI": gateway.world.dir / "new",
            }
            must_run("sh", "-ec", script, cwd=gateway.folder, env={**os.environ, **environment})
            if not is_once:
                yield gateway


def shake_hands_anew(west, east):
    """One more lane takes a handshake and the join secret, as a whole link does."""
    wait_until_linked(west, east)
    lanes = west.link(east)["lanes_wanted"] + 1
    reload(west, net_connections_min=lanes)
    wait_for(lambda: len(west.link(east)["lanes"]) == lanes, f"{lanes} lanes")


def der_of(path):
    return ssl.PEM_cert_to_DER_cert(path.read_text())


def shown_to_a_dialler(gateway, peer):
    with connect(gateway.port, trusting(peer.keys["tls_ca"], peer.keys)) as connection:
        return connection.getpeercert(binary_form=True)


@contextlib.contextmanager
def acceptor_for(gateway, peer):
    """Gives a function that returns the certificate which the gateway next dials with."""
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=peer.keys["tls_ca"])
    context.load_cert_chain(peer.keys["tls_cert"], peer.keys["tls_key"])
    context.verify_mode = ssl.CERT_REQUIRED
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(PATIENCE_S)
        reload(gateway, global_controller_host=f"127.0.0.1:{listener.getsockname()[1]}")

        def shown():
            with context.wrap_socket(listener.accept()[0], server_side=True) as connection:
                return connection.getpeercert(binary_form=True)

        yield shown


def test_certificate_and_key_are_replaced_under_traffic_and_a_bad_pair_is_refused(world):
    west, east = linked_from_files(world)
    load = Load(west, east, rate=500)
    address, old = east.link(west)["address"], der_of(west.folder / "gw.pem")
    for _ in follow("Renewing a certificate", west, east):
        shake_hands_anew(west, east)
    new = der_of(west.folder / "gw.pem")
    with acceptor_for(west, east) as shown_to_an_acceptor:
        assert shown_to_a_dialler(west, east) == shown_to_an_acceptor() == new != old
        shutil.copy(world.credentials("west", "gw", "--gateway")["tls_cert"], west.keys["tls_cert"])
        assert "gw.key does not match" in refusal(west)
        west.process.wait_for_log("error: the reload failed.*does not match")
        assert shown_to_a_dialler(west, east) == shown_to_an_acceptor() == new
    load.finish()
    assert east.link(west)["address"] == address
    assert "lane:" not in west.process.log() + east.process.log()


def test_a_client_that_connected_before_a_reload_is_shown_the_new_certificate(world):
    gateway = from_file(world, "east", stomp_port=world.free_port(), handshake_timeout_ms=60000)
    port = gateway.keys["stomp_port"]
    with connect(port) as silent:
        # A port accepts in order, so it has the first once it has answered a second.
        tls = trusting(gateway.keys["tls_ca"])
        tls.wrap_socket(connect(port), server_hostname="localhost").close()
        list(follow("Renewing a certificate", gateway))
        with tls.wrap_socket(silent, server_hostname="localhost") as secure:
            assert secure.getpeercert(binary_form=True) == der_of(gateway.folder / "gw.pem")


def test_the_ca_changes_without_loss_and_the_old_one_is_out_afterwards(world):
    west, east = linked_from_files(world)
    old = world.credentials("north", "gw", "--gateway")
    load = Load(west, east, rate=500)
    for _ in follow("Changing the CA", west, east):
        shake_hands_anew(west, east)
        load.wait_for_progress(20)
    load.finish()
    assert "no longer trusted" in west.process.log()
    old["tls_ca"] = east.keys["tls_ca"]
    north = world.gateway("north", regional_peers=east.address, **old)
    north.process.wait_for_log("refused our certificate: it is from a foreign CA")


def test_the_join_secret_changes_with_no_moment_at_which_a_link_is_refused(world):
    west, east = linked_from_files(world, discovery_secret_global="old")
    load = Load(west, east, rate=500)
    for proved, accepted in ("old", "new"), ("new", "old"), ("new", None):
        for gateway in west, east:
            reload(gateway, discovery_secret_global=proved, discovery_secret_accepted=accepted)
            shake_hands_anew(west, east)
    load.finish()
    assert "differs" not in west.process.log() + east.process.log()
    for region, secret in ("north", "old"), ("south", None):
        late = world.gateway(region, regional_peers=east.address, discovery_secret_global=secret)
        late.process.wait_for_log("discovery_secret_global differs")


def test_a_revoked_client_is_closed_and_kept_out_on_every_protocol(world, jms):
    gateway = from_file(world, "east", client_port=world.free_port(), **listeners(world))
    billing, other = (world.credentials("east", agent) for agent in ("billing", "other"))
    tls = trusting(billing["tls_ca"], billing)

    def websocket(path):
        secure = connect(gateway.keys["wsapi_port"], wsapi_trust(gateway, billing))
        return RawWebSocket(secure, path)

    doors = [
        lambda: native.over_tls(gateway, billing).socket,
        lambda: native.over_tls(gateway, billing, is_control=True).socket,
        lambda: stomp_at(gateway, tls=tls).connection,
        lambda: websocket("/api/dataplane").socket,
        lambda: websocket("/api/apisocket").socket,
    ]
    inside = [door() for door in doors]
    java = jms.connect(jms_url(gateway).replace("tcp:", "ssl:"), stores=java_stores(world, billing))
    java.subscribe("t")
    in_the_doorway = connect(gateway.keys["client_port"], tls)
    innocent = native.over_tls(gateway, other).subscribe(b"t")

    assert list(follow("Revoking a certificate", gateway)) == [gateway]
    assert all(native.is_closed_by_peer(connection) for connection in inside)
    wait_for(java.exceptions, "the JMS client to be cut off")
    assert b"revoked" in native.Client(connection=in_the_doorway).greeting[2]
    for door in doors:
        with pytest.raises(OSError):
            door()
    wait_for(lambda: gateway.metric("connections_refused_total", reason="tls") == 6, "refusals")
    gateway.publish(b"still here\n", "t")
    assert innocent.receive(1) == [b"still here"]


@pytest.mark.parametrize("role", ["dialler", "acceptor"])
def test_a_revoked_gateway_loses_its_link_until_it_has_a_new_certificate(world, role):
    west, east = linked_from_files(world)
    revoked, judge = (west, east) if role == "dialler" else (east, west)
    # Only a later lane has shown the certificate that is revoked.
    reload(revoked, **world.credentials(revoked.region, "gw", "--gateway"))
    shake_hands_anew(west, east)
    crl = revoke(world, revoked.keys["tls_cert"])
    reload(judge, tls_crl=crl)
    assert judge.link(revoked)["state"] == "unreachable"
    assert "revoked" in judge.link(revoked)["last_error"]
    wait_for(lambda: west.status()["dials"][0]["failures"] > 1, "a redial to be refused")
    assert "revoked" in west.status()["dials"][0]["last_error"]
    assert "it has been revoked" in refusal(revoked, tls_crl=crl)
    reload(revoked, tls_crl=crl, **world.credentials(revoked.region, "gw", "--gateway"))
    wait_until_linked(west, east)


def test_each_kind_of_expiry_is_a_metric_that_follows_reloads(world):
    gateway = from_file(world, "east")

    def assert_expiry(kind, *command):
        date = must_run("openssl", *command, "-noout", text=True).split("=")[1].strip()
        metric = gateway.metric("certificate_expiry_timestamp_seconds", kind=kind)
        assert metric == ssl.cert_time_to_seconds(date)

    assert_expiry("ca", "x509", "-enddate", "-in", gateway.keys["tls_ca"])
    must_run(BUILD / "trunkline", "cert", "init", world.dir / "brief", "--days", 5)
    with open(gateway.keys["tls_ca"], "a") as bundle:
        bundle.write((world.dir / "brief/ca.pem").read_text())
    own = world.credentials("east", "gw", "--gateway", "--days", "9")
    crl = revoke(world, "--days", 3)
    reload(gateway, tls_cert=own["tls_cert"], tls_key=own["tls_key"], tls_crl=crl)
    assert_expiry("own", "x509", "-enddate", "-in", own["tls_cert"])
    assert_expiry("ca", "x509", "-enddate", "-in", world.dir / "brief/ca.pem")
    assert_expiry("crl", "crl", "-nextupdate", "-in", crl)
    reload(gateway, tls_crl=None)
    assert 'kind="crl"' not in gateway.get("/metrics")
