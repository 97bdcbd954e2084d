"""The package's life on a host."""

import json
import socket

import pytest

from machine import HOST_ADDRESS
from service import Service, commands_in, prepare_west
from testbed import wait_until_linked

QUERY = "from Readings[celsius > 20] select celsius insert into Warm"


def test_an_upgrade_keeps_the_config_certificates_tunnels_and_queries(request, machine, package):
    earlier = request.config.getoption("--upgrade-from")
    if not earlier:
        pytest.skip("needs --upgrade-from, with an earlier release's package")
    commands = commands_in("install.md", "A first host").splitlines()
    east = Service(machine, earlier, "\n".join(c for c in commands if "doctor" not in c))
    east.configure()
    east.restart()
    with machine.outside.entered():
        target = machine.world.cleanup.enter_context(socket.create_server((HOST_ADDRESS, 0)))
    to = f"{HOST_ADDRESS}:{target.getsockname()[1]}"
    west = prepare_west(east, tunnel_allow=to, dpdk_device=None).start()
    wait_until_linked(west, east)
    machine.run(f"trunkline tunnel add db --listen 5432 --via west_gw --to {to}")
    machine.run(f"trunkline query add warm --input 'celsius double' '{QUERY}'")
    digests = "sha256sum /etc/trunkline/* /var/lib/trunkline/{tunnels,queries}.json"
    before, pid = machine.run(digests), machine.run("pidof trunklined")

    machine.write("/root/new.deb", package.read_bytes())
    machine.run("dpkg --install --force-confdef /root/new.deb")
    assert machine.run(digests) == before and machine.run("pidof trunklined") != pid
    wait_until_linked(west, east)
    assert "cipher" in east.status() and not east.failures()

    machine.run("echo hello > /dev/tcp/127.0.0.1/5432")
    target.settimeout(60)
    assert target.accept()[0].recv(100) == b"hello\n"
    warm = west.subscribe("--selector", "stream_name = 'Warm'", "--count", 1)
    east.publish(b'{"celsius": 3}\n{"celsius": 24}\n', "--property", "stream_name=Readings")
    assert json.loads(warm.output())["event"] == {"celsius": 24}
    west.kill()
    machine.run("apt-get purge -y trunkline; rm -r ~operator/* /var/lib/trunkline")


def test_removing_the_package_stops_the_service_and_keeps_its_files(east):
    machine = east.machine
    assert machine.attempt("pidof trunklined").returncode == 0
    machine.run("dpkg --remove trunkline")
    assert machine.attempt("pidof trunklined").returncode == 1
    machine.run("test -s /etc/trunkline/east_gw.key -a -d /var/lib/trunkline/store")
