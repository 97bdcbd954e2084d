"""What the gateway tells systemd, and its unit."""

import json
import re
import shutil
import socket

import pytest

from testbed import BUILD, PATIENCE_S, ROOT, must_run, run
from threads import stopped_thread

WATCHDOG_S = 0.2


@pytest.fixture
def manager(world):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(str(world.dir / "notify"))
        listener.settimeout(PATIENCE_S)
        yield listener


def launch(world, manager, **environment):
    environment["NOTIFY_SOCKET"] = manager.getsockname()
    # Idle workers tick more often with a short link_timeout_ms.
    gateway = world.prepare("east", environment=environment, workers=2, link_timeout_ms=500)
    gateway.launch()
    assert manager.recv(100) == b"READY=1"
    return gateway


def test_it_says_when_it_is_ready_and_when_it_stops(world, manager):
    gateway = launch(world, manager)
    assert gateway.cli("status").returncode == 0
    gateway.stop()
    gateway.should_be_running = False
    assert manager.recv(100) == b"STOPPING=1"


@pytest.mark.parametrize("thread", ["worker-1", "trunklined"])
def test_the_watchdog_is_fed_only_while_all_make_progress(world, manager, thread):
    gateway = launch(world, manager, WATCHDOG_USEC=str(int(WATCHDOG_S * 1e6)))
    for _ in range(3):
        assert manager.recv(100) == b"WATCHDOG=1"
    with stopped_thread(gateway, thread), pytest.raises(TimeoutError):
        manager.settimeout(3 * WATCHDOG_S)
        for _ in range(20):  # Some may be on their way.
            manager.recv(100)
    manager.settimeout(PATIENCE_S)
    assert manager.recv(100) == b"WATCHDOG=1"


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
@pytest.mark.parametrize("drop_ins", [[], ["dpdk.conf"]])
def test_the_unit_is_valid_and_hardened(world, drop_ins):
    unit = world.dir / "trunkline.service"
    (world.dir / "trunkline.service.d").mkdir()
    for name in [unit.name, *drop_ins]:
        text = (ROOT / "configs/systemd" / name).read_text().replace("/usr/bin", str(BUILD))
        (unit if name == unit.name else world.dir / "trunkline.service.d" / name).write_text(text)
    verdict = run("systemd-analyze", "verify", "--man=no", "--recursive-errors=no", unit, text=True)
    assert verdict.returncode == 0 and "trunkline" not in verdict.stderr, verdict.stderr
    # Exposure is in tenths, from 0 to 100.
    security = ["systemd-analyze", "security", "--offline=yes", "--threshold=20", "--json=short"]
    checks = json.loads(re.search(r"\[.*\]", must_run(*security, unit, text=True))[0])
    assert any("PrivateDevices" in c["name"] and c["set"] != bool(drop_ins) for c in checks)
