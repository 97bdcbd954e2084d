"""Calls, liveness and health: control never waits for data."""

import json
import random
import re
import time

import native
from testbed import BUILD, Load, must_run, wait_for, wait_until_linked
from threads import stopped_thread

SHARED = dict.fromkeys(
    [
        "controlplane_dedicated_connection",
        "agentconsumer_dedicated_connection",
        "broker_control_bridge_split",
    ],
    False,
)
PATIENT = {"link_timeout_ms": 600_000}


def rpc(gateway, *arguments, **options):
    result = gateway.cli("rpc", *arguments, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def wait_for_health(gateway, code, pattern):
    wait_for(
        lambda: (health := gateway.health())[0] == code and re.search(pattern, health[1]),
        f"{code} {pattern}",
    )


def test_gateways_and_agents_answer_across_the_mesh(world):
    hub = world.gateway("global", is_global=True)
    east, west = (world.gateway(n, global_controller_host=hub.address) for n in ("east", "west"))
    west.wait_for_path(hub, east)
    agent = east.serve("app", "--count", 2)
    assert json.loads(rpc(west, "global_gw", "ping"))["type"] == "global_controller"
    assert json.loads(rpc(west, "east_app", "ping"))["action"] == "pong"
    assert json.loads(rpc(west, "east_gw", "getnetworkstate"))["observer"] == "east_gw"
    pings = json.loads(west.cli("ping", "east_app", "--count", 1, "--json").stdout)
    assert pings["hops"] == ["global_gw", "east_gw", "east_app"]
    payload = b"\xff" + random.randbytes(256 * 1024 - 1)
    assert rpc(west, "east_app", "echo", "-", input=payload) == payload
    assert rpc(west, "east_app", "note", "hello", "--one-way") == b""
    assert json.loads(agent.output().splitlines()[1]) == {
        "caller": "west_gw",
        "tenant": "default",
        "action": "note",
        "one_way": True,
        "text": "hello",
    }


def test_a_call_that_cannot_succeed_says_why(bridge):
    west, east, proxy = bridge(unreachable_after_ms=100, controlplane_ttl=300)

    def failure(*arguments, **options):
        result = west.cli("rpc", *arguments, **options)
        assert result.returncode != 0
        return result.stderr

    with native.Client(east, is_control=True) as agent:
        agent.request(native.ATTACH, 1, b"deaf")
        assert b"another client is attached" in east.cli("serve", "deaf").stderr
        assert b"no answer from east_deaf in time" in failure("east_deaf", "act")
    assert b"is a gateway" in east.cli("serve", "gw").stderr
    assert b"no such node: south_gw" in failure("south_gw", "ping")
    assert b"256 KiB" in failure("east_gw", "ping", "-", input=bytes(300_000))
    assert b"actions are cepadd, " in failure("west_gw", "dance")
    proxy.cut()
    wait_for(lambda: b"east_gw is unreachable" in failure("east_gw", "ping"), "the verdict")
    assert west.metric("calls_total", outcome="unreachable") > 0


def test_an_agent_outlives_its_gateway(bridge):
    west, east, _ = bridge()
    east.serve("app")
    east.stop()
    wait_until_linked(east.start(), west)
    wait_for(lambda: east.status()["agents"], "the agent to attach again")
    assert rpc(west, "east_app", "echo", "back") == b"back\n"


def test_an_agent_takes_its_name_back_from_its_own_old_connection(world):
    east = world.gateway("east")
    attached = (native.DONE, 1, b"east_app")
    with native.Client(east, is_control=True) as old, native.Client(east, is_control=True) as new:
        for _ in range(2):
            assert old.request(native.ATTACH, 1, b"app\0my token") == attached
        assert b"another client" in new.request(native.ATTACH, 1, b"app\0a guess!")[2]
        assert new.request(native.ATTACH, 1, b"app\0my token") == attached
        old.socket.sendall(native.record(native.CALL, 2, native.call(b"east_app", b"a")))
        assert new.read_record()[0] == native.INCOMING


def test_a_flood_of_status_requests_is_told_to_wait_and_leaves_no_trace(world):
    east = world.gateway("east")
    with native.Client(east, is_control=True) as client:
        client.socket.sendall(b"".join(native.record(native.STATUS, n + 1) for n in range(60)))
        refusals = {
            body
            for kind, _, body in (client.read_record() for _ in range(60))
            if kind == native.ERROR
        }
    assert refusals == {b"too many of the tenant's listings are being made"}
    assert east.status()["agents"] == []


def test_calls_pass_when_every_lane_is_full(bridge):
    west, east, proxy = bridge(**PATIENT)
    east.serve("app")
    Load(west, east).wait_for_progress()
    proxy.wedge(2, 3, 4, 5)
    assert rpc(west, "east_app", "echo", "through") == b"through\n"


def test_with_the_switches_off_calls_share_the_data_sockets(bridge):
    west, east, proxy = bridge(**PATIENT, **SHARED)
    payload = random.randbytes(256 * 1024)
    with native.Client(east) as agent, native.Client(west) as caller:
        agent.request(native.ATTACH, 1, b"app")
        proxy.wedge(1)  # The RPC connection.
        caller.socket.sendall(
            native.record(native.CALL, 5, native.call(b"east_app", b"a", payload))
        )
        kind, number, body = agent.read_record()
        assert kind == native.INCOMING and body.endswith(payload)
        agent.socket.sendall(native.record(native.ANSWER, number, payload))
        assert caller.read_record() == (native.DONE, 5, payload)
    wait_for(lambda: east.status()["agents"] == [], "the agent to go with its connection")
    east.serve("app")
    must_run(
        BUILD / "trunkline-perf", "calls", "east_app", "--socket", west.socket, "--seconds=0.1"
    )


def test_control_sockets_carry_the_dscp_and_lanes_do_not(bridge):
    _, east, _ = bridge(controlplane_dscp=46)
    sockets = must_run("ss", "-Htn", "--tos", "state", "established", f"sport = {east.port}")
    assert sorted(re.findall(rb"tos:(\w+)", sockets)) == [b"0"] * 4 + [b"0xb8"] * 2


def test_the_global_lists_by_ticks_that_need_neither_lanes_nor_the_rpc_connection(bridge):
    west, hub, proxy = bridge(
        east={"is_global": True},
        watchdog_interval=50,
        watchdog_period=500,
        period_multiplier=2,
        **PATIENT,
    )

    def states():
        return {
            a["node"]: a["state"] for a in json.loads(rpc(hub, "east_gw", "listagents"))["agents"]
        }

    west.serve("app")
    active = dict.fromkeys(["east_gw", "west_gw", "west_app"], "active")
    wait_for(lambda: states() == active, "the agent to be listed")
    proxy.wedge(1, 2, 3, 4, 5)
    began = time.monotonic()
    wait_for(
        lambda: time.monotonic() - began - hub.status()["watched"][0]["since_tick_ms"] / 1000 > 1.5,
        "a tick that left well after the others were wedged",
    )
    west.kill()
    wait_for(lambda: states() == {**active, "west_gw": "lost", "west_app": "lost"}, "the loss")
    regions = json.loads(rpc(hub, "east_gw", "listregions"))["regions"]
    assert regions[1] == {"name": "west", "agents": 2, "state": "lost"}
    assert hub.metric("watched_gateways", state="lost") == 1


def test_nobody_waits_on_a_peer_that_is_black_holed_and_health_reports_it(world):
    patient = {"subscribe_timeout_ms": 600_000, "unreachable_after_ms": 600_000, **PATIENT}
    hub = world.gateway("global", is_global=True, **patient)
    east = world.gateway("east", regional_peers=hub.address, **patient)
    west = world.prepare("west", **patient)
    proxy = world.wire(west, hub)
    east.wait_for_path(hub, west.start())
    load = Load(hub, west)
    load.wait_for_progress()
    proxy.hold()
    subscriber = east.subscribe("news", "--count", 1)
    subscriber.wait_for_log("not confirmed by west_gw")
    assert b"pong" in rpc(east, "global_gw", "ping")
    hub.publish(b"on time\n", "news", "--key", "another shard", "--telemetry")
    assert subscriber.output() == b"on time\n"
    wait_for_health(hub, 503, "lanes to west_gw are silent")
    proxy.restore()
    load.finish()
    wait_for_health(hub, 200, "^ok\n$")
    proxy.cut()
    wait_for_health(hub, 200, "warning: no link to west_gw")


def test_a_wedged_lane_names_itself_and_is_rebuilt_without_loss(bridge):
    west, east, proxy = bridge()
    load = Load(west, east)
    load.wait_for_progress()
    proxy.wedge(3)
    wait_for_health(west, 503, r"lane \d to east_gw is wedged")
    wait_for(lambda: proxy.accepted > 6, "a new lane")
    wait_for_health(west, 200, "^ok\n$")
    load.finish()


def test_a_stuck_worker_names_itself_and_keeps_no_caller_waiting(bridge):
    west, east, _ = bridge(workers=2, link_timeout_ms=1000, dataplane_session_wait_sec=2)
    with native.Client(east).subscribe(b"t") as near, native.Client(west) as far:
        with stopped_thread(east, "worker-1"):
            for publisher in near, far:
                publisher.publish(b"t", b"for its shard", key=1)
                publisher.socket.sendall(native.record(native.FLUSH, 1))
            wait_for_health(east, 503, r"worker 1 on core \d+ is stuck")
            assert b"pong" in rpc(west, "east_gw", "ping")
            assert native.is_closed_by_peer(near.socket)
            assert b"worker 1" in east.cli("pub", input=b"refused\n").stderr
            assert b"east_gw is unreachable" in far.read_record()[2]
        wait_for_health(east, 200, "^ok\n$")
        wait_for(lambda: far.request(native.FLUSH, 2)[0] == native.DONE, "the frame to arrive")
