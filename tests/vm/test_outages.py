"""The link, the device and the power fail."""

import itertools
import signal
import subprocess
import threading

import pytest

import image
from machine import NICS, wait_until
from outages import traffic, unplug_and_replug
from testbed import BUILD, wait_for, wait_until_linked


@pytest.mark.parametrize("nic", ["virtio", "e1000", "e1000e", "vmxnet3"])
def test_a_link_flap_loses_nothing(east, west, nic):
    east.use_nic(nic)
    with traffic(east, west()) as wait_for_lanes:
        east.machine.set_link(nic, "off")
        wait_for_lanes("uring")
        assert east.metric("dpdk_port_up") == 0
        east.machine.set_link(nic, "on")


@pytest.mark.parametrize("nic", ["vmxnet3", "e1000e", "virtio"])
def test_an_unplug_and_a_replug_lose_nothing(east, west, nic):
    east.use_nic(nic, workers=3)
    unplug_and_replug(east, west(), nic)


def test_a_reset_that_the_driver_does_not_report_loses_nothing(east, west):
    east.use_nic("virtio")
    with traffic(east, west()):
        east.machine.run(f"echo 1 > /sys/bus/pci/devices/{NICS['virtio'].address}/reset")
        wait_until(lambda: "is in service again" in east.machine.journal()[-1500:], "its return")


def test_the_service_starts_without_its_nic_and_takes_it_when_it_comes(east, west):
    east.use_nic("virtio")
    east.machine.unplug("virtio")
    east.restart()
    peer = west()
    wait_until_linked(peer, east, transport="uring")
    assert "not in this host" in east.health()[1]
    assert ["not in this host" in failure["message"] for failure in east.failures()] == [True]
    east.machine.plug("virtio")
    with traffic(east, peer):
        pass


def test_every_confirmed_frame_outlasts_a_power_cut(east, west):
    east.use_nic("virtio", client_port=32011, client_bind_address=image.ADDRESS)
    peer, machine = west(), east.machine
    wait_until_linked(peer, east, transport="dpdk")
    for gateway in east, peer:
        reader = gateway.subscribe("orders", "--durable", "kept")
        reader.signal(signal.SIGTERM)
        assert reader.output() == b""
    machine.run("sync")  # The set-up's files. The frames come after.
    peer.kill()

    files = east.world.credentials("east", "app")
    command = [*machine.outside.prefix, BUILD / "trunkline", f"--connect={image.ADDRESS}:32011"]
    command += [f"--{key.replace('_', '-')}={path}" for key, path in files.items()]
    confirmed, publishers = [], {}

    def publish(name):
        for batch in itertools.count():
            lines = [f"{name} {batch} {line}" for line in range(50)]
            publishers[name] = publisher = east.world.spawn(
                "pub", *command, "pub", "orders", "--stored", stdin=subprocess.PIPE
            )
            if machine.qemu.child.poll() is not None:
                publisher.kill()
            publisher.child.communicate("".join(f"{line}\n" for line in lines).encode())
            if publisher.child.returncode != 0:
                return
            confirmed.extend(lines)

    threads = [threading.Thread(target=publish, args=name) for name in "abc"]
    for thread in threads:
        thread.start()
    try:
        wait_for(lambda: len(confirmed) >= 2000, "frames to be confirmed")
        assert all(thread.is_alive() for thread in threads)
    finally:
        machine.cut_power()
        for publisher in list(publishers.values()):
            publisher.child.kill()
        for thread in threads:
            thread.join()

    machine.boot()
    wait_until_linked(peer.start(), east, transport="dpdk")
    wait_until(lambda: b'"west_gw"' not in east.cli("store", "list", "--json").stdout, "a replay")
    east.publish(b"end\n", "orders")
    for gateway in east, peer:
        reader = gateway.subscribe("orders", "--durable", "kept")
        wait_for(lambda: reader.out_path.read_text().endswith("end\n"), "the last frame")
        arrived = reader.out_path.read_text().splitlines()
        print(f"{gateway.node} got {len(arrived) - 1} frames, of which {len(confirmed)} confirmed")
        assert len(arrived) == len(set(arrived)) and set(confirmed) <= set(arrived)
