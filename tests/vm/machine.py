"""A QEMU guest, whose NICs lead only to a bridge in a network namespace of the tests' own."""

import json
import shlex
import socket
import subprocess
import time
from collections import namedtuple

import image
from testbed import PATIENCE_S, Process, must_run, run, wait_for

HOST_ADDRESS = "10.77.0.1"
VIRTIO = "virtio-net-pci,disable-legacy=on,iommu_platform={iommu}"

# A NIC on a root port can be unplugged. Its address follows from the order of the ports.
Nic = namedtuple("Nic", "address model queues", defaults=[1])
NICS = {
    "virtio": Nic("0000:01:00.0", f"{VIRTIO},mq=on,vectors=10", queues=4),
    "e1000e": Nic("0000:02:00.0", "e1000e"),
    "vmxnet3": Nic("0000:03:00.0", "vmxnet3"),
    "second": Nic("0000:04:00.0", VIRTIO),  # For a peer inside the guest.
    "kernel": Nic("0000:05:00.0", VIRTIO),  # It stays with the kernel's driver.
    "e1000": Nic("0000:00:10.0", "e1000,addr=10"),
}


def wait_until(condition, what):
    """Asks seldom, since each answer costs the guest much."""
    return wait_for(lambda: condition() or time.sleep(0.3), what)


class GuestProcess(Process):
    def __init__(self, machine, command, stem):
        self.machine, self.pid_file = machine, f"/run/{stem.name}.pid"
        script = f"echo $$ > {self.pid_file}; exec {shlex.join(map(str, command))}"
        super().__init__([*machine.ssh, script], stem)

    def signal(self, number):
        self.machine.run(f"kill -{int(number)} $(cat {self.pid_file})")


class Machine:
    def __init__(self, world, has_iommu):
        self.world, self.has_iommu = world, has_iommu
        self.outside = world.host("outside")
        self.outside.run("ip link add data up mtu 9000 type bridge")
        self.disk, self.monitor = world.dir / "disk.img", world.dir / "monitor"
        must_run("cp", "--sparse=always", image.FOLDER / "disk.img", self.disk)
        self.ssh = [
            *self.outside.prefix,
            *("ssh", "-F", "none", "-i", image.FOLDER / "key", "-S", world.dir / "ssh"),
            *("-oStrictHostKeyChecking=no", "-oUserKnownHostsFile=/dev/null", "-oLogLevel=ERROR"),
            *("-oBatchMode=yes", f"root@{image.ADDRESS}"),
        ]
        self.boot()

    def _device(self, name, mac=None):
        nic = NICS[name]
        model = nic.model.format(iommu="on" if self.has_iommu else "off")
        place = "" if "addr=" in model else f",bus=port-{name}"
        mac = mac or f"52:54:00:00:01:{list(NICS).index(name):02}"
        return f"{model},id={name},netdev=t-{name},mac={mac},romfile={place}"

    def _command(self):
        def tap(name, queues=1):
            return f"tap,id={name},ifname={name},script=no,downscript=no,vhost=off,queues={queues}"

        arguments = "root=/dev/vda rw console=ttyS0 quiet mitigations=off intel_iommu=on"
        command = [
            *("qemu-system-x86_64", "-accel", "tcg,thread=multi", "-cpu", "max", "-smp", 3),
            *("-m", 2560, "-machine", "q35,kernel-irqchip=split", "-nodefaults"),
            *("-display", "none", "-serial", "stdio"),
            *("-qmp", f"unix:{self.monitor},server,nowait"),
            *(["-device", "intel-iommu,intremap=on,caching-mode=on"] if self.has_iommu else []),
            *("-kernel", image.FOLDER / "vmlinuz", "-initrd", image.FOLDER / "initrd.img"),
            *("-append", arguments),
            *("-drive", f"file={self.disk},format=raw,if=none,id=disk,cache=unsafe"),
            *("-device", "virtio-blk-pci,drive=disk,addr=2", "-netdev", tap("management")),
            "-device",
            f"virtio-net-pci,netdev=management,addr=3,mac={image.MANAGEMENT_MAC},romfile=",
        ]
        for slot, (name, nic) in enumerate(NICS.items(), 4):
            if "addr=" not in nic.model:
                command += ["-device", f"pcie-root-port,id=port-{name},chassis={slot},addr={slot}"]
            command += ["-netdev", tap(f"t-{name}", nic.queues), "-device", self._device(name)]
        return command

    def boot(self):
        self.monitor.unlink(missing_ok=True)
        self.qemu = self.world.spawn("qemu", *self.outside.prefix, *self._command())

        def has_taps():
            assert self.qemu.child.poll() is None, self.qemu.log()
            links = self.outside.run("ip -brief link", text=True).split()
            return all(f"t-{name}" in links for name in NICS)

        wait_for(has_taps, "QEMU's taps")
        self.outside.run(f"ip address add {HOST_ADDRESS}/24 dev management")
        self.outside.run("ip link set management up")
        for name in NICS:
            self.outside.run(f"ip link set t-{name} up mtu 9000 master data")

        def listens():
            with self.outside.entered(), socket.socket() as probe:
                probe.settimeout(1)
                return probe.connect_ex((image.ADDRESS, 22)) == 0

        wait_until(listens, "the guest's ssh")
        (self.world.dir / "ssh").unlink(missing_ok=True)
        self.connection = self.world.spawn("ssh", *self.ssh[:-1], "-MN", self.ssh[-1])
        wait_for((self.world.dir / "ssh").exists, "a connection to the guest")
        self.attempt("systemctl is-system-running --wait")

    def cut_power(self):
        """The guest's page cache is lost with it."""
        self.qemu.kill()
        self.connection.kill()

    def attempt(self, script, **options):
        options.setdefault("input", b"")
        return run(*self.ssh, f"bash -ec {shlex.quote(script)}", **options)

    def run(self, script, **options):
        result = self.attempt(script, **options)
        assert result.returncode == 0, f"{script}\n{(result.stdout + result.stderr).decode()}"
        return result.stdout.decode(errors="replace")

    def run_as_operator(self, script):
        """As a user would type it, in the home folder. `sudoedit` changes nothing."""
        script = f"export SUDO_EDITOR=true; cd\n{script}"
        return self.run(f"runuser -u operator -- bash -ec {shlex.quote(script)}")

    def write(self, path, data):
        self.run(f"cat > {path}", input=data)

    def spawn(self, name, *command):
        process = GuestProcess(self, command, self.world.dir / f"{name}-{next(self.world.serials)}")
        self.world.cleanup.callback(process.kill)
        return process

    def tell_qemu(self, line):
        with socket.socket(socket.AF_UNIX) as monitor:
            monitor.settimeout(PATIENCE_S)
            monitor.connect(str(self.monitor))
            command = {"execute": "human-monitor-command", "arguments": {"command-line": line}}
            monitor.sendall(b'{"execute": "qmp_capabilities"}' + json.dumps(command).encode())
            answers = (each for each in map(json.loads, monitor.makefile()) if "return" in each)
            next(answers)
            return next(answers)["return"]

    def set_link(self, name, state):
        assert self.tell_qemu(f"set_link {name} {state}") == ""

    def unplug(self, name):
        """Returns once the guest has let go of it."""
        assert self.tell_qemu(f"device_del {name}") == ""
        wait_until(lambda: f'id "{name}"' not in self.tell_qemu("info pci"), f"{name} to go")

    def plug(self, name, mac=None):
        assert self.tell_qemu(f"device_add {self._device(name, mac)}") == ""

    def interface_of(self, name):
        folder = f"/sys/bus/pci/devices/{NICS[name].address}"
        return self.run(f"basename $(ls -d {folder}/net/* {folder}/*/net/* || :)").strip()

    def counted_on(self, name):
        """What the data network has had from a NIC, and has given it."""
        shown = self.outside.run(f"ip -json -statistics link show t-{name}")
        counts = json.loads(shown)[0]["stats64"]
        return counts["rx"], counts["tx"]

    def journal(self):
        try:
            return self.run("journalctl --no-pager -o short-monotonic -n 70 -u trunkline")
        except (AssertionError, subprocess.TimeoutExpired):
            return self.qemu.out_path.read_text(errors="replace")[-3000:]
