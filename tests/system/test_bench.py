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
        ({}, 1.5, None, "met"),
        ({"zenoh": [10, 500, 250]}, 1.2, None, "MISSED"),
        ({"nats": [140, 560, 280], "ceiling-uring": [160, 640, 320]}, 1.07, 1.03, "met at the cap"),
        ({"nats": [140, 560, 280], "ceiling-uring": [200, 800, 400]}, 1.07, 1.29, "MISSED"),
        ({"zenoh": []}, 1.5, None, "met, without Zenoh"),
        ({"uring": [150, None, 300]}, None, None, "FAILED"),
    ],
)
def test_a_target_is_judged_round_by_round(rates, ratio, capped_to, outcome):
    usual = {"uring": [150, 600, 300], "nats": [100, 400, 200], "zenoh": [1, 1, 1]}
    runs = {
        Case("apps", 64, system): [{"mb_per_s": r} if r else {"failure": "lost"} for r in rounds]
        for system, rounds in (usual | rates).items()
    }
    (verdict,) = verdicts(Results({}, runs))
    assert (verdict.ratio, verdict.capped_to) == pytest.approx((ratio, capped_to), abs=0.01)
    assert verdict.outcome == outcome


def test_the_better_latency_is_the_lower():
    p99 = {"uring": 60, "dpdk": 50, "nats": 400, "zenoh": 100}
    runs = {Case("latency", 1024, name): [{"latency_us": {"p99": us}}] for name, us in p99.items()}
    judged = [(verdict.ratio, verdict.outcome) for verdict in verdicts(Results({}, runs))]
    assert judged == [(0.5, "met"), (0.6, "MISSED")]


def test_a_build_is_compared_with_another():
    against = *PYTHON, "scenarios.against"
    flags = "--groups=apps", "--systems=uring", "--sizes=1024", "--rounds=1", "--seconds=1"
    case, overall = json.loads(must_run(*against, BUILD, *flags, "--json"))["rows"].values()
    assert overall["mb_per_s"]["median"] == pytest.approx(case["mb_per_s"]["median"])
    assert b"holds no trunkline-perf" in run(*against, ROOT / "docs").stderr


@pytest.mark.parametrize("count, interval", [(5, None), (6, (1, 6)), (10, (2, 9)), (20, (6, 15))])
def test_the_medians_interval_is_the_sign_tests(count, interval):
    assert median_interval(list(range(count, 0, -1))) == interval
