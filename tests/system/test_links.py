"""Who may link, and how links come up."""

import glob
import signal
import socket
import ssl
import time

import pytest

import native
from sanitizers import skip_if_sanitized
from testbed import Load, must_run, wait_for, wait_until_linked


def dial_error(gateway):
    return wait_for(lambda: gateway.status()["dials"][0]["last_error"], "a failed dial")


def expired_credentials(world):
    files = world.credentials("west", "gw", "--gateway")
    expired = world.dir / "expired.pem"
    request = must_run(
        "openssl", "req", "-new", "-key", files["tls_key"], "-subj", "/O=default/OU=west/CN=gw"
    )
    must_run(
        "openssl",
        "x509",
        "-req",
        "-CA",
        files["tls_ca"],
        "-CAkey",
        world.dir / "pki/ca.key",
        "-days",
        -1,
        "-out",
        expired,
        input=request,
    )
    return {**files, "tls_cert": expired}


def foreign_credentials(world):
    files = world.credentials("west", "gw", "--gateway", authority="foreign")
    return {**files, "tls_ca": world.dir / "pki/ca.pem"}


def connect_with(files, gateway):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(files["tls_ca"])
    context.load_cert_chain(files["tls_cert"], files["tls_key"])
    return context.wrap_socket(
        socket.create_connection(("127.0.0.1", gateway.port)), server_hostname="localhost"
    )


@pytest.mark.parametrize(
    "credentials, cause", [(foreign_credentials, "CA"), (expired_credentials, "expired")]
)
def test_a_bad_certificate_is_refused_with_the_cause(world, credentials, cause):
    east = world.gateway("east")
    with connect_with(credentials(world), east) as connection, pytest.raises(ssl.SSLError):
        connection.recv(1)
    east.process.wait_for_log(f"refused a link from .*{cause}")
    assert east.metric("connections_refused_total", port="broker", reason="tls") == 1


def test_a_dialler_refuses_a_gateway_of_another_authority(world):
    east = world.gateway("east")
    west = world.gateway(
        "west",
        regional_peers=east.address,
        **world.credentials("west", "gw", "--gateway", authority="foreign"),
    )
    assert "CA" in dial_error(west)
    west.process.wait_for_log("cannot link to .*CA")
    assert east.status()["links"] == []


def test_a_clients_certificate_cannot_form_a_link(world):
    east = world.gateway("east")
    with connect_with(world.credentials("west", "app"), east) as connection:
        assert b"client's certificate" in native.Client(connection=connection).greeting[2]
    east.process.wait_for_log("west_app has a client's certificate")


def test_a_later_protocol_version_is_refused_by_name(world):
    east = world.gateway("east")
    hello_for_versions_7_to_9 = bytes([0x0A, 4, 0x08, 9, 0x10, 7])
    with connect_with(world.credentials("west", "gw", "--gateway"), east) as connection:
        connection.sendall(native.record(128, body=hello_for_versions_7_to_9))
        assert b"west_gw speaks 7 to 9" in connection.recv(1000)


@pytest.mark.parametrize("secret", ["wrong", None])
def test_the_join_secret_must_match(world, secret):
    east = world.gateway("east", discovery_secret_global="sesame")
    west = world.gateway("west", regional_peers=east.address, discovery_secret_global=secret)
    assert "discovery_secret_global differs" in dial_error(west)
    east.process.wait_for_log("discovery_secret_global differs")
    assert east.status()["links"] == []
    west.stop()
    west.settings["discovery_secret_global"] = "sesame"
    wait_until_linked(west.start(), east)
    assert "sesame" not in east.process.log() + west.process.log()


def test_a_gateway_does_not_link_to_itself(world):
    gateway = world.prepare("east")
    gateway.settings["regional_peers"] = gateway.address
    assert "own address" in dial_error(gateway.start())


def test_gateways_that_dial_each_other_at_once_keep_one_link(world):
    east, west = (
        world.prepare(region, redial_max_ms=10, dataplane_shards=1) for region in ("east", "west")
    )
    proxies = world.proxy(west), world.proxy(east)
    for gateway, proxy in zip((east, west), proxies):
        proxy.hold()
        gateway.settings["regional_peers"] = proxy.address
        gateway.start()
    winners = set()
    for round_number in range(1, 101):
        wait_for(
            lambda: all(g.status()["dials"][0]["state"] == "connecting" for g in (east, west)),
            "both to dial",
        )
        for proxy in proxies[:: 1 if round_number % 2 else -1]:
            proxy.restore()
        wait_until_linked(east, west)
        assert east.link(west)["dialled"] != west.link(east)["dialled"]
        winners.add(east.link(west)["dialled"])
        for gateway in east, west:
            wait_for(lambda: gateway.process.log().count("linked to") >= round_number, "the log")
            assert gateway.process.log().count("linked to") == round_number
        for proxy in proxies:
            proxy.hold()
        for proxy in proxies:
            proxy.reset()
        wait_until_linked(east, west, state="unreachable")
    assert winners == {True, False}


def test_a_reset_anywhere_in_the_handshake_leads_to_a_redial(world):
    east = world.gateway("east")
    proxy = world.proxy(east)
    proxy.reset_after_bytes = 0
    west = world.gateway("west", regional_peers=proxy.address, redial_max_ms=10)
    for count in range(0, 3600, 53):
        proxy.reset_after_bytes = count
        so_far = proxy.accepted
        wait_for(lambda: proxy.accepted >= so_far + 2, f"a redial after {count} bytes")
        dial = west.status()["dials"][0]
        assert dial["failures"] > 0 and dial["last_error"] and dial["retry_in_ms"] <= 10
    assert "linked to" in west.process.log(), "the sweep should pass the end of the handshake"
    proxy.reset_after_bytes = None
    proxy.reset()
    wait_until_linked(west, east)
    Load(west, east).finish()


def test_redials_back_off_up_to_the_cap(world):
    west = world.gateway("west", regional_peers=f"127.0.0.1:{world.free_port()}", redial_max_ms=400)
    delays = set()

    def has_failed_often():
        dial = west.status()["dials"][0]
        delays.add(dial["retry_in_ms"])
        return dial["failures"] >= 7

    wait_for(has_failed_often, "seven failures")
    assert 100 < max(delays) <= 400
    assert west.process.log().count("Connection refused") == 1


@skip_if_sanitized("libfaketime and a sanitizer both replace the clock calls")
def test_steps_of_the_wall_clock_disturb_nothing(world):
    libraries = glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")
    if not libraries:
        pytest.skip("needs libfaketime")
    offset = world.dir / "offset"
    offset.write_text("+0")
    east = world.gateway("east")
    west = world.gateway(
        "west",
        regional_peers=east.address,
        environment={
            "LD_PRELOAD": libraries[0],
            "FAKETIME_TIMESTAMP_FILE": str(offset),
            "FAKETIME_NO_CACHE": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        },
    )
    wait_until_linked(west, east)
    load = Load(west, east, rate=1000)
    for step_s in 3600, -3600:
        (world.dir / "next").write_text(f"{step_s:+}")
        (world.dir / "next").replace(offset)
        for _ in range(2):
            earlier = west.link(east)["rtt_ms"]
            assert (
                0
                < wait_for(lambda: (rtt := west.link(east)["rtt_ms"]) != earlier and rtt, "a ping")
                < 3000
            )
        with socket.create_connection(
            ("127.0.0.1", west.port)
        ) as stranger:  # Makes it log the time.
            stranger.sendall(b"not TLS")
        west.process.wait_for_log(
            time.strftime("%Y-%m-%dT%H:", time.gmtime(time.time() + step_s))
            + "|"
            + time.strftime("%Y-%m-%dT%H:", time.gmtime(time.time() + step_s + 60))
        )
    load.finish()
    assert "lost the link" not in west.process.log() + east.process.log()


def test_either_end_of_a_memif_can_be_killed(world, bridge):
    west, east, _ = bridge(
        "dpdk",
        east=world.memif("server", ",socket-abstract=no"),
        west=world.memif("client", ",socket-abstract=no"),
    )
    for victim, survivor in [(east, west), (west, east)] * 2:
        free_buffers = survivor.metric("dpdk_buffers_free")
        load = Load(survivor, victim)
        load.wait_for_progress()
        victim.kill()
        for process in load.pktgen, *load.checkers:
            process.signal(signal.SIGKILL)
        assert (world.dir / "memif").exists()
        wait_until_linked(victim.start(), survivor, transport="dpdk")
        Load(survivor, victim, topic="again").finish()
        wait_for(lambda: survivor.metric("dpdk_buffers_free") >= free_buffers, "packet buffers")
