"""Faults of a device under traffic. Nothing may be lost, and the link must end on dpdk."""

import contextlib

from machine import wait_until
from testbed import Load, wait_until_linked


@contextlib.contextmanager
def traffic(east, west):
    wait_until_linked(west, east, transport="dpdk")
    pid = east.machine.run("systemctl show -p MainPID trunkline")
    loads = [
        Load(source, sink, sizes="100,5000,70000", rate=20, topic=f"from.{source.region}")
        for source, sink in [(west, east), (east, west)]
    ]

    def wait_for(transport):
        wait_until_linked(west, east, transport=transport)
        for load in loads:
            load.wait_for_progress(20)

    wait_for("dpdk")
    yield wait_for
    wait_for("dpdk")
    for load in loads:
        load.finish(20)
    assert east.machine.run("systemctl show -p MainPID trunkline") == pid
    wait_until(lambda: east.health() == (200, "ok\n"), "health without a warning")


def unplug_and_replug(east, west, nic):
    with traffic(east, west) as wait_for:
        for mac in "52:54:00:00:02:01", "52:54:00:00:02:02":
            east.machine.unplug(nic)
            wait_for("uring")
            health = east.health()[1]
            assert "is out of service" in health and "west_gw is not on dpdk" in health
            assert east.metric("link_dpdk_fallback") == west.metric("link_dpdk_fallback") == 1
            east.machine.plug(nic, mac)
            wait_for("dpdk")
            assert east.status()["dpdk"]["mac"] == mac
