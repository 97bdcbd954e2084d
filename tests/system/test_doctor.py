"""`trunkline doctor` on this host. The unit tests give it made-up ones."""

import json
import os
import shlex
import socket

import pytest

from testbed import BUILD, must_run, run, wait_until_linked, wait_for


def doctor(settings, *arguments, **options):
    """The findings that are not ok, and all of them."""
    settings = {"admin_port": 0, "broker_port": 0, **settings}  # The usual ones may be taken.
    defines = [f"-D{key}={value}" for key, value in settings.items()]
    result = run(BUILD / "trunkline", "doctor", "--json", *defines, *arguments, **options)
    findings = json.loads(result.stdout)["findings"]
    assert result.returncode == any(finding["level"] == "failure" for finding in findings)
    return [finding for finding in findings if finding["level"] != "ok"], findings


def mend(world, finding, *prefix):
    """Runs the remedy, on files that need no sudo."""
    script = "\n".join(['sudo() { "$@"; }', *finding["remedy"]])
    environment = {**os.environ, "PATH": f"{BUILD}:{os.environ['PATH']}"}
    must_run(*prefix, "bash", "-ec", script, cwd=world.dir, env=environment)


def test_a_plain_host_needs_nothing_and_nothing_is_written(world):
    complaints, findings = doctor({"state_dir": world.dir / "state"}, cwd=world.dir)
    assert not complaints and not list(world.dir.iterdir())
    checks = ["config", "io_uring", "folders", "listeners", "memlock", "cores", "certificates"]
    assert [finding["check"] for finding in findings] == checks
    lines = must_run(BUILD / "trunkline", "doctor", "-Dadmin_port=0", text=True).splitlines()
    assert [line.split()[:2] for line in lines] == [["ok", check] for check in checks]


def test_a_bad_file_is_a_finding_and_its_name_stays_text(world):
    path = world.dir / "it's $(touch x).ini"
    path.write_text("[general]\nworkers = many\n")
    (finding,), _ = doctor({}, "-c", path)
    assert finding["level"] == "failure" and f"{path}:2" in finding["message"]
    assert shlex.split(finding["remedy"][0]) == ["sudoedit", str(path)]
    (finding,), _ = doctor({"worker": 1})
    assert finding["level"] == "warning" and "workers" in finding["message"]
    assert run(BUILD / "trunkline", "doctor", "stray").returncode == 2


def test_a_nic_that_is_not_there_fails():
    complaints, _ = doctor({"dpdk_device": "ffff:ff:1f.7", "dpdk_address": "192.0.2.1/24"})
    assert any("not in this host" in finding["message"] for finding in complaints)


@pytest.mark.parametrize("key", ["admin_port", "stomp_port", "admin_bind_address", "state_dir"])
def test_what_would_stop_the_start_is_a_failure(world, key):
    gateway = world.prepare("east")
    assert not doctor(gateway.settings)[0]
    (world.dir / "file").touch()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        wrong = {"admin_bind_address": "192.0.2.1", "state_dir": world.dir / "file/state"}
        gateway.settings[key] = wrong.get(key, taken.getsockname()[1])
        (finding,), _ = doctor(gateway.settings)
        gateway.launch()
        gateway.should_be_running = False
        assert gateway.process.wait() == 1
    assert finding["level"] == "failure" and str(gateway.settings[key]) in finding["message"]


def test_setup_only_prints_and_needs_a_device_that_is_there(world):
    def setup(*defines):
        return run(BUILD / "trunkline", "setup", *defines, "-Ddpdk_address=192.0.2.1/24", text=True)

    printed = setup("-Ddpdk_device=net_af_packet0,iface=lo")
    assert printed.returncode == 0 and "CAP_NET_ADMIN CAP_NET_RAW" in printed.stdout
    must_run("bash", "-n", input=printed.stdout, text=True)
    assert "nothing to set up" in setup().stderr
    assert "not in this host" in setup("-Ddpdk_device=ffff:ff:1f.7").stderr


def test_cores_outside_the_shells_own_are_examined_all_the_same():
    first, *_, last = sorted(os.sched_getaffinity(0)) * 2
    if first == last:
        pytest.skip("needs two cores")
    (finding,), _ = doctor(
        {"worker_cores": last}, preexec_fn=lambda: os.sched_setaffinity(0, {first})
    )
    assert finding["level"] == "failure"
    assert f"may not use {last}" in finding["message"] and "CPUAffinity=" in finding["remedy"][0]


def test_the_remedies_for_certificates_mend_them(world):
    files = world.credentials("east", "o'neil $x", "--gateway", "--days", "5")
    # The count of days falls within a second of the issue, and must not between two findings.
    wait_for(lambda: "5 more days" not in doctor(files)[0][0]["message"], "the first second to end")
    files["tls_key"].chmod(0o644)
    expiring, public = doctor(files)[0]
    assert "4 more days" in expiring["message"] or "5 more days" in expiring["message"]
    mend(world, public)
    assert doctor(files)[0] == [expiring]
    mend(world, expiring)
    assert not doctor(files)[0]

    files["tls_ca"] = world.credentials("west", "gw", authority="other")["tls_ca"]
    (finding,), _ = doctor(files)
    assert finding["level"] == "failure" and "foreign CA" in finding["message"]
    (finding,), _ = doctor(world.credentials("east", "app"))
    assert finding["level"] == "failure" and "client's certificate" in finding["message"]


def test_the_remedy_for_a_missing_revocation_list_writes_one(world):
    files = world.credentials("east", "gw", "--gateway")
    files["tls_crl"] = files["tls_ca"].with_name("crl.pem")
    (finding,), _ = doctor(files)
    mend(world, finding)
    assert not doctor(files)[0]


def test_a_peer_with_this_gateways_name_would_not_link(world):
    east = world.gateway("east")
    (finding,), _ = doctor({**east.settings, "regional_peers": east.address})
    assert finding["level"] == "warning" and "would not link" in finding["message"]


def test_peers_are_tried_without_disturbing_the_running_gateway(world):
    secret = {"discovery_secret_global": "sesame"}
    east = world.gateway("east", **secret)
    west = world.gateway("west", regional_peers=east.address, **secret)
    wait_until_linked(west, east)
    logged = west.process.log()
    complaints, findings = doctor(west.settings)
    assert not complaints
    assert findings[-1]["message"] == f"{east.address} is east_gw, and would link"
    assert west.process.log() == logged and east.link(west)["state"] == "up"

    (finding,), _ = doctor({**west.settings, "discovery_secret_global": "barley"})
    assert "discovery_secret_global differs" in finding["message"]
    assert "barley" not in json.dumps(finding)


def test_each_peer_that_will_not_link_says_why(world):
    foreign = world.gateway("east", **world.credentials("east", "gw", "--gateway", authority="x"))
    with socket.create_server(("127.0.0.1", 0)) as mute:
        ports = world.free_port(), foreign.port, mute.getsockname()[1]
        complaints, _ = doctor(
            {
                **world.credentials("west", "gw", "--gateway"),
                "regional_peers": ",".join(f"127.0.0.1:{port}" for port in ports[:2]),
                "global_controller_host": f"127.0.0.1:{ports[2]}",
                "handshake_timeout_ms": 1000,
            }
        )
    causes = ("warning", "refused"), ("failure", "foreign CA"), ("failure", "handshake_timeout_ms")
    for finding, (level, cause) in zip(complaints, causes, strict=True):
        assert finding["level"] == level and cause in finding["message"] and finding["remedy"]


@pytest.mark.skipif(os.geteuid() != 0, reason="network namespaces need root")
def test_the_remedies_for_an_interface_mend_it(world):
    host = world.host("a")
    peer = "name other numtxqueues 1"  # XDP on a veth needs a queue for each of its peer's.
    host.run(f"ip link add e$x numrxqueues 2 numtxqueues 2 mtu 1400 type veth peer {peer}")
    command = [*host.prefix, BUILD / "trunkline", "doctor", "--json", "-Ddpdk_address=192.0.2.1/24"]

    def remedies():
        output = run(*command, "-Ddpdk_device=net_af_xdp0,iface=e$x").stdout
        findings = json.loads(output)["findings"]
        return [line for item in findings if item["check"] == "driver" for line in item["remedy"]]

    assert len(lines := remedies()) == 3
    mend(world, {"remedy": lines}, *host.prefix)
    assert not remedies()
