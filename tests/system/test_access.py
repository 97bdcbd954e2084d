"""Access rules within a tenant, on every protocol."""

import json
import os

import pytest

import native
from edges import jms_url, listeners, stream, stream_handshake, wsapi
from jms import JmsError
from raw_stomp import RawStomp, RawWebSocket, connect, frame, stomp_at, trusting
from reloading import from_file, refusal, reload
from storing import holdings, make_durable
from test_wsapi import request
from testbed import BUILD, World, java_stores, run, wait_for, wait_until_linked

UID = os.geteuid()
REFUSED = "no access rule lets this client"


def rule(name, **keys):
    return f"[access {name}]\n" + "".join(f"{key} = {value}\n" for key, value in keys.items())


FLEET = {"agents": "east_sensor*", "users": UID}
RULES = rule(
    "fleet",
    **FLEET,
    publish="sensors.${agent}.>, /queue/jobs, status.*",
    subscribe="config.${agent}, news.>, plant.*.load, /topic/alarms",
)

# Operation, kind, name and whether it is allowed. A list is several names at once.
CASES = [
    ("publish", "topic", "sensors.{me}.heat", True),
    ("publish", "topic", "sensors.{me}", True),
    ("publish", "queue", "sensors.{me}.heat", True),
    ("publish", "topic", "T.default.sensors.{me}.heat", True),
    ("publish", "topic", "sensors.other.heat", False),
    ("publish", "topic", "sensors.{me}x.heat", False),
    ("publish", "topic", "valves.cmd", False),
    ("publish", "topic", "T.default.valves.cmd", False),
    ("publish", "topic", "global.event", False),
    ("publish", "topic", "news.today", False),
    ("publish", "queue", "jobs", True),
    ("publish", "topic", "jobs", False),
    ("publish", "topic", "status.a", True),
    ("publish", "topic", "status.a.b", False),
    ("publish", "topic", "status.a,status.b", True),
    ("publish", "topic", "status.a,valves.cmd", False),
    ("publish", "topic", "valves.cmd,status.a", False),
    ("publish", "topic", "trunkline.file.1", False),
    ("subscribe", "topic", "config.{me}", True),
    ("subscribe", "topic", "config.other", False),
    ("subscribe", "topic", "config.*", False),
    ("subscribe", "topic", "camera", False),
    ("subscribe", "topic", "sensors.{me}.heat", False),
    ("subscribe", "topic", "news.>", True),
    ("subscribe", "topic", "news.*.local", True),
    ("subscribe", "topic", "plant.*.load", True),
    ("subscribe", "topic", "plant.1.load", True),
    ("subscribe", "topic", "plant.>", False),
    ("subscribe", "topic", "plant.1.*", False),
    ("subscribe", "topic", "*.today", False),
    ("subscribe", "topic", ">", False),
    ("subscribe", "topic", "global.event.0", False),
    ("subscribe", "topic", "alarms,news.>", True),
    ("subscribe", "topic", "alarms,camera", False),
    ("subscribe", "queue", "news.letters", True),
    ("subscribe", "queue", "alarms", False),
    ("subscribe", "queue", "jobs", False),
    ("subscribe", "queue", "ActiveMQ.DLQ", False),
]


def ruled_gateway(world, rules, **settings):
    ports = {**listeners(world), "client_port": world.free_port()}
    return from_file(world, "east", rules, **ports, **settings)


def change_rules(gateway, rules):
    gateway.sections = rules
    return reload(gateway)


def flags_of(gateway, agent, *cert_flags):
    files = gateway.world.credentials("east", agent, *cert_flags)
    address = f"127.0.0.1:{gateway.keys['client_port']}"
    names = {"--tls-ca": "tls_ca", "--tls-cert": "tls_cert", "--tls-key": "tls_key"}
    return ["--connect", address, *(w for flag, key in names.items() for w in (flag, files[key]))]


def error_of(flags, *arguments, data="x\n"):
    result = run(BUILD / "trunkline", *flags, *arguments, input=data, text=True)
    return result.stderr if result.returncode else None


def start(gateway, flags, *arguments, ready):
    process = gateway.spawn("client", "trunkline", *flags, *arguments)
    process.wait_for_log(ready)
    return process


class Library:
    """Each method gives the reason of a refusal, or None."""

    me, sends_to_lists = str(UID), False

    def __init__(self, gateway, **_):
        self.gateway, self.flags = gateway, ["--socket", gateway.socket]

    def publish(self, kind, name):
        return error_of(self.flags, "pub", name, *["--queue"] * (kind == "queue"))

    def subscribe(self, kind, name):
        words = ["sub", name, *["--queue"] * (kind == "queue")]
        process = self.gateway.spawn("sub", "trunkline", *self.flags, *words)
        wait_for(lambda: "subscribed to" in process.log() or process.child.poll(), "an answer")
        process.kill()
        return None if "subscribed to" in process.log() else process.log()


class LibraryOverTls(Library):
    me = "sensor1"

    def __init__(self, gateway, **_):
        self.gateway, self.flags = gateway, flags_of(gateway, self.me)


class Stomp:
    me, sends_to_lists = str(UID), True

    def __init__(self, gateway, **_):
        self.client = RawStomp(self.open(gateway, gateway.keys["stomp_port"])).log_in()

    def open(self, gateway, port):
        return connect(port)

    def ask(self, command, kind, names, **headers):
        destination = ",".join(f"/{kind}/{name}" for name in names.split(","))
        answer = self.client.ask(command, {"destination": destination, **headers})
        return answer.body.decode() if answer.command == "ERROR" else None

    def publish(self, kind, name):
        return self.ask("SEND", kind, name)

    def subscribe(self, kind, name):
        return self.ask("SUBSCRIBE", kind, name, id=kind + name)


class StompOverSecureWebSocket(Stomp):
    me = "sensor2"

    def open(self, gateway, port):
        files = gateway.world.credentials("east", self.me)
        return RawWebSocket(connect(port, trusting(files["tls_ca"], files)))


def jms_error_of(action, *arguments, **options):
    try:
        action(*arguments, **options)
    except JmsError as error:
        return str(error)


class Jms:
    me, sends_to_lists = str(UID), True

    def __init__(self, gateway, jms):
        self.client = jms.connect(jms_url(gateway))

    def publish(self, kind, name):
        return jms_error_of(self.client.send, f"{kind}://{name}", "x", persistent=True)

    def subscribe(self, kind, name):
        return jms_error_of(self.client.subscribe, f"{kind}://{name}")


class JmsOverTls(Jms):
    me = "sensor3"

    def __init__(self, gateway, jms):
        stores = java_stores(gateway.world, gateway.world.credentials("east", self.me))
        self.client = jms.connect(jms_url(gateway).replace("tcp", "ssl"), stores=stores)

    def publish(self, kind, name):
        options = {"persistent": True, "anonymous": True}
        return jms_error_of(self.client.send, f"{kind}://{name}", "x", **options)


@pytest.fixture(scope="module")
def ruled():
    """A gateway with the rules, and one without from which to watch."""
    with World.open() as made:
        east = ruled_gateway(made, RULES)
        west = made.gateway("west", regional_peers=east.address)
        wait_until_linked(west, east)
        yield east, west
        made.stop_gateways()


def refusals(gateway, operation):
    return gateway.metric("access_refusals_total", operation=operation)


@pytest.mark.parametrize(
    "protocol", [Library, LibraryOverTls, Stomp, StompOverSecureWebSocket, Jms, JmsOverTls]
)
def test_the_rules_hold_on_every_protocol(ruled, jms, protocol):
    east, west = ruled
    client = protocol(east, jms=jms)
    forbidden = "valves.>,sensors.other.>,jobs,global.event,news.>,status.a.b"
    with native.Client(west).subscribe(forbidden.encode()) as watcher:
        for operation, kind, name, is_allowed in CASES:
            if operation == "publish" and "," in name and not client.sends_to_lists:
                continue
            counted = refusals(east, operation)
            error = getattr(client, operation)(kind, name.format(me=client.me))
            case = operation, kind, name, error
            assert error is None if is_allowed else f"{REFUSED} {operation} to" in str(error), case
            assert (refusals(east, operation) == counted) == is_allowed, case
        west.publish(b"the first\n", "valves.cmd")
        assert watcher.receive(1) == [b"the first"]


def test_whom_no_rule_names_may_do_nothing(ruled, cleanup):
    east, _ = ruled
    stranger = flags_of(east, "camera")
    for words in ("pub", "status.a"), ("sub", "news.a"), ("serve",), ("pub", "a", "--request"):
        assert REFUSED in error_of(stranger, *words)
    assert REFUSED in wsapi(cleanup, east, "dataplane").ask(stream_handshake("s"))["status_desc"]
    assert error_of(flags_of(east, "camera", "--tenant", "acme"), "pub", "valves.cmd") is None


@pytest.mark.parametrize("agent", ["sensor.x", "sensor*", "sensor>"])
def test_a_name_cannot_reach_into_others_topics(world, agent):
    gateway = ruled_gateway(world, rule("r", agents="*", subscribe="a.${agent}.>, b"))
    client = Library(gateway)
    client.flags = flags_of(gateway, agent)
    assert client.subscribe("topic", "b") is None
    assert client.subscribe("topic", f"a.{agent}.c") is not None


def test_the_gateways_owner_is_free_on_the_socket_alone(world):
    gateway = ruled_gateway(world, rule("others", users="*", publish="t"))
    gateway.publish(b"x\n", "valves.cmd")
    assert REFUSED in Stomp(gateway).publish("topic", "valves.cmd")
    assert Stomp(gateway).publish("topic", "t") is None


def test_wsapi_goes_by_the_rule_for_the_service_key(world, cleanup):
    reader = {"service_key": "true", "subscribe": "global.event"}
    gateway = ruled_gateway(world, rule("cresco", **reader))
    opened = stream(cleanup, gateway, stream_handshake("s"))
    opened.send("refused")
    gateway.wait_for_metric("access_refusals_total", operation="publish")
    api = wsapi(cleanup, gateway, "apisocket")
    listing = request("listagents")
    assert REFUSED in json.dumps(api.ask(listing))
    change_rules(gateway, rule("cresco", **reader, publish="global.event", call="*:listagents"))
    opened.send("allowed")
    assert opened.receive() == "allowed"
    assert "agentslist" in api.ask(listing)
    change_rules(gateway, rule("cresco", service_key="true"))
    assert REFUSED in json.loads(opened.receive())["status_desc"]


def test_a_reload_binds_open_connections(world, jms):
    gateway = ruled_gateway(world, "")
    library = native.over_tls(gateway, world.credentials("east", "sensor1"))
    library.subscribe(b"camera", 1).subscribe(b"news.a", 2)
    stomp, reader, java = stomp_at(gateway), stomp_at(gateway), jms.connect(jms_url(gateway))
    reader.subscribe("camera")
    java.subscribe("camera")
    kept = java.subscribe("news.a")
    agent = gateway.serve("valves")
    library.publish(b"valves.cmd", b"before")
    library.flush()
    java.send("valves.cmd", "before", persistent=True)
    stomp.must("BEGIN", {"transaction": "t"})
    stomp.send("valves.cmd", b"in a transaction", {"transaction": "t"})

    rules = RULES + rule("editors", users=UID, publish="news.>")
    assert change_rules(gateway, rules)["changed"] == ["[access]"]
    kind, number, reason = library.read_record()
    assert (kind, number) == (native.ERROR, 1) and REFUSED in reason.decode()
    assert REFUSED in reader.read().body.decode()
    wait_for(lambda: REFUSED in str(java.exceptions()), "the consumer's end")
    assert agent.wait() == 1 and f"{REFUSED} serve as east_valves" in agent.log()
    assert b"rules have changed" in stomp.ask("COMMIT", {"transaction": "t"}).body
    assert REFUSED.encode() in stomp.ask("SEND", {"destination": "/topic/valves.cmd"}).body
    assert REFUSED in jms_error_of(java.send, "valves.cmd", "x", persistent=True, anonymous=True)
    stomp.send("news.a", b"still read")
    assert library.receive(1) == [b"still read"] and kept.bodies(1) == ["still read"]
    library.publish(b"valves.cmd", b"after")
    assert f"{REFUSED} publish to valves.cmd" in library.read_record()[2].decode()

    gateway.sections = rule("broken", users=UID, publish="a.>.b")
    assert "publish cannot have" in refusal(gateway)
    assert stomp.ask("SEND", {"destination": "/topic/valves.cmd"}).command == "ERROR"
    change_rules(gateway, "")
    stomp.send("valves.cmd")


def test_request_and_reply_need_no_rule_for_the_temporary_destination(world, jms):
    askers = rule("askers", agents="east_asker", users=UID, publish="service")
    servers = rule("server", agents="east_server", subscribe="service")
    gateway = ruled_gateway(world, askers + servers)
    files = world.credentials("east", "server")
    server = RawStomp(connect(gateway.keys["stomp_port"], trusting(files["tls_ca"], files)))
    server.log_in().must("SUBSCRIBE", {"id": 1, "destination": "/queue/service"})
    stomp = stomp_at(gateway)
    stomp.must("SUBSCRIBE", {"id": 1, "destination": "/temp-queue/mine"})
    stomp.must("SEND", {"destination": "/queue/service", "reply-to": "/temp-queue/mine"}, b"?")
    reply_to = server.read().headers["reply-to"].replace("\\c", ":")
    assert REFUSED in error_of(flags_of(gateway, "asker"), "pub", reply_to, "--reply")
    server.write(frame("SEND", {"destination": reply_to.replace(":", "\\c")}, b"!"))
    assert stomp.read().body == b"!"
    java = jms.connect(jms_url(gateway))
    temporary = java.temporary_queue()
    replies = java.subscribe(temporary)
    name = temporary.removeprefix("temp-queue://").replace(":", "\\c")
    server.must("SEND", {"destination": f"/remote-temp-queue/{name}"}, b"to Java")
    assert replies.bodies(1) == ["to Java"]


def test_a_temporary_destination_is_its_makers_alone(world):
    gateway = ruled_gateway(world, rule("askers", agents="*", publish="service"))
    west = world.gateway("west", regional_peers=gateway.address)
    wait_until_linked(west, gateway)
    maker, again, thief = (
        native.over_tls(gateway, world.credentials("east", name)) for name in ("a", "a", "thief")
    )
    maker.subscribe(b"\2replies")
    again.subscribe(b"\2replies")  # As after a reconnection.
    kind, _, reason = thief.request(native.SUBSCRIBE, 1, native.terms(b"\2replies"))
    assert kind == native.ERROR and REFUSED in reason.decode()
    thief.subscribe(b"\2guessed", 2)
    with native.Client(west).subscribe(b"\2guessed"):
        kind, number, reason = thief.read_record()
    assert (kind, number) == (native.ERROR, 2) and REFUSED in reason.decode()


def test_a_durable_subscription_is_safe_from_those_who_may_not_read_its_topic(world):
    keys = {"users": "*", "agents": "*", "subscribe": "news.>", "call": "east_gw"}
    gateway = ruled_gateway(world, rule("readers", **keys))
    make_durable(gateway, "camera", "app:d")
    gateway.publish(b"x\n", "work", "--queue")
    stomp = stomp_at(gateway, headers={"client-id": "app"})
    named = {"id": 1, "activemq.subscriptionName": "d"}
    for command, headers in ("SUBSCRIBE", {"destination": "/topic/news.a"}), ("UNSUBSCRIBE", {}):
        assert REFUSED.encode() in stomp.ask(command, {**named, **headers}).body
    flags = flags_of(gateway, "reader")
    for name in "app:d", "work":
        assert REFUSED in error_of(flags, "store", "remove", name)
    assert holdings(gateway).keys() == {"app:d", "work"}
    listed = run(BUILD / "trunkline", *flags, "store", "list", "--json").stdout
    assert json.loads(listed)["held"] == []


def test_calls_files_and_tunnels_need_their_rights(world):
    rules = rule("fleet", agents="east_sensor*", call="east_*, *_db:read*")
    rules += rule("inbox", agents="east_files") + rule("ops", agents="east_ops", call="east_gw")
    gateway = ruled_gateway(world, rules)
    west = world.gateway("west", regional_peers=gateway.address)
    wait_until_linked(west, gateway)
    sensor, ops = flags_of(gateway, "sensor1"), flags_of(gateway, "ops")
    west.serve("db")
    wait_for(lambda: error_of(sensor, "rpc", "west_db", "readall") is None, "the agent")
    assert f"{REFUSED} call west_db:drop" in error_of(sensor, "rpc", "west_db", "drop")
    assert REFUSED in error_of(sensor, "ping", "west_db", "--count", 1)
    assert error_of(sensor, "ping", "west_gw", "--count", 1) is None
    for words in ("tunnel", "remove", "t"), ("query", "list"), ("store", "list"), ("forget", "x_y"):
        assert REFUSED in error_of(sensor, *words), "a * takes in no gateway"
    assert error_of(ops, "rpc", "east_gw", "listtunnels", "{}") is None

    inbox, sent = world.dir / "inbox", world.dir / "readings"
    sent.write_bytes(os.urandom(600_000))
    start(gateway, flags_of(gateway, "files"), "file", "receive", inbox, ready="receiving as")
    assert REFUSED in error_of(ops, "file", "send", sent, "--to", "east")
    assert error_of(sensor, "file", "send", sent, "--to", "east") is None
    assert (inbox / "readings").read_bytes() == sent.read_bytes()
    (parts,) = (one["topic"] for one in gateway.status()["subscriptions"])
    assert REFUSED in error_of(sensor, "sub", parts), "a sender cannot read others' files"
    assert REFUSED in error_of(ops, "pub", parts)


def test_a_query_reads_and_publishes_only_what_its_maker_may(world):
    keys = {"subscribe": "sensors.>", "publish": "sums", "call": "*_gw:query*"}
    gateway = ruled_gateway(world, rule("analysts", agents="east_analyst", **keys))
    west = world.gateway("west", regional_peers=gateway.address)  # It has no rules.
    wait_until_linked(west, gateway)
    analyst, owner = flags_of(gateway, "analyst"), ["--socket", west.socket]

    def call(flags, action, **payload):
        return error_of(flags, "rpc", "west_gw", action, json.dumps(payload))

    def add(flags, name, topic, output):
        query = {"query": f"from s select n insert into {name}", "input_stream_desc": "n int"}
        return call(flags, "queryadd", id=name, topic=topic, output_topic=output, **query)

    assert f"{REFUSED} subscribe to camera" in add(analyst, "spy", "camera", "sums")
    assert f"{REFUSED} publish to valves.cmd" in add(analyst, "forge", "sensors.a", "valves.cmd")
    assert add(analyst, "own", "sensors.a", "sums") is None
    assert add(owner, "others", "camera", "sums") is None
    listed = run(BUILD / "trunkline", *analyst, "rpc", "west_gw", "querylist", "{}").stdout
    assert [query["id"] for query in json.loads(listed)["queries"]] == ["own"]
    assert REFUSED in call(analyst, "queryremove", id="others")
    assert call(analyst, "queryremove", id="own") is None


def test_explain_names_the_rule_and_status_shows_only_what_is_allowed(world):
    gateway = ruled_gateway(world, rule("r", agents="*", publish="sensors.${agent}", subscribe="a"))
    for topic in "sensors.>", "camera", "a":
        gateway.subscribe(topic)
    gateway.publish(b"x\n", "secret")
    gateway.serve("valves")
    flags = flags_of(gateway, "sensor1")

    def ask(*words):
        return run(BUILD / "trunkline", *flags, *words, "--json", text=True).stdout

    allowed = json.loads(ask("explain", "sensors.sensor1"))
    assert [one["topic"] for one in allowed["recipients"]] == ["sensors.>"]
    refused = json.loads(ask("explain", "a"))
    assert refused["refusal"] == f"{REFUSED} publish to a" and not refused["recipients"]
    assert [one["reason"] for one in refused["near_misses"]] == ["access"]
    assert json.loads(ask("explain", "camera"))["near_misses"] == []
    status = ask("status")
    assert [one["topic"] for one in json.loads(status)["subscriptions"]] == ["a"]
    assert not any(name in status for name in ("camera", "secret", "valves"))
    assert refusals(gateway, "publish") == 0


def test_a_superuser_with_rules_reaches_only_the_tenants_that_they_name(world):
    rules = rule("audit", tenant="ops", agents="*", publish=">, T.acme.audit", call="T.acme.*")
    gateway = ruled_gateway(world, rules, broker_superuser_tenants="ops")
    flags = flags_of(gateway, "auditor", "--tenant", "ops")
    for topic in "anything", "T.acme.audit":
        assert error_of(flags, "pub", topic) is None
    for topic in "T.acme.orders", "T.default.audit":
        assert REFUSED in error_of(flags, "pub", topic)
    assert "no access rules" in error_of(flags, "reload")


@pytest.mark.parametrize(
    "line, named",
    [
        ("publsh = a", "has no key publsh"),
        ("publish = a,", "empty item"),
        ("publish = sensors.$agent.> other.>", "commas"),
        ("publish = a.${name}", "${agent} and ${region}"),
        ("publish = a.${agent", "${agent} and ${region}"),
        ("publish = a*", "whole segment"),
        ("subscribe = global.event.1", "shards"),
        ("call = files", "REGION_AGENT"),
        ("agents = sensor1", "REGION_AGENT"),
        ("users = no-such-user", "name of a user"),
        ("[access other]\npublish = a", "is for nobody"),
        ("[acess other]\nagents = *", "write [access NAME]"),
        ("[access_other]\npublish = a", "write [access NAME]"),
    ],
)
def test_a_wrong_rule_is_named(tmp_path, line, named):
    (path := tmp_path / "gateway.ini").write_text(rule("r", agents="*") + line)
    result = run(BUILD / "trunklined", "--check", "-c", path, text=True)
    assert result.returncode != 0 and named in result.stderr
