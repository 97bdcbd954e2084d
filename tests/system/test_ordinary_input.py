"""Input as it really comes: closed descriptors, others' spellings, and others' certificates."""

import os
import re

from reloading import from_file, refusal, reload
from testbed import BUILD, ROOT, must_run, run, wait_for

DAEMON = BUILD / "trunklined", "-Dadmin_port=0", "-Dbroker_port=0"


def redirected(redirection, *command):
    return "sh", "-c", f'exec "$@" {redirection}', "sh", *command


def test_closed_input_is_an_error_at_once(world):
    gateway = world.gateway("east")
    receiver = gateway.spawn(
        "receive", "trunkline", "--socket", gateway.socket, "file", "receive", world.dir / "in"
    )
    receiver.wait_for_log("receiving as")
    for verb in [
        ["pub"],
        ["pub", "--whole"],
        ["pub", "--chunk", 10],
        ["rpc", "east_gw", "ping", "-"],
        ["query", "add", "q", "--input", "v int", "-"],
        ["file", "send", "-", "--name", "f", "--to", "east"],
    ]:
        result = run(*redirected("<&-", BUILD / "trunkline", "--socket", gateway.socket, *verb))
        assert result.returncode == 1 and b"cannot read the input" in result.stderr, verb


def test_nothing_meant_for_a_closed_output_goes_to_the_gateway(world):
    gateway = world.gateway("east")
    gateway.publish(b"kept\n", "t", "--retain")
    sub = BUILD / "trunkline", "--socket", gateway.socket, "sub", "t", "--retained", "--count", 1
    result = run(*redirected(">&-", *sub))
    assert result.returncode == 1 and b"cannot write the output" in result.stderr
    assert must_run(*redirected("<&- 2>&-", *sub)) == b"kept\n"


def test_a_gateway_without_standard_streams_logs_into_none_of_its_files(world):
    state = world.dir / "state"
    daemon = world.spawn("daemon", *redirected("<&- >&- 2>&-", *DAEMON, f"-Dstate_dir={state}"))
    status = BUILD / "trunkline", "--socket", state / "gateway.sock", "status"
    wait_for(lambda: run(*status).returncode == 0, "the gateway")
    assert {os.readlink(f"/proc/{daemon.child.pid}/fd/{n}") for n in range(3)} == {"/dev/null"}


def test_a_name_in_another_systems_spelling_gets_a_hint_and_still_works(world):
    gateway = world.gateway("east")
    for topic in "sensors/#", "sensors/+/celsius", "sensors.#", "#", "a,b.+":
        assert "wildcards are * for one segment and >" in gateway.subscribe(topic).log(), topic
    assert "/topic/a is a here" in gateway.subscribe("/topic/a").log()
    assert b"is a with --queue" in gateway.cli("pub", "queue://a", input=b"").stderr
    for topic in "sensors.>", "c++", "room#4", "sensors/hall":
        assert "hint" not in gateway.subscribe(topic).log(), topic
    subscriber = gateway.subscribe("sensors/#", "--count", 1)
    gateway.publish(b"literal\n", "sensors/#")
    assert subscriber.output() == b"literal\n"


def signed(world, name, *extensions, curve="P-256", issuer="pki/ca"):
    """East's gateway's, as an operator's own CA would make it."""
    path = world.dir / name
    must_run(
        *"openssl req -x509 -config /dev/null -noenc -newkey ec".split(),
        *("-pkeyopt", f"ec_paramgen_curve:{curve}", "-subj", "/O=default/OU=east/CN=gw"),
        *("-CA", world.dir / f"{issuer}.pem", "-CAkey", world.dir / f"{issuer}.key"),
        *("-addext=subjectAltName=URI:urn:trunkline:gateway", "-keyout", f"{path}.key"),
        *(f"-addext={extension}" for extension in extensions),
        *("-out", f"{path}.pem"),
    )
    return {"tls_cert": f"{path}.pem", "tls_key": f"{path}.key"}


def test_check_and_reload_name_what_peers_would_refuse_in_a_certificate(world):
    gateway = from_file(world, "east")
    both = "extendedKeyUsage=serverAuth,clientAuth"
    world.credentials("east", "gw", "--gateway", authority="foreign")

    def check(files):
        return run(*DAEMON, "-c", gateway.file, "--check", *(f"-D{k}={files[k]}" for k in files))

    for cause, files in {
        "lacks clientAuth": signed(world, "server", "extendedKeyUsage=serverAuth"),
        "lacks serverAuth": signed(world, "client", "extendedKeyUsage=clientAuth"),
        "lacks digitalSignature": signed(world, "usage", both, "keyUsage=keyEncipherment"),
        "nsCertType": signed(world, "netscape", both, "nsCertType=server"),
        "critical extension": signed(world, "critical", both, "1.2.3.4=critical,DER:05:00"),
        "its key must be": signed(world, "curve", both, curve="secp256k1"),
        "foreign CA": signed(world, "stranger", both, issuer="foreign/ca"),
    }.items():
        result = check(files)
        assert result.returncode == 1 and cause in result.stderr.decode(), result
        assert files["tls_cert"] in result.stderr.decode()
        assert cause in refusal(gateway, **files)
    for files in signed(world, "good", both, curve="P-384"), signed(world, "unrestricted"):
        assert check(files).returncode == 0
        reload(gateway, **files)


def test_each_key_that_the_migration_page_calls_gone_is_told_its_fate():
    rows = re.findall(r"^\| (`.*?`) \| Gone", (ROOT / "docs/migration.md").read_text(), re.M)
    keys = [key.lower() for row in rows for key in re.findall(r"`(\w+)`", row)]
    result = run(*DAEMON, "--check", *(f"-D{key}=hush" for key in keys), text=True)
    assert re.findall(r"Cresco's key (\w+) is ignored: \w", result.stderr) == keys != []
    assert "nearest" not in result.stderr and "hush" not in result.stderr


def test_check_prints_the_values_as_read_and_no_secret(world):
    file = world.dir / "gateway.ini"
    file.write_text(
        "[General]\r\nRegionName = east ; a comment\r\nclients_max = 5\r\n"
        "discovery_secret_global = 'hush #1'\r\ndiscovery_secret_agent = hush\r\n"
        "[query Q]\r\ninput_stream_desc = v int\r\nquery = from A insert into B\r\n"
    )
    result = run(
        *(BUILD / "trunklined", "-c", file, "-Dclients_max=7", "--check", "--print"),
        env={**os.environ, "CRESCO_cresco_service_key": "hush"},
        text=True,
    )
    assert result.stdout.splitlines() == [
        "[general]",
        f'regionname = "east"  # {file}:2',
        f"discovery_secret_global = (hidden)  # {file}:4",
        "cresco_service_key = (hidden)  # environment variable CRESCO_cresco_service_key",
        'clients_max = "7"  # -Dclients_max',
        "[query q]",
        f"input_stream_desc = v int  # {file}:7",
        f"query = from A insert into B  # {file}:8",
    ]
    assert "hush" not in result.stderr
    assert run(*DAEMON, "--print").returncode == 2
