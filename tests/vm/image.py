"""The guest's disk, kernel and key. They hold nothing of Trunkline, so they are kept."""

import hashlib
import re
import shutil
import subprocess
from pathlib import Path

from testbed import BUILD, must_run

FOLDER = BUILD / "vm"
PACKAGES = """linux-image-amd64 systemd systemd-sysv udev dbus kmod iproute2 procps sudo adduser
    openssh-server pciutils ethtool""".split()
DRIVERS = "virtio e1000- vmxnet3- af-packet af-xdp tap".split()
MANAGEMENT_MAC = "52:54:00:00:00:01"
ADDRESS = "10.77.0.2"

# Before any package, so that the initramfs is small and is made once.
PREPARE = """
mkdir -p etc/initramfs-tools/conf.d
printf '%s\\n' MODULES=list COMPRESS=gzip > etc/initramfs-tools/conf.d/small
printf '%s\\n' virtio_pci virtio_blk ext4 crc32c_generic > etc/initramfs-tools/conf.d/.modules
"""

# It has no default route and no resolver, and no timer wakes it.
CUSTOMISE = f"""
cat /etc/initramfs-tools/conf.d/.modules > /etc/initramfs-tools/modules
update-initramfs -u
echo guest > /etc/hostname
echo '127.0.0.1 localhost guest' > /etc/hosts
: > /etc/resolv.conf
printf '%s\\n' [Match] MACAddress={MANAGEMENT_MAC} [Network] Address={ADDRESS}/24 \\
    > /etc/systemd/network/management.network
systemctl enable systemd-networkd
systemctl mask apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer e2scrub_all.timer \\
    e2scrub_reap.service fstrim.timer systemd-tmpfiles-clean.timer serial-getty@ttyS0.service \\
    getty@tty1.service
useradd --create-home --gid operator operator
echo 'operator ALL=(ALL) NOPASSWD: ALL' > /etc/sudoers.d/operator
echo 'Defaults env_keep += "SUDO_EDITOR"' >> /etc/sudoers.d/operator
echo 'MaxSessions 50' > /etc/ssh/sshd_config.d/tests.conf
"""


def packages_for(package):
    """Its dependencies too, since the guest can download nothing."""
    depends = must_run("dpkg-deb", "--field", package, "Depends", text=True)
    names = [each.split()[0] for each in depends.split(",")]
    abi = re.search(r"librte-eal(\d+)", depends)[1]
    return sorted({*PACKAGES, *names, *(f"librte-net-{name}{abi}" for name in DRIVERS)})


def ensure(package):
    """Builds it again only if this file or the packages have changed."""
    packages = packages_for(package)
    recipe = hashlib.sha256(Path(__file__).read_bytes() + str(packages).encode()).hexdigest()
    if (FOLDER / recipe).exists():
        return
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir()
    root = FOLDER / "root"
    suite = re.search(r"VERSION_CODENAME=(\w+)", Path("/etc/os-release").read_text())[1]
    (FOLDER / "prepare").write_text(f'cd "$1"\n{PREPARE}')
    (FOLDER / "customise").write_text(CUSTOMISE)
    must_run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", FOLDER / "key")
    subprocess.run(
        [
            *("mmdebstrap", "--variant=apt", f"--include={','.join(packages)}"),
            '--setup-hook=sh -e prepare "$1"',
            '--customize-hook=chroot "$1" sh -e < customise',
            '--customize-hook=install -D key.pub "$1/root/.ssh/authorized_keys"',
            *(suite, root),
        ],
        cwd=FOLDER,
        check=True,
    )
    for name in "vmlinuz", "initrd.img":
        shutil.copy(root / name, FOLDER / name)
    must_run("mkfs.ext4", "-q", "-d", root, FOLDER / "disk.img", "3G")
    shutil.rmtree(root)
    (FOLDER / recipe).touch()
