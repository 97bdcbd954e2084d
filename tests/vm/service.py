"""The installed gateway in the guest, which is east, and its peer outside, which is west."""

import base64
import hashlib
import json
import random
import re
import shlex
import time
import urllib.request

import image
from machine import HOST_ADDRESS, NICS
from testbed import BUILD, MIB, PATIENCE_S, ROOT, Gateway, must_run, wait_until_linked

CONFIG = "/etc/trunkline/trunkline.ini"
ADMIN_PASSWORD = "0123456789abcdef"
FILE_BYTES = 4 * MIB
IPV4 = "10.78.0.2/24", "10.78.0.1/24"
IPV6 = "2001:db8::2/64", "2001:db8::1/64"


def commands_in(page, heading):
    """The first block of commands under a heading of the manual."""
    text = (ROOT / "docs" / page).read_text().split(f"# {heading}\n")[1]
    return re.search(r"```sh\n(.*?)```", text, re.DOTALL)[1]


class GuestGateway(Gateway):
    def __init__(self, machine, region, socket, admin_port):
        self.machine, self.world, self.region = machine, machine.world, region
        self.node, self.socket, self.admin_port = f"{region}_gw", socket, admin_port

    def get(self, path):
        time.sleep(0.2)  # So that a loop that waits leaves the guest some time.
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        url = f"http://{image.ADDRESS}:{self.admin_port}{path}"
        login = base64.b64encode(f":{ADMIN_PASSWORD}".encode()).decode()
        opener.addheaders = [("Authorization", f"Basic {login}")]
        with self.machine.outside.entered(), opener.open(url, timeout=PATIENCE_S) as response:
            return response.read().decode()

    def spawn(self, name, program, *arguments):
        return self.machine.spawn(name, program, *arguments)

    def cli(self, *arguments, **options):
        words = ["trunkline", "--socket", self.socket, *map(str, arguments)]
        return self.machine.attempt(shlex.join(words), **options)


class Service(GuestGateway):
    def __init__(self, machine, package, commands=None):
        """Installs it as the manual says, or with other commands."""
        super().__init__(machine, "east", "/run/trunkline/gateway.sock", 9464)
        self.address = f"{image.ADDRESS}:32010"
        for path in [package, *self.world.credentials("east", "gw", "--gateway").values()]:
            machine.write(f"~operator/{path.name}", path.read_bytes())
        machine.run_as_operator(commands or commands_in("install.md", "A first host"))
        self.example = machine.run(f"cat {CONFIG}")
        self.settings, self.set_up_for = {}, None

    def configure(self, **settings):
        self.settings = {"admin_bind_address": image.ADDRESS, **settings}
        self.settings["admin_password"] = ADMIN_PASSWORD
        lines = "".join(f"{key} = {value}\n" for key, value in self.settings.items())
        self.machine.write(CONFIG, (self.example + lines).encode())

    def restart(self):
        self.machine.run("systemctl reset-failed trunkline; systemctl restart trunkline")

    def use(self, device, **settings):
        """Gives it a port as the manual says. What the host is set up for is not done again."""
        self.configure(dpdk_device=device, **{"dpdk_address": IPV4[0], **settings})
        needs = device, settings.get("dpdk_mtu", 1500), settings.get("workers", 2)
        if self.set_up_for and self.set_up_for[0] == device and self.set_up_for[1:] >= needs[1:]:
            self.restart()
        else:
            self.set_up_for = None
            self.machine.run_as_operator(commands_in("dpdk.md", "Setting a host up"))
            self.set_up_for = needs
        self.wait_for_metric("dpdk_port_up")

    def use_nic(self, name, **settings):
        self.use(NICS[name].address, **settings)

    def forget_setup(self):
        self.set_up_for = None
        self.machine.run(
            """systemctl stop trunkline
            rm -rf /etc/systemd/system/trunkline.service.d /etc/udev/rules.d/*trunkline*
            systemctl daemon-reload"""
        )

    def failures(self):
        """What `doctor` says would stop the service."""
        result = self.machine.attempt("trunkline doctor --service --json")
        assert result.stdout.startswith(b"{"), result
        found = [f for f in json.loads(result.stdout)["findings"] if f["level"] == "failure"]
        assert result.returncode == bool(found)
        return found

    def can_start(self):
        """It may end in a failure, and so is stopped before systemd tries again."""
        script = "systemctl reset-failed trunkline || :; systemctl restart trunkline"
        if self.machine.attempt(script).returncode == 0:
            return True
        self.machine.run("systemctl stop trunkline")
        return False


def prepare_west(service, **settings):
    """On af_packet, at the bridge that the guest's NICs are on."""
    outside = service.machine.outside
    if "fast" not in outside.run("ip -brief link", text=True):
        outside.connect("fast", None, outside, "fast-port", None)
        outside.run("ip link set fast-port master data")
        outside.run("ethtool -K fast-port tx off")  # Some NICs leave checksums to their tap.
    settings = {"dpdk_device": "net_af_packet0,iface=fast", "dpdk_address": IPV4[1], **settings}
    settings |= {"broker_bind_address": HOST_ADDRESS, "regional_peers": service.address}
    return service.world.prepare("west", outside, **settings)


def send_file(sender, receiver):
    data = random.randbytes(FILE_BYTES)
    name = f"file-{next(sender.world.serials)}"

    def folder_of(gateway):
        return "/tmp" if isinstance(gateway, GuestGateway) else gateway.world.dir

    if isinstance(sender, GuestGateway):
        sender.machine.write(f"/tmp/{name}", data)
    else:
        (sender.world.dir / name).write_bytes(data)
    inbox = f"{folder_of(receiver)}/inbox"
    arguments = "--socket", receiver.socket, "file", "receive", inbox, "--count", 1
    receiving = receiver.spawn("receive", "trunkline", *arguments)
    receiving.wait_for_log("receiving as")
    path = f"{folder_of(sender)}/{name}"
    sent = sender.cli("file", "send", path, "--to", receiver.region, "--wait-ms", 30_000)
    assert sent.returncode == 0, sent.stderr
    assert receiving.output().split()[0].decode() == hashlib.sha256(data).hexdigest()


def assert_files_cross(east, west, nic):
    """A broken port falls back to uring, and the files would still arrive. So their bytes are
    counted on the data network too. Returns the mean size of the frames that the NIC sent."""
    wait_until_linked(west, east, transport="dpdk")
    before = east.machine.counted_on(nic)
    send_file(west, east)
    send_file(east, west)
    after = east.machine.counted_on(nic)
    for earlier, later in zip(before, after):
        assert later["bytes"] - earlier["bytes"] > FILE_BYTES
    assert east.link(west)["transport"] == west.link(east)["transport"] == "dpdk"
    for reason in "malformed", "partial_checksum", "bad_checksum", "bad_tag", "refused":
        assert east.metric("dpdk_packets_dropped_total", reason=reason) == 0, reason
    sent = {what: after[0][what] - before[0][what] for what in ("bytes", "packets")}
    return sent["bytes"] / sent["packets"]


def build_package(folder):
    must_run(ROOT / "debian/build-packages", BUILD, folder)
    return next(folder.glob("trunkline_*.deb"))
