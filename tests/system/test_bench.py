"""The benchmark's harness. Nothing here depends on how fast anything is."""

import json
import sys
from xml.etree import ElementTree

import pytest

from scenarios.against import median_interval
from peers.groups import Case
from peers.results import Results
from peers.targets import verdicts
from testbed import BUILD, ROOT, must_run, run

PYTHON = "env", f"PYTHONPATH={ROOT}/perf", sys.executable, "-B", "-m"
HARNESS = *PYTHON, "peers"
NEAR, FAR, MOVED = ({"core_delay_ns": delays} for delays in ([30, 35], [170, 160], [30, 170]))


def test_a_small_run_is_saved_and_renders_again(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    flags = "--systems=uring,ceiling-uring", "--sizes=1024", "--rounds=1", "--seconds=0.1"
    saved = json.loads(must_run(*HARNESS, "apps,latency", *flags, "--json", "--out", first))

    apps, ceiling, paced = (case["runs"][0] for case in saved["cases"])
    assert apps["frames_received"] == apps["frames_sent"] > 0
    assert {"mb_per_s", "cpu_s_per_gb"} <= apps.keys() & ceiling.keys()
    assert paced["latency_us"]["frames"] == paced["send_delay_us"]["frames"] == 1000
    assert 0 < paced["send_delay_us"]["p50"] <= paced["latency_us"]["p50"]
    assert [target["outcome"] for target in saved["targets"]] == ["not measured"] * 2

    must_run(*HARNESS, "--render", first / "results.json", "--out", second)
    for name in "results.json", "tables.md", "apps.svg", "latency.svg":
        assert (first / name).read_bytes() == (second / name).read_bytes()
    assert "Trunkline: socket, uring" in ElementTree.parse(first / "apps.svg").getroot().itertext()
    assert b"cannot render" in run(*HARNESS, "--render", first / "tables.md").stderr


def test_the_load_for_tunnels_checks_its_frames(world):
    port = world.free_port()
    flags = f"--publish-port={port}", f"--subscribe-port={port}", "--warm-up=0", "--seconds=0.1"
    output = must_run(BUILD / "trunkline-perf", "broker-load", "--protocol=tunnel", *flags)
    tally = json.loads(output)
    assert tally["frames_received"] == tally["frames_sent"] > 0


@pytest.mark.parametrize(
    "rates, ratio, capped_to, outcome",
    [
        ({}, 2, None, "met"),
        ({"nats": [100, 500, 250]}, 1.6, None, "MISSED"),
        ({"nats": [160, 640, 320], "ceiling-uring": [210, 840, 420]}, 1.25, 1.18, "met at the cap"),
        ({"nats": [160, 640, 320], "ceiling-uring": [250, 1000, 500]}, 1.25, 1.41, "MISSED"),
        ({"uring": [200, None, 400]}, None, None, "FAILED"),
    ],
)
def test_a_target_is_judged_round_by_round(rates, ratio, capped_to, outcome):
    usual = {"uring": [200, 800, 400], "nats": [100, 400, 200]}
    runs = {
        Case("apps", 64, system): [NEAR | ({"mb_per_s": r} if r else {"failure": ""}) for r in own]
        for system, own in (usual | rates).items()
    }
    (verdict,) = verdicts(Results({}, runs))
    assert (verdict.ratio, verdict.capped_to) == pytest.approx((ratio, capped_to), abs=0.01)
    assert verdict.outcome == outcome


def test_near_and_far_rounds_are_judged_apart():
    rates = {"uring": [300, 150, 900, 900], "nats": [100] * 4}
    delays = {"uring": [NEAR, FAR, MOVED, NEAR], "nats": [NEAR, FAR, NEAR, FAR]}
    runs = {
        Case("apps", 64, name): [d | {"mb_per_s": r} for r, d in zip(rates[name], delays[name])]
        for name in rates
    }
    judged = [(v.distance, v.rounds, v.ratio, v.outcome) for v in verdicts(Results({}, runs))]
    assert judged == [("near", 1, 3, "met"), ("far", 1, 1.5, "MISSED")]


@pytest.mark.parametrize(
    "zenoh, judged",
    [
        ({"zenoh": 100}, [(0.5, "met"), (0.6, "MISSED")]),
        ({}, [(0.125, "met, without Zenoh"), (0.15, "met, without Zenoh")]),
    ],
)
def test_the_better_latency_is_the_lower(zenoh, judged):
    runs = {
        Case("latency", 1024, name): [NEAR | {"latency_us": {"p99": us}}]
        for name, us in ({"uring": 60, "dpdk": 50, "nats": 400} | zenoh).items()
    }
    assert [(verdict.ratio, verdict.outcome) for verdict in verdicts(Results({}, runs))] == judged


def test_the_sealed_ceiling_and_another_build_take_turns_with_this_one(tmp_path):
    flags = "--systems=dpdk,ceiling-dpdk,other-dpdk", "--rounds=1", "--seconds=0.1", "--json"
    against = "--sizes=1024", "--against", BUILD, "--out", tmp_path
    cases = json.loads(must_run(*HARNESS, "bridge,jumbo,keyless", *flags, *against))["cases"]
    assert [case["system"] for case in cases[:3]] == ["other-dpdk", "ceiling-dpdk", "dpdk"]
    assert [case["group"] for case in cases[3:]] == ["jumbo", "jumbo", "keyless"]
    for case in cases:
        assert len(case["runs"][0]["core_delay_ns"]) == 2 and "failure" not in case["runs"][0]


def test_a_build_is_compared_with_another():
    against = *PYTHON, "scenarios.against"
    flags = "--groups=apps", "--systems=uring", "--sizes=1024", "--rounds=1", "--seconds=1"
    case, overall = json.loads(must_run(*against, BUILD, *flags, "--json"))["rows"].values()
    assert overall["mb_per_s"]["median"] == pytest.approx(case["mb_per_s"]["median"])
    assert b"holds no trunkline-perf" in run(*against, ROOT / "docs").stderr


@pytest.mark.parametrize("count, interval", [(5, None), (6, (1, 6)), (10, (2, 9)), (20, (6, 15))])
def test_the_medians_interval_is_the_sign_tests(count, interval):
    assert median_interval(list(range(count, 0, -1))) == interval
