"""A host like most cloud machines."""

import pytest

from machine import NICS
from outages import unplug_and_replug
from rights import assert_each_is_needed, start_by_remedies
from service import assert_files_cross

HAS_IOMMU = False


def test_the_remedies_of_doctor_are_enough_and_each_right_is_needed(east, west):
    assert {"huge_pages", "driver", "rights"} <= start_by_remedies(east, NICS["virtio"].address)
    assert_files_cross(east, west(), "virtio")
    assert_each_is_needed(
        east, "CAP_SYS_ADMIN", "DeviceAllow=char-uio rw", "ReadWritePaths=/sys/devices"
    )


@pytest.mark.parametrize("nic", ["e1000", "e1000e", "vmxnet3", "virtio"])
def test_a_file_crosses(east, west, nic):
    east.use_nic(nic)
    assert_files_cross(east, west(), nic)
    assert east.machine.run("ps -o user:20= -C trunklined").strip() == "trunkline"


def test_an_unplug_and_a_replug_lose_nothing(east, west):
    east.use_nic("virtio")
    unplug_and_replug(east, west(), "virtio")
