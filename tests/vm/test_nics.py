"""Files cross each emulated NIC, which the service reaches through VFIO."""

import socket

import pytest

import image
from machine import NICS, wait_until
from service import ADMIN_PASSWORD, IPV4, IPV6, GuestGateway, assert_files_cross
from testbed import run

# What each NIC is left with when three workers want a queue.
QUEUES = {"virtio": 3, "e1000": 1, "e1000e": 2, "vmxnet3": 2}


@pytest.fixture(scope="module", params=QUEUES)
def nic(request):
    return request.param


@pytest.fixture
def jumbo_peer(east):
    """af_packet stops at 1500 bytes, so this peer runs in the guest, as root."""
    machine, address = east.machine, NICS["second"].address
    for key, path in east.world.credentials("north", "gw", "--gateway").items():
        machine.write(f"/root/{key}", path.read_bytes())
    settings = {
        **{key: f"/root/{key}" for key in ("tls_ca", "tls_cert", "tls_key")},
        **{"dpdk_device": address, "dpdk_address": "10.78.0.3/24", "dpdk_mtu": 9000},
        **{"broker_port": 0, "admin_port": 9465, "admin_bind_address": image.ADDRESS},
        "admin_password": ADMIN_PASSWORD,
        **{"regional_peers": east.address, "state_dir": "/root/north", "workers": 1},
    }

    def start():
        machine.run(
            f"""cd /sys/bus/pci
            echo vfio-pci > devices/{address}/driver_override
            echo {address} > devices/{address}/driver/unbind
            echo {address} > drivers_probe
            systemd-run -u north -p Type=notify --collect trunklined \
                {" ".join(f"-D{key}={value}" for key, value in settings.items())}"""
        )
        return GuestGateway(machine, "north", "/root/north/gateway.sock", 9465)

    yield start
    machine.attempt("systemctl stop north")


def test_a_file_crosses_in_jumbo_frames(east, jumbo_peer, nic):
    east.use_nic(nic, dpdk_mtu=9000, workers=3)
    assert assert_files_cross(east, jumbo_peer(), nic) > 3000  # Acknowledgements are among them.


@pytest.mark.parametrize("workers", [3, 2, 1])
def test_a_file_crosses(east, west, nic, workers):
    east.use_nic(nic, workers=workers)
    assert_files_cross(east, west(), nic)
    assert east.status()["dpdk"]["queues"] == min(workers, QUEUES[nic])


def test_a_file_crosses_a_vlan(east, west, nic):
    east.use_nic(nic, dpdk_vlan=7)
    assert_files_cross(east, west(dpdk_vlan=7), nic)


def test_a_file_crosses_ipv6_and_a_switch_that_filters_multicast(east, west, nic):
    outside = east.machine.outside
    outside.run("ip address replace 2001:db8::fe/64 dev data nodad")
    outside.run(f"bridge link set dev t-{nic} mcast_flood off")
    outside.run("ip neighbour flush dev data")
    east.use_nic(nic, dpdk_address=IPV6[0])
    assert_files_cross(east, west(dpdk_address=IPV6[1]), nic)
    assert f"t-{nic} grp ff02::1:ff00:2 " in outside.run("bridge mdb", text=True)
    outside.run("ip link set data type bridge mcast_querier 1 mcast_query_response_interval 100")
    ping = *outside.prefix, "ping", "-c1", "-W2", "2001:db8::2"
    wait_until(lambda: run(*ping).returncode == 0, "the kernel to find the port")


def test_a_feed_takes_datagrams_from_the_hypervisor_without_checksums(east):
    east.use_nic("virtio", feeds_in="readings listen=10.78.0.2:5000")
    subscriber = east.subscribe("readings", "--count", 1)
    outside = east.machine.outside
    outside.run("ip address replace 10.78.0.254/24 dev data")
    outside.run("ip neighbour flush dev data")
    assert "tx-checksumming: on" in outside.run("ethtool -k t-virtio", text=True)
    with outside.entered(), socket.socket(type=socket.SOCK_DGRAM) as sender:
        sender.sendto(b"21.5", (IPV4[0].split("/")[0], 5000))
    assert subscriber.output().strip() == b"21.5"
