"""Windowed queries on real gateways. The unit tests cover the language and the time windows."""

import json
import os
import random
import re
import statistics

import pytest

import native
from test_tenants import cli as cli_of_tenant
from testbed import BUILD, MIB, ROOT, must_run, run, wait_for

MANUAL = (ROOT / "docs/queries.md").read_text()
DAEMON = BUILD / "trunklined", "-Dadmin_port=0", "-Dbroker_port=0"


def example(language):
    return re.search(rf"```{language}\n(.*?)```", MANUAL, re.DOTALL)[1]


def add(gateway, name, text, *flags, attributes="v int"):
    """Returns the reason for a refusal, or nothing."""
    result = gateway.cli("query", "add", name, "--input", attributes, text, *flags, text=True)
    assert result.returncode == (1 if result.stderr else 0)
    return result.stderr


def listed(gateway):
    answer = json.loads(gateway.cli("query", "list", "--json").stdout)
    return {query["id"]: query for query in answer["queries"]}


def wait_until_running(gateway):
    wait_for(lambda: {q["state"] for q in listed(gateway).values()} == {"running"}, "the queries")


def feed(gateway, stream, events, *flags):
    lines = "".join(json.dumps(event) + "\n" for event in events)
    gateway.publish(lines.encode(), "--property", f"stream_name={stream}", *flags)


def reader(gateway, stream, count, *flags):
    return gateway.subscribe("--selector", f"stream_name = '{stream}'", "--count", count, *flags)


def results(subscriber):
    return [json.loads(line)["event"] for line in subscriber.output().splitlines()]


def skipped(gateway, reason):
    return gateway.metric("query_events_skipped_total", reason=reason)


def test_the_manuals_example(world):
    gateway = world.gateway("east")
    environment = {
        **os.environ,
        "PATH": f"{BUILD}:/usr/bin:/bin",
        "TRUNKLINE_SOCKET": str(gateway.socket),
    }
    start, rest = example("sh").split(" &\n")
    script = world.spawn("example", "bash", "-ec", start, env=environment)
    script.wait_for_log(re.search('"(.*)"', rest)[1])
    must_run("bash", "-ec", rest, env=environment)
    assert script.output().decode() == example("json")


def test_results_across_gateways_equal_pythons_on_seeded_input(bridge):
    west, east, _ = bridge(workers=2)
    select = (
        "select k, count() as n, sum(v) as sum, avg(v) as avg, min(v) as min, max(v) as max,"
        " stdDev(v) as dev group by k"
    )
    for name, window in ("Slid", "length(40)"), ("Cut", "lengthBatch(100)"):
        text = f"from In[v > -80]#window.{window} {select} insert into {name}"
        assert not add(west, name, text, "--node", east.node, attributes="k string, v double")

    chance = random.Random(6)
    events = [{"k": chance.choice("abcdé"), "v": chance.gauss(0, 50)} for _ in range(3000)]
    kept = [event for event in events if event["v"] > -80]

    def row(window, key):
        v = [event["v"] for event in window if event["k"] == key]
        sums = {"sum": sum(v), "avg": statistics.fmean(v), "dev": statistics.pstdev(v)}
        return pytest.approx({"k": key, "n": len(v), "min": min(v), "max": max(v), **sums}, 1e-9)

    slid = [row(kept[: i + 1][-40:], event["k"]) for i, event in enumerate(kept)]
    batches = [kept[:end][-100:] for end in range(100, len(kept) + 1, 100)]
    cut = [row(batch, key) for batch in batches for key in {e["k"]: 0 for e in batch}]
    readers = reader(west, "Slid", len(slid)), reader(west, "Cut", len(cut))
    feed(west, "In", events)
    assert [results(each) for each in readers] == [slid, cut]
    assert east.metric("query_results_total") == len(slid) + len(cut)


def test_crescos_actions(world):
    gateway = world.gateway("east")

    def call(action, **payload):
        return json.loads(gateway.cli("rpc", gateway.node, action, json.dumps(payload)).stdout)

    def refusal(action, **payload):
        answer = call(action, **payload)
        assert answer["status_code"] == "9"
        return answer["status_desc"]

    params = {
        "input_stream": "In",
        "input_stream_desc": "source string, ts long, value double",
        "output_stream": "Out",
        "output_stream_desc": "source string, avgValue double",
        "query": "from In#window.timeBatch(200 millisec) "
        "select source, avg(value) as avgValue group by source insert into Out;",
    }
    for wrong, reason in [
        ({"input_stream": "Other"}, "input_stream: the query's is In"),
        ({"output_stream_desc": "a int"}, "selects source string, avgValue double"),
        ({"input_stream_desc": "source"}, "input_stream_desc, column 7"),
        ({"query": 5}, "query is not a string"),
    ]:
        assert reason in refusal("cepadd", cepparams=json.dumps(params | wrong))
    assert "not a JSON object" in refusal("cepadd", cepparams="H4sI")

    added = call("cepadd", cepparams=json.dumps(params))
    assert added["status_code"] == "10" and list(listed(gateway)) == [added["cepid"]]
    subscriber = reader(gateway, "Out", 1)
    event = json.dumps({"event": {"source": "a", "ts": 1, "value": 2.5}})
    assert call("cepinput", cep_input_stream="In", cep_payload=event)["status_code"] == "10"
    assert results(subscriber) == [{"source": "a", "avgValue": 2.5}]
    assert "source is missing" in refusal("cepinput", cep_input_stream="In", cep_payload="{}")

    assert call("cepremove", cepid=added["cepid"])["status_code"] == "10"
    assert "no query" in refusal("cepremove", cepid=added["cepid"])
    assert "no query" in refusal("cepinput", cep_input_stream="In", cep_payload=event)
    wait_for(lambda: gateway.status()["subscriptions"] == [], "the subscription to go")


def test_queries_outlast_a_crash_and_a_failed_save_changes_nothing(world):
    gateway = world.gateway("east")
    topics = "--topic", "in", "--output-topic", "global.event.2"
    assert not add(gateway, "kept", "from A select v * 2 as w insert into B", *topics)
    assert not add(gateway, "gone", "from A insert into B")
    assert gateway.cli("query", "remove", "gone").returncode == 0
    gateway.kill()
    wait_until_running(gateway.start())
    subscriber = reader(gateway, "B", 1, "global.event.2")
    feed(gateway, "A", [{"v": 21}], "in")
    assert results(subscriber) == [{"w": 42}]

    saved = gateway.socket.parent / "queries.json"
    content = saved.read_text()
    saved.unlink()
    saved.mkdir()
    assert "cannot save" in add(gateway, "new", "from A insert into B")
    assert gateway.cli("query", "remove", "kept").returncode == 1
    assert list(listed(gateway)) == ["kept"]

    gateway.kill()
    saved.rmdir()
    saved.write_text(content[:-9])
    result = run(*DAEMON, f"-Dstate_dir={saved.parent}", text=True)
    assert result.returncode == 1 and "queries.json is damaged" in result.stderr

    saved.write_text(content)
    gateway.settings["dataplane_shards"] = 2
    gateway.start().process.wait_for_log("kept stays in .* but cannot run")
    assert not add(gateway, "other", "from C insert into D")
    gateway.kill()
    gateway.settings["dataplane_shards"] = 4
    assert set(listed(gateway.start())) == {"kept", "other"}


def test_a_query_from_the_configuration(world):
    gateway = world.gateway("east")
    assert not add(gateway, "busy-hosts", "from A insert into B")
    gateway.kill()

    file = world.dir / "gateway.ini"
    section = example("ini").replace("#window", " #window")
    file.write_text("\ufeff" + section, newline="\r\n")
    flags = "-c", file, f"-Dstate_dir={gateway.socket.parent}"
    world.spawn("configured", *DAEMON, *flags).wait_for_log("busy-hosts .* is running")
    subscriber = reader(gateway, "Peaks", 4, "metrics")
    feed(gateway, "Load", [{"host": "a", "load": load} for load in (9, 1, 2, 3)], "metrics")
    assert [result["peak"] for result in results(subscriber)] == [9, 9, 9, 3]
    assert b"configuration" in gateway.cli("query", "remove", "busy-hosts").stderr

    for old, new, reason in [
        ("max(", "most(", "gateway.ini:2: [query busy-hosts]: query, column 42"),
        ("topic", "topik", "gateway.ini:4: a query has no key topik"),
        ("Peaks", "Load", "feed itself"),
        (" busy-hosts", "", "a query's id"),
    ]:
        file.write_text(section.replace(old, new))
        result = run(*DAEMON, "-c", file, "--check", text=True)
        assert result.returncode == 1 and reason in result.stderr


def test_refusals_leave_nothing_behind(world):
    gateway = world.gateway("east", workers=1, queries_max=3, subscriptions_max=2)
    assert not add(gateway, "ab", "from A insert into B")
    assert not add(gateway, "bc", "from B insert into C", "--output-topic", "global.event.1")
    for arguments, reason in [
        (["x", "from A select v limit 1 insert into B"], "query, column 17: 'limit' is not"),
        (["ab", "from X insert into Y"], "already"),
        (["a b", "from X insert into Y"], "a query's id"),
        (["x", "from X insert into X"], "would feed itself"),
        (["x", "from C insert into A", "--topic", "T.default.global.event"], "through the query"),
        (["x", "from X insert into Y", "--topic", "a*"], "wildcards"),
        (["x", "from X insert into Y", "--output-topic", "global.event.9"], "no such shard"),
        (["x", "from X insert into Y"], "subscriptions_max"),
    ]:
        assert reason in add(gateway, *arguments)
    assert list(listed(gateway)) == ["ab", "bc"]


def test_a_saved_query_that_cannot_subscribe_says_why_and_keeps_trying(world):
    gateway = world.gateway("east", workers=1)
    for name in "AB":
        assert not add(gateway, name, f"from {name} insert into Out")
    gateway.stop()
    gateway.settings["subscriptions_max"] = 1
    waiting = gateway.start().process.wait_for_log("query (.) has no input: .*subscriptions_max")[1]
    assert listed(gateway)[waiting]["state"] == "starting"
    assert gateway.cli("query", "remove", "AB".replace(waiting, "")).returncode == 0
    wait_until_running(gateway)
    feed(gateway, waiting, [{"v": 1}])
    gateway.wait_for_metric("query_results_total")


def test_a_loop_between_gateways_ends(bridge):
    west, east, _ = bridge()
    assert not add(west, "there", "from A insert into B")
    assert not add(east, "back", "from B insert into A")
    feed(west, "A", [{"v": 1}])
    wait_for(lambda: skipped(west, "loop") == 1, "the loop to end")
    assert west.metric("query_results_total") == east.metric("query_results_total") == 4


def test_a_query_stays_in_its_tenant(world):
    gateway = world.gateway("east", client_port=world.free_port(), queries_max=2)

    def query(tenant, *arguments):
        return cli_of_tenant(gateway, tenant, "query", *arguments)

    def tenants_seen_by(tenant):
        return [q["tenant"] for q in json.loads(query(tenant, "list", "--json").stdout)["queries"]]

    copy = "--input", "v int", "from A insert into B"
    assert b"within its tenant" in query("acme", "add", "q", *copy, "--topic", "T.default.t").stderr
    assert query("acme", "add", "q", *copy).returncode == 0
    assert b"half of queries_max" in query("acme", "add", "r", *copy).stderr
    assert b"no query" in query("rival", "remove", "q").stderr
    assert not add(gateway, "q", "from A insert into B")
    assert "gateway has reached queries_max" in add(gateway, "r", "from A insert into B")
    assert tenants_seen_by("acme") == ["acme"]
    assert tenants_seen_by("cresco-system") == ["acme", "default"]

    subscriber = reader(gateway, "B", 1)
    feed(gateway, "A", [{"v": 1}])
    assert results(subscriber) == [{"v": 1}]
    assert gateway.metric("query_events_total", tenant="acme") == 0
    assert query("cresco-system", "remove", "q", "--tenant", "acme").returncode == 0
    assert tenants_seen_by("cresco-system") == ["default"]


def test_events_and_results_that_span_buffers_pass_whole(world):
    gateway = world.gateway("east")
    assert not add(gateway, "q", "from A select s insert into B", attributes="s string")
    subscriber = reader(gateway, "B", 4)
    events = [{"s": "a"}, {"s": "b" * 250_000}, {"s": "c"}, {"s": "d" * 255 * 1024}]
    feed(gateway, "A", events, "--property", "pad=" + "x" * 20_000)
    assert results(subscriber) == events

    # Each quote takes two bytes in JSON, so this result is larger than any buffer.
    twice = "from C select s as t, s as u insert into D"
    assert not add(gateway, "r", twice, attributes="s string")
    subscriber = reader(gateway, "D", 2)
    texts = ['"' * 100_000, "e"]
    feed(gateway, "C", [{"s": text} for text in texts])
    assert results(subscriber) == [{"t": text, "u": text} for text in texts]


def test_bad_events_are_counted_and_skipped(world):
    gateway = world.gateway("east", query_groups_max=2)
    assert not add(gateway, "q", "from A select v, count() as n group by v insert into B")
    subscriber = reader(gateway, "B", 3)
    padded = [{"v": 1, "pad": "x" * size} for size in (3 * MIB, 255 * 1024)]
    feed(gateway, "A", ["text", {"w": 1}, *padded, [{"v": 2}, {"v": "x"}, {"v": 4}], {"v": 1}])
    assert results(subscriber) == [{"v": 1, "n": 1}, {"v": 2, "n": 1}, {"v": 1, "n": 2}]
    counts = [skipped(gateway, reason) for reason in ("bad_event", "too_large", "too_many_groups")]
    assert counts == [3, 1, 1]
    shown = gateway.cli("query", "list", text=True).stdout
    assert "skipped as bad_event: 3" in shown and "v is not of type int" in shown


def test_what_devices_and_python_write_is_read(world):
    gateway = world.gateway("east")
    attributes = "room string, celsius double, level int"
    assert not add(gateway, "q", "from A insert into B", attributes=attributes)
    subscriber = reader(gateway, "B", 5)
    event = {"room": "hall", "celsius": 20.5, "level": 3}
    odd = {"room": "\U0001f321\ud83d", "celsius": float("nan"), "level": 3.0, "id": 2**70}
    feed(gateway, "A", [odd, [{**event, "celsius": "20.5", "level": "3"}]])
    latin = json.dumps({**event, "unit": "°C"}, ensure_ascii=False).encode("latin-1")
    gateway.publish(latin, "--property", "stream_name=A")
    batch = json.dumps([event, {**event, "level": 3.5}, event], indent=1).encode()
    gateway.publish(batch, "--whole", "--property", "stream_name=A")
    read = {"room": "\U0001f321\ufffd", "celsius": None, "level": 3}
    assert results(subscriber) == [read] + [event] * 4
    assert skipped(gateway, "bad_event") == 1
    assert "line 10, column 12: level is not of type int" in listed(gateway)["q"]["last_error"]


def test_a_query_that_cannot_keep_up_with_telemetry_counts_what_it_misses(world):
    gateway = world.gateway("east", subscriber_buffer_bytes=MIB, subscriber_stall_ms=600_000)
    topics = "--topic", "in", "--output-topic", "out"
    assert not add(gateway, "stuck", "from A insert into B", *topics, attributes="s string")
    assert not add(gateway, "other", "from C insert into D")
    events, rounds = [{"s": "x" * 8000}] * 2000, 0
    with native.Client(gateway).subscribe(b"out"):
        while listed(gateway)["stuck"]["state"] != "blocked" or rounds < 2:
            feed(gateway, "A", events, "in", "--telemetry")
            rounds += 1
        subscriber = reader(gateway, "D", 1)
        feed(gateway, "C", [{"v": 1}])
        assert results(subscriber) == [{"v": 1}]

    def accounted_for():
        read = gateway.metric("query_results_total", query="stuck")
        return read + skipped(gateway, "behind") == rounds * len(events)

    wait_for(accounted_for, "every event to be read or counted")
    assert skipped(gateway, "behind") > 0 and gateway.metric("query_gaps_total") > 0
