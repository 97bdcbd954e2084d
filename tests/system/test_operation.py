"""Starting a gateway, watching it, and what it costs."""

import os
import shutil
import time
import urllib.error
from pathlib import Path

import pytest

from allocations import Allocations, needs_counts
from sanitizers import skip_if_sanitized
from testbed import BUILD, ROOT, Load, must_run, run
from topologies import report


def trunklined(world, *arguments, **options):
    return run(
        BUILD / "trunklined",
        f"-Dstate_dir={world.dir}/state",
        "-Dadmin_port=0",
        *arguments,
        text=True,
        **options,
    )


def test_a_bad_value_stops_the_start_and_says_where_and_why(world):
    config = world.dir / "agent.ini"
    config.write_text("[general]\nis_global = true\ndataplane_shards = lots\n")
    result = trunklined(world, "-c", config)
    assert result.returncode == 1
    assert all(part in result.stderr for part in (f"{config}:3", "dataplane_shards", "1 to 256"))


def test_an_unknown_key_is_a_warning_but_fails_the_check(world):
    assert trunklined(world, "--check").returncode == 0
    result = trunklined(world, "--check", "-Ddataplane_shard=2")
    assert result.returncode == 1 and "dataplane_shards" in result.stderr
    assert "dataplane_shards" in world.gateway("east", dataplane_shard=2).process.log()


def test_wrong_usage_exits_with_2(world):
    assert trunklined(world, "--no-such-flag").returncode == 2


def test_what_is_in_the_way_of_a_start_is_named(world):
    running = world.gateway("east")
    client = [f"-D{key}={path}" for key, path in world.credentials("east", "app").items()]
    own = [f"-D{key}={running.settings[key]}" for key in ("tls_ca", "tls_cert", "tls_key")]
    for arguments, cause in [
        ([f"-Dstate_dir={running.socket.parent}"], "another gateway"),
        ([*own, f"-Dbroker_port={running.port}"], "check broker_port"),
        ([*own, "-Dregionname=west"], "tls_cert says east"),
        (client, "--gateway"),
        (
            ["-Ddpdk_device=net_af_packet0,iface=no-such-if", "-Ddpdk_address=192.0.2.1/24"],
            "no-such-if",
        ),
    ]:
        result = trunklined(world, *arguments)
        assert result.returncode == 1 and cause in result.stderr
    assert running.cli("status").returncode == 0


def test_workers_and_the_control_core_are_pinned(world):
    first, *_, last = sorted(os.sched_getaffinity(0)) * 2
    gateway = world.gateway("east", workers=1, worker_cores=last, control_core=first)
    assert gateway.get("/healthz") == "ok\n" and gateway.get("/readyz") == "ready\n"
    cores = {
        (task / "comm").read_text().strip(): os.sched_getaffinity(int(task.name))
        for task in sorted(
            Path(f"/proc/{gateway.process.child.pid}/task").iterdir(),
            key=lambda task: int(task.name) == gateway.process.child.pid,
        )
    }
    assert (cores["worker-0"], cores["trunklined"]) == ({last}, {first})
    with pytest.raises(urllib.error.HTTPError, match="404"):
        gateway.get("/nothing")


def test_metrics_add_up_and_pass_promtool(bridge):
    west, east, _ = bridge("dpdk", workers=2)
    subscriber = east.subscribe("--count", 3)
    west.publish(b"a\nbb\nccc\n", "--key", "sensor-stream")
    subscriber.output()
    assert west.metric("frames_total", stage="published") == 3
    assert east.metric("frame_bytes_total", stage="delivered") == 6
    assert east.metric("flow_bytes_total", peer="west_gw", shard=3, direction="received") == 6
    for name in "worker_busy_seconds_total", "dpdk_packets_total":
        assert west.metric(name, core=west.status()["workers"][0]["core"]) > 0
    assert 'trunkline_ring_depth{core="' in west.get("/metrics")
    if not shutil.which("promtool"):
        pytest.skip("needs promtool")
    must_run("promtool", "check", "metrics", input=east.get("/metrics").encode())


@needs_counts
@pytest.mark.parametrize("workers", [1, 3])
def test_workers_do_not_allocate(world, bridge, transport, workers):
    allocations = Allocations(world)
    west, east, _ = bridge(
        transport, workers=workers, tls_rekey_records=64, environment=allocations.environment
    )
    load = Load(west, east, west)
    load.wait_for_progress(1000)
    by_workers, by_others = allocations.by_started_workers(west, east), allocations.by_others()
    load.wait_for_progress(5000)
    load.finish()
    assert allocations.by_workers() == by_workers
    assert allocations.by_others() > by_others


@pytest.mark.alone
@skip_if_sanitized("the checks take time of their own")
def test_an_idle_gateway_uses_under_two_percent_of_a_core(bridge, transport):
    gateways = bridge(transport, workers=3)[:2]

    def cpu_seconds(gateway):
        tasks = Path(f"/proc/{gateway.process.child.pid}/task").iterdir()
        return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9

    before, began = [cpu_seconds(gateway) for gateway in gateways], time.monotonic()
    time.sleep(5)  # The period that is measured, not a wait for anything.
    used = max(cpu_seconds(gateway) - earlier for gateway, earlier in zip(gateways, before))
    share = used / (time.monotonic() - began)
    report(f"idle on {transport}", f"{share:.2%}")
    assert share < 0.02


def test_the_demo_runs_and_leaves_nothing_behind(world):
    scratch = world.dir / "tmp"
    scratch.mkdir()
    output = must_run(
        ROOT / "perf/demo/demo.sh",
        env={**os.environ, "TMPDIR": str(scratch), "TRUNKLINE_BUILD": str(BUILD)},
        text=True,
    )
    assert "checksums match" in output and "0 lost" in output
    assert "west_gw > north_gw > east_gw" in output and "once, in order and intact" in output
    assert list(scratch.iterdir()) == []


@skip_if_sanitized("a plain program cannot load a sanitized library")
def test_a_program_builds_against_the_installed_library(world):
    root = world.dir / "root"
    must_run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", root)
    library_dir = next(root.rglob("libtrunkline.so")).parent
    flags = must_run(
        "pkg-config",
        "--cflags",
        "--libs",
        "trunkline",
        text=True,
        env={
            **os.environ,
            "PKG_CONFIG_PATH": f"{library_dir}/pkgconfig",
            "PKG_CONFIG_SYSROOT_DIR": str(root),
        },
    )
    example = (ROOT / "docs/client-library.md").read_text().split("```cpp\n")[1].split("```")[0]
    program = world.dir / "example"
    must_run(
        "g++",
        "-std=c++20",
        "-x",
        "c++",
        "-",
        "-o",
        program,
        *flags.split(),
        input=example,
        text=True,
    )

    environment = {
        "LD_LIBRARY_PATH": str(library_dir),
        "TRUNKLINE_SOCKET": str(world.gateway("east").socket),
    }
    assert must_run(program, env=environment)
    assert b"librte" not in must_run("ldd", program, env=environment)
