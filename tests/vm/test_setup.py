"""`setup` and `doctor`, and the ports that leave the NIC to the kernel."""

import pytest

from machine import NICS
from outages import unplug_and_replug
from rights import assert_each_is_needed, start_by_remedies
from service import CONFIG, IPV4, IPV6, assert_files_cross

RIGHTS = {
    "af_packet": ["CAP_NET_ADMIN", "CAP_NET_RAW", "RestrictAddressFamilies=AF_PACKET"],
    "af_xdp": [
        *("CAP_NET_ADMIN", "CAP_NET_RAW", "CAP_SYS_ADMIN"),
        *("RestrictAddressFamilies=AF_XDP", "SystemCallFilter=bpf"),
    ],
}


def test_setup_leaves_the_nic_that_the_host_is_reached_through(east):
    east.configure(dpdk_device="0000:00:03.0", dpdk_address=IPV4[0])
    result = east.machine.attempt(f"trunkline setup -c {CONFIG} --apply")
    assert result.returncode == 1 and b"which is in use" in result.stderr
    assert "driver_override" not in str(east.failures())


def test_the_remedies_of_doctor_are_enough_for_vfio_which_needs_no_capability(east, west):
    assert {"huge_pages", "driver", "rights"} <= start_by_remedies(east, NICS["virtio"].address)
    assert_files_cross(east, west(), "virtio")
    assert "0" * 16 in east.machine.run("grep CapEff /proc/$(pidof trunklined)/status")
    assert_each_is_needed(east, "DeviceAllow=/dev/vfio/vfio rw", "DeviceAllow=char-vfio rw")


def test_doctor_names_the_package_of_a_missing_driver(east):
    east.use_nic("vmxnet3")
    east.machine.run("mkdir /root/away; mv /usr/lib/*/dpdk/pmds-*/librte_net_vmxnet3* /root/away")
    try:
        assert not east.can_start()
        (failure,) = east.failures()
        east.machine.run(f"dpkg -s {failure['remedy'][0].split()[-1]} | grep vmxnet3")
    finally:
        east.machine.run("mv /root/away/* /usr/lib/*/dpdk/pmds-*/")


@pytest.mark.parametrize("driver", RIGHTS)
def test_a_kernel_interface_needs_just_the_rights_that_doctor_gives(east, west, driver):
    interface = east.machine.interface_of("kernel")
    assert "rights" in start_by_remedies(east, f"net_{driver}0,iface={interface}")
    assert_files_cross(east, west(), "kernel")
    assert_each_is_needed(east, *RIGHTS[driver])
    assert "xdp" not in east.machine.run(f"ip link show {interface}")


@pytest.mark.parametrize("driver", RIGHTS)
def test_a_kernel_interface_has_ipv6_and_is_taken_back(east, west, driver):
    east.use(f"net_{driver}0,iface={east.machine.interface_of('kernel')}", dpdk_address=IPV6[0])
    unplug_and_replug(east, west(dpdk_address=IPV6[1]), "kernel")


def test_af_xdp_on_a_driver_without_xdp_is_explained(east):
    east.use(f"net_af_xdp0,iface={east.machine.interface_of('kernel')}")
    interface = east.machine.interface_of("e1000")
    east.machine.run(f"ip link set {interface} up")
    east.configure(dpdk_device=f"net_af_xdp0,iface={interface}", dpdk_address=IPV4[0])
    assert not east.can_start()
    assert "will not run XDP" in east.machine.journal()
    assert ["will not run XDP" in failure["message"] for failure in east.failures()] == [True]


@pytest.mark.parametrize(
    "addresses, vlan, kernels_vlan",
    [(IPV4, 0, 0), (IPV6, 0, 0), (IPV4, 7, 0), (IPV4, 7, 7)],
    ids=["ipv4", "ipv6", "own_vlan", "shared_vlan"],
)
def test_an_isolated_port_leaves_the_kernel_its_traffic(east, west, addresses, vlan, kernels_vlan):
    """No emulated NIC is shared as a ConnectX is, but DPDK's tap driver takes the same rules."""
    machine, interface = east.machine, east.machine.interface_of("kernel")
    east.forget_setup()
    device = f"net_tap0,iface=isolated,remote={interface}"
    east.configure(dpdk_device=device, dpdk_address=addresses[0], dpdk_vlan=vlan, workers=1)
    machine.run(f"ip link set {interface} up")
    machine.run(f"ip address add 10.78.0.9/24 dev {interface}")
    if kernels_vlan:
        machine.run(f"ip link add link {interface} name tagged up type vlan id {kernels_vlan}")
    machine.outside.run("ip address replace 10.78.0.254/24 dev data")
    try:
        machine.run("rm -rf /run/trunkline /var/lib/trunkline")  # They are the service's.
        machine.run(f"systemd-run -u isolated -p Type=notify --collect trunklined -c {CONFIG}")
        # A tap is behind the NIC's VLAN filter, and its start turns this off.
        machine.run(f"ip link set {interface} promisc on")
        assert_files_cross(east, west(dpdk_address=addresses[1], dpdk_vlan=vlan), "kernel")
        machine.outside.run("ip neighbour flush dev data")
        machine.outside.run("ping -c 1 -w 10 10.78.0.9")
    finally:
        print(machine.run("systemctl stop isolated || :; journalctl -n 30 -u isolated"))
        machine.run(f"ip address flush dev {interface}; ip link delete tagged || :")
