"""`trunkline explain`, and what `status` shows of other gateways and of unwanted topics."""

import json
import struct

import pytest

import native
from allocations import Allocations, needs_counts
from edges import edge_gateway
from raw_stomp import stomp_at
from storing import QUICK, make_durable
from testbed import BUILD, run, wait_for, wait_until_linked


def explain(gateway, *arguments, **options):
    result = gateway.cli("explain", "--json", *arguments, **options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def text_of(gateway, *arguments):
    result = gateway.cli(*arguments, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def recipients(answer, *fields):
    return sorted(tuple(entry[field] for field in fields) for entry in answer["recipients"])


def misses(answer, *fields):
    return sorted(tuple(entry[field] for field in fields) for entry in answer["near_misses"])


def unwanted(status):
    return [(one["tenant"], one["topic"], one["frames"]) for one in status["unwanted_topics"]]


def test_it_names_just_the_subscriptions_that_then_get_the_frame(bridge, cleanup):
    west, east, _ = bridge(dataplane_shards=4)
    terms = [
        *((name, "", "") for name in ("plant.boiler", "plant.*", "*", ">", "plant.boiler.>")),
        *((name, "", "") for name in ("plant.boilr", "x,plant.>", "agent.>", "region.event")),
        *((name, "", "") for name in ("global.event", "global.event.1", "global.event.2")),
        ("plant.boiler", "floor > 2", ""),
        ("plant.>", "floor = '3' OR JMSPriority > 6", ""),
        (">", "JMSDestination = 'topic://plant.boiler' AND JMSExpiration = 0", ""),
        ("plant.boiler", "", "^h.t$"),
        ("plant.*", "floor IS NOT NULL", "cold"),
    ]
    clients = {}
    for gateway in west, east:
        for topic, selector, pattern in terms:
            client = cleanup.enter_context(native.Client(gateway))
            client.subscribe(topic.encode(), selector=selector.encode(), pattern=pattern.encode())
            clients[gateway.node, topic, selector, pattern] = client
    frames = [
        (b"hot", "plant.boiler", "--property=floor=3"),
        (b"cold", "plant.boiler", "--property=floor:short=3", "--ttl-ms=600000"),
        (b"named", "T.default.plant.boiler", "--priority=7"),
        (b"short", "plant"),
        (b"keyed", "global.event", "--key=a"),
        (b"sharded", "global.event.2"),
        (b"keyless", "global.event"),
        (b"regional", "region.event"),
        (b"local", "agent.event"),
        (b"private", "trunkline.file.x"),
        (b"brief", "plant.boiler", "--telemetry"),
    ]
    expected = {key: [] for key in clients}
    for body, *flags in frames:
        answer = explain(west, *flags, "--body=-", input=body)
        for key in recipients(answer, "gateway", "topic", "selector", "pattern"):
            expected[key].append(body)
        west.publish(body, *flags)
    assert sum(map(len, expected.values())) > 60
    for key, client in clients.items():
        assert sorted(client.receive(len(expected[key]))) == sorted(expected[key]), key
    for key, client in clients.items():
        assert client.request(native.UNSUBSCRIBE, 1)[0] == native.DONE, f"{key} got more"


def test_each_near_miss_has_its_reason(bridge):
    west, east, _ = bridge(dataplane_shards=4)
    east.subscribe("sensors.boiler", "--selector", "room = 'a' AND floor > 2")
    east.subscribe("sensors.boiler", "--grep", "alarm")
    east.subscribe("sensor.boiler")
    east.subscribe("sensors/#")
    east.subscribe("sensors.boiler", "--queue")
    east.subscribe("unrelated")
    flags = "sensors.boiler", "--property=room=a", "--property=floor=3"
    answer = explain(west, *flags)
    assert (answer["recipients"], answer["complete"]) == ([], True)
    assert misses(answer, "reason", "topic") == [
        ("kind", "queue://sensors.boiler"),
        ("pattern", "sensors.boiler"),
        ("selector", "sensors.boiler"),
        ("similar_topic", "sensor.boiler"),
        ("similar_topic", "sensors/#"),
    ]
    assert answer["near_misses"][0]["terms"] == [
        {"term": "floor > 2", "properties": [{"name": "floor", "type": "string", "value": "'3'"}]}
    ]
    text = text_of(west, "explain", *flags)
    assert "would reach no subscription." in text
    assert "selector: floor > 2 fails: floor is the string '3', not a number\n" in text

    east.subscribe("global.event.3")
    east.subscribe("region.event")
    assert misses(explain(west, "--key=a"), "reason", "detail") == [
        ("shard", "it takes shard 3 of 4, and the frame is in shard 1")
    ]
    assert misses(explain(west, "region.event"), "reason") == [("scope",)]
    assert recipients(explain(west, "region.event", "--node=east_gw"), "path") == [([],)]


def test_untyped_properties_match_as_stomp_headers_do(world):
    gateway = edge_gateway(world)
    subscriber = gateway.subscribe("t", "--selector", "floor > 2", "--count=1")
    assert explain(gateway, "t", "--property=floor=3")["recipient_count"] == 0
    assert explain(gateway, "t", "--property=floor=3", "--untyped")["recipient_count"] == 1
    stomp_at(gateway).must("SEND", {"destination": "/topic/t", "floor": "3"}, b"sent")
    assert subscriber.output().strip() == b"sent"


def test_paths_durables_and_a_gateway_out_of_reach(world):
    east = world.gateway("east", **QUICK)
    hub = world.prepare("hub", **QUICK)
    proxy = world.wire(hub, east)
    west = world.gateway("west", regional_peers=hub.start().address, **QUICK)
    west.wait_for_path(hub, east)
    east.wait_for_path(hub, west)
    make_durable(west, "plant", "audit")
    make_durable(east, "plant.>", "idle")
    east.subscribe("plant", "--durable=read")
    east.subscribe("*", "--drop")
    everyone = [
        ("east_gw", "*", "drop", "", ["hub_gw", "east_gw"]),
        ("east_gw", "plant", "durable", "", ["hub_gw", "east_gw"]),
        ("east_gw", "plant.>", "durable", "", ["hub_gw", "east_gw"]),
        ("west_gw", "plant", "durable", "audit", []),
    ]
    fields = "gateway", "topic", "kind", "durable", "path"
    assert recipients(explain(west, "plant"), *fields) == everyone
    assert "hub_gw > east_gw" in text_of(west, "explain", "plant")
    answer = explain(west, "plant", "--telemetry")
    assert recipients(answer, *fields) == everyone[:2]
    assert answer["near_miss_counts"] == {"telemetry": 2}

    proxy.cut()
    answer = wait_for(lambda: (now := explain(west, "plant"))["out_of_reach"] and now, "the cut")
    assert answer["out_of_reach"] == ["east_gw"]
    assert recipients(answer, *fields) == everyone[3:]
    assert misses(answer, "topic", "reason", "held") == [
        ("*", "out_of_reach", False),
        ("plant", "out_of_reach", True),
        ("plant.>", "out_of_reach", True),
    ]
    assert [one["in_reach"] for one in west.status()["remote_subscriptions"]] == [False] * 3


def test_a_peer_that_never_answered_is_named(world):
    address = f"127.0.0.1:{world.free_port()}"
    gateway = world.gateway("west", regional_peers=address)
    wait_for(lambda: explain(gateway, "t")["out_of_reach"] == [address], "a dial to fail")


def test_a_queue_has_consumers_and_an_exclusive_one_shuts_them_out(bridge):
    west, east, _ = bridge()
    assert "would wait there for a consumer" in text_of(west, "explain", "jobs", "--queue")
    west.subscribe("jobs", "--queue")
    east.subscribe("*", "--queue", "--selector", "JMSDeliveryMode = 'PERSISTENT'")
    assert "would go to one of 2 consumers" in text_of(west, "explain", "jobs", "--queue")
    assert misses(explain(west, "jobs", "--queue", "--transient"), "reason") == [("selector",)]
    exclusive = east.subscribe("jobs", "--queue", "--exclusive", "--count=1")
    answer = explain(west, "jobs", "--queue")
    assert recipients(answer, "gateway", "kind") == [("east_gw", "exclusive")]
    assert answer["near_miss_counts"] == {"exclusive": 2}
    west.publish(b"job\n", "jobs", "--queue")
    assert exclusive.output() == b"job\n"


def test_another_tenant_shows_only_to_a_superuser(world, bridge, cleanup):
    ports = {side: {"client_port": world.free_port()} for side in ("east", "west")}
    west, east, _ = bridge(**ports)
    tenants = "acme", "rival", "cresco-system"
    files = {name: world.credentials("west", name, "--tenant", name) for name in tenants}

    def connect(gateway, tenant):
        return cleanup.enter_context(native.over_tls(gateway, files[tenant]))

    def ask(tenant, *arguments):
        flags = [f"--{key.replace('_', '-')}={path}" for key, path in files[tenant].items()]
        address = f"127.0.0.1:{west.settings['client_port']}"
        result = run(BUILD / "trunkline", "--connect", address, *flags, *arguments, "--json")
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    questions = ["plant"], ["plant", "--node=east_gw"], ["T.acme.plant"]
    before = [ask("rival", "explain", *question) for question in questions]
    for gateway in west, east:
        connect(gateway, "acme").subscribe(b"plant").subscribe(b"plan", 2)
    publisher = connect(west, "acme")
    publisher.publish(b"secret", b"")
    publisher.flush()
    after = [ask("rival", "explain", *question) for question in questions]
    assert after == before and "another tenant's" in after[2]["refusal"]
    status = ask("rival", "status")
    assert status["remote_subscriptions"] == status["unwanted_topics"] == []

    assert misses(ask("cresco-system", "explain", "plant"), "reason", "gateway", "tenant") == [
        ("tenant", "east_gw", "acme"),
        ("tenant", "west_gw", "acme"),
    ]
    assert ask("cresco-system", "explain", "T.acme.plant")["recipient_count"] == 2
    for tenant in "acme", "cresco-system":
        status = ask(tenant, "status")
        assert unwanted(status) == [("acme", "secret", 1)]
        assert [one["topic"] for one in status["remote_subscriptions"]] == ["plan", "plant"]

    connect(west, "cresco-system").subscribe(b"T.acme.watched")
    assert recipients(ask("acme", "explain", "watched"), "client") == [("",)]


def test_status_lists_remote_subscriptions_and_unwanted_topics(bridge):
    west, east, _ = bridge()
    east.subscribe("sensors.>", "--selector", "floor > 2")
    east.subscribe("jobs", "--queue")
    west.publish(b"wanted\n", "sensors.a", "--property=floor:int=3")
    for key in "abcd":  # To both workers.
        west.publish(b"1\n2\n", "sensor.a", "--key", key)
    west.publish(b"3\n", "sensors.b")
    status = west.status()
    assert unwanted(status) == [("default", "sensors.b", 1), ("default", "sensor.a", 8)]
    assert west.metric("frames_dropped_total", reason="no_subscriber") == 9
    assert "sensor" not in west.get("/metrics")
    rows = [line.split() for line in text_of(west, "status").splitlines()]
    assert "east_gw default sensors.> wait yes floor > 2 -".split() in rows
    assert "east_gw default queue://jobs consumer yes - -".split() in rows
    assert ["default", "sensor.a", "8"] in [row[:3] for row in rows]


@needs_counts
def test_unwanted_topics_are_bounded_and_cost_workers_no_allocation(world):
    allocations = Allocations(world)
    gateway = world.gateway("east", environment=allocations.environment)
    with native.Client(gateway) as publisher:
        publisher.flush()
        by_workers = allocations.by_started_workers(gateway)
        for number in range(5000):
            publisher.publish(b"topic.%d" % number, b"", key=number)
        publisher.flush()
        publisher.publish(b"last", b"")
        publisher.flush()
        listed = unwanted(gateway.status())
        assert (len(listed), listed[0]) == (32, ("default", "last", 1))
        assert allocations.by_workers() == by_workers


def test_all_of_many_subscriptions_are_tried_and_the_answer_stays_small(world, cleanup):
    count = 6000
    east = world.gateway("east")
    west = world.gateway("west", regional_peers=east.address)
    wait_until_linked(west, east)
    client = cleanup.enter_context(native.Client(east))
    kinds = (b"fleet", b"n <> %d"), (b"fleet", b"n = %d"), (b"fleet.%d", b"")
    for first in range(0, count, 500):
        numbers = range(first, first + 500)
        for number in numbers:
            terms = [text.replace(b"%d", b"%d" % number) for text in kinds[number % 3]]
            client.socket.sendall(native.record(native.SUBSCRIBE, number + 1, native.terms(*terms)))
        assert {client.read_record()[0] for _ in numbers} == {native.DONE}
    for gateway in west, east:
        answer = explain(gateway, "fleet", "--property=n:int=1")
        assert (answer["recipient_count"], answer["complete"]) == (count // 3 + 1, True)
        assert answer["near_miss_counts"] == {
            "selector": count // 3 - 1,
            "similar_topic": count // 3,
        }
        assert (len(answer["recipients"]), len(answer["near_misses"])) == (100, 20)
    text = text_of(west, "explain", "fleet", "--property=n:int=1")
    assert "and 1901 more\n" in text and "and 1989 more for the reason selector\n" in text
    status = west.status()
    assert len(status["remote_subscriptions"]) == 1000 and status["more_remote_subscriptions"]


@pytest.fixture
def gateway(world):
    return world.gateway("east", dataplane_shards=4)


def test_wrong_usage_and_wrong_payloads_are_refused(gateway):
    for flags in "a.*", "global.event.4", "t --property=n:int=x", "q --queue --key=k":
        assert gateway.cli("explain", *flags.split()).returncode == 2, flags
    assert b"224 KiB" in gateway.cli("explain", "t", "--body=-", input=bytes(229_377)).stderr
    assert explain(gateway, "t", "--body=-", input=bytes(229_376))["complete"]
    whole = native.frame(b"t", b"body")
    bad_properties = native.FRAME.pack(0, 0, 21, 4, 1, 0, 4, 0) + b"t" + struct.pack("<I", 0xFFFF)
    names = [native.frame(name, b"") for name in (b"a.>", b"T.x", b"\3temporary", b"\1")]
    with native.Client(gateway, is_control=True) as caller:
        for payload in b"", b"t", whole[:-1], whole + b"x", bad_properties, *names:
            answer = caller.request(native.CALL, 1, native.call(b"east_gw", b"explain", payload))
            assert answer[0] == native.ERROR, payload
        answer = caller.request(native.CALL, 1, native.call(b"east_gw", b"explain", whole))
        assert json.loads(answer[2])["topic"] == "t"


def test_names_cannot_steer_the_terminal(gateway):
    gateway.subscribe("t", "--selector", "s = '\x1b[2J\n'")
    text = text_of(gateway, "explain", "t", "--property=s=\x07")
    assert "s = '\\x1b[2J\\x0a' fails: s is the string '\\x07'" in text
    assert not set(text) & {"\x1b", "\x07"}


def test_the_selector_verb_says_which_term_fails():
    result = run(BUILD / "trunkline", "selector", '--properties={"n":"7"}', "n > 2", text=True)
    assert result.stdout == "no_match\n"
    assert result.stderr == "n > 2 fails: n is the string '7', not a number\n"
