"""Queues, transactions, wildcards and last values from the command line, and through crashes."""

import json
import socket

from edges import edge_gateway
from raw_stomp import frame, stomp_at
from storing import QUICK, events_in, frames_held, holdings, lines
from test_tenants import cli as cli_of_tenant
from test_tenants import client as client_of_tenant
from testbed import BUILD, MIB, add_tunnel, wait_for


def take(gateway, queue, count, *flags):
    return gateway.subscribe(queue, "--queue", "--count", count, *flags).output()


def browse(gateway, queue):
    return gateway.subscribe(queue, "--queue", "--browse").output()


def test_consumers_share_a_queue_across_the_mesh(bridge, transport):
    west, east, _ = bridge(transport)
    west.publish(lines(0, 300), "jobs", "--queue")
    assert browse(east, "jobs") == lines(0, 300)
    assert take(east, "jobs", 100) == lines(0, 100)
    assert take(west, "jobs", 200) == lines(100, 300)
    wait_for(lambda: not any(frames_held(west).values()), "an empty store")


def test_a_crash_keeps_the_persistent_frames_alone(bridge):
    west, east, _ = bridge(**QUICK)
    west.publish(lines(0, 50), "jobs", "--queue")
    west.publish(b"fleeting\n", "jobs", "--queue", "--transient")
    west.kill()
    west.start().publish(b"last\n", "jobs", "--queue")
    assert take(east, "jobs", 51) == lines(0, 50) + b"last\n"


def test_nothing_is_lost_while_gateways_and_consumers_die_under_load(bridge):
    west, east, link = bridge(**QUICK)
    count, sent, consumers = 4000, 0, []
    faults = [lambda: consumers[-1].kill(), west.kill, link.reset, east.kill, west.stop]
    for fault in faults:
        consumers += [end.subscribe("jobs", "--queue", "--json") for end in (west, east)]
        west.publish(lines(sent, sent := sent + count), "jobs", "--queue")
        fault()
        for gateway in west, east:
            if gateway.process.child.poll() is not None:
                gateway.start()
    wait_for(lambda: not any(frames_held(west).values()), "an empty queue")

    def taken():
        whole = (each.out_path.read_bytes().rpartition(b"\n")[0] for each in consumers)
        return [event for output in whole for event in events_in(output) if "text" in event]

    wait_for(lambda: len({event["text"] for event in taken()}) == sent, "every frame")
    unmarked = [event["text"] for event in taken() if "redelivered" not in event]
    assert len(unmarked) == len(set(unmarked))


def test_what_was_dealt_before_a_crash_comes_again_marked(world):
    gateway = edge_gateway(world)
    gateway.publish(b"job\n", "jobs", "--queue")
    holder = stomp_at(gateway)
    holder.write(frame("SUBSCRIBE", {"id": 1, "destination": "/queue/jobs", "ack": "client"}))
    assert "redelivered" not in holder.read().headers
    gateway.kill()
    (event,) = events_in(take(gateway.start(), "jobs", 1, "--json"))
    assert (event["text"], event["redelivered"], event["delivery_count"]) == ("job", True, 2)


def test_transient_frames_go_to_the_disk_only_when_they_must(world):
    gateway = world.gateway("east", workers=1)
    gateway.publish(lines(0, 100), "jobs", "--queue", "--transient")
    assert gateway.metric("store_held_bytes") == 0
    bulk = b"".join(b"%d%s\n" % (number, b"x" * 8000) for number in range(10_000))
    gateway.publish(bulk, "jobs", "--queue", "--transient")
    gateway.wait_for_metric("store_held_bytes", 16 * MIB)
    assert take(gateway, "jobs", 10_100) == lines(0, 100) + bulk


def test_a_queue_can_be_listed_and_emptied(world):
    gateway = world.gateway("east")
    gateway.publish(lines(0, 5), "jobs", "--queue")
    gateway.publish(lines(5, 7), "jobs", "--queue", "--transient")
    held = holdings(gateway)["jobs"]
    assert (held["kind"], held["frames"]) == ("queue", 7)
    assert gateway.cli("store", "remove", "jobs").returncode == 0
    assert browse(gateway, "jobs") == b""


def test_a_crash_keeps_all_of_a_commit_and_nothing_of_an_open_transaction(world):
    gateway = edge_gateway(world)
    gateway.publish(b"in\n", "in", "--queue")
    client = stomp_at(gateway)
    client.write(frame("SUBSCRIBE", {"id": 1, "destination": "/queue/in", "ack": "client"}))
    taken = client.read()
    for name in "open", "committed":
        client.must("BEGIN", {"transaction": name})
        headers = {"destination": "/queue/a,/queue/b", "transaction": name, "persistent": "true"}
        client.must("SEND", headers, name.encode())
    client.must("ACK", {"id": taken.headers["ack"], "transaction": "committed"})
    client.must("COMMIT", {"transaction": "committed"})
    gateway.kill()
    gateway.start()
    assert [browse(gateway, name) for name in ("in", "a", "b")] == [b""] + [b"committed\n"] * 2


def test_a_commit_that_settles_nothing_costs_no_later_frame(world):
    gateway = edge_gateway(world)
    gateway.publish(b"last value\n", "t", "--retain")
    client = stomp_at(gateway, headers={"client-id": "c"})
    terms = {"activemq.subscriptionName": "d", "activemq.retroactive": "true", "ack": "client"}
    client.subscribe("t", terms)
    retained = client.read()
    client.must("BEGIN", {"transaction": "x"})
    client.must("ACK", {"id": retained.headers["ack"], "transaction": "x"})
    client.must("COMMIT", {"transaction": "x"})
    client.must("SEND", {"destination": "/queue/q", "persistent": "true"}, b"kept")
    gateway.kill()
    assert browse(gateway.start(), "q") == b"kept\n"


def test_a_transaction_that_is_too_large_is_rolled_back(world):
    gateway = world.gateway("east", tenant_memory_bytes="32MiB")
    result = gateway.cli("pub", "q", "--queue", "--transaction", input=(b"x" * MIB + b"\n") * 20)
    assert result.returncode != 0 and b"rolled back" in result.stderr
    gateway.publish(lines(0, 3), "q", "--queue", "--transaction")
    assert browse(gateway, "q") == lines(0, 3)


def test_a_request_gets_its_reply(bridge, tmp_path):
    west, east, _ = bridge()
    (tmp_path / "request").write_text("ping\n")
    with open(tmp_path / "request") as request:
        command = "--socket", west.socket, "pub", "service", "--queue", "--request"
        requester = west.world.spawn("request", BUILD / "trunkline", *command, stdin=request)
    (event,) = events_in(take(east, "service", 1, "--json"))
    east.publish(b"pong\n", event["properties"]["JMSReplyTo"], "--reply")
    assert requester.output() == b"pong\n"


def test_a_late_subscriber_gets_each_topics_newest_value(bridge):
    west, east, _ = bridge()
    for gateway, topic, value in (east, "a", b"old"), (west, "a", b"new"), (east, "b", b"other"):
        gateway.publish(value + b"\n", f"state.{topic}", "--retain")
    west.publish(b"gone\n\n", "state.c", "--retain")
    late = east.subscribe("state.*", "--retained", "--count", 3, "--json")
    west.publish(b"live\n", "state.a")
    events = [(each["text"], each.get("retained", False)) for each in events_in(late.output())]
    assert events == [("new", True), ("other", True), ("live", False)]


def test_overlapping_wildcards_cost_one_copy_on_the_link(bridge):
    west, east, link = bridge()
    readers = [east.subscribe(name, "--count", 100) for name in ("a.b", "a.*", "a.>", "*.b,a.*")]
    before, data = link.carried_bytes, (b"x" * 50_000 + b"\n") * 100
    west.publish(data, "b.a")
    west.publish(data, "a.b")
    assert [reader.output() for reader in readers] == [data] * 4
    assert link.carried_bytes - before < 1.2 * len(data)


def test_a_wildcard_reaches_no_other_tenant_and_no_tunnel(world, bridge, cleanup):
    west, east, _ = bridge(tunnel_allow="127.0.0.1:*", west={"client_port": world.free_port()})
    readers = [
        gateway.subscribe(*name, "--count", 1)
        for gateway in (west, east)
        for name in ([">"], ["tunnels.>,end"], ["*.*.*,end"], ["T.default.>"])
    ]
    consumer = east.subscribe(">", "--queue", "--count", 1)
    with client_of_tenant(west, "rival") as rival:
        rival.publish(b"a.b.c", b"secret")
        rival.flush()
    assert cli_of_tenant(west, "rival", "sub", "T.default.>").returncode != 0
    assert west.cli("sub", "T.*.>").returncode != 0
    target = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
    port = add_tunnel(west, east, target.getsockname()[1])
    with socket.create_connection(("127.0.0.1", port)) as near, target.accept()[0] as far:
        for sender, receiver in (near, far), (far, near):
            sender.sendall(b"secret")
            assert receiver.recv(6, socket.MSG_WAITALL) == b"secret"
    west.publish(b"end\n", "end")
    west.publish(b"end\n", "end", "--queue")
    assert [each.output() for each in (*readers, consumer)] == [b"end\n"] * 9


def test_a_wildcard_is_told_of_its_gaps(bridge):
    west, east, _ = bridge(**QUICK)
    reader = east.subscribe("plant.*.load", "--json")
    west.publish(b"first\n", "plant.7.load")
    west.kill()
    west.start()
    wait_for(lambda: b"origin_lost" in reader.out_path.read_bytes(), "the gap")
    assert json.loads(reader.out_path.read_text().splitlines()[0])["topic"] == "plant.7.load"
