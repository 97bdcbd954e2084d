"""Test hosts in network namespaces. Making them needs root."""

import contextlib
import ctypes
import os

import pytest

from harness import must_run, run

CLONE_NEWNET = 0x40000000
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="network namespaces need root")


def enter(namespace_file):
    if ctypes.CDLL(None, use_errno=True).setns(namespace_file.fileno(), CLONE_NEWNET) != 0:
        raise OSError(ctypes.get_errno(), "setns")


class Host:
    def __init__(self, world, name):
        self.name = f"{world.dir.name}-{name}"
        self.prefix = ["ip", "netns", "exec", self.name]
        must_run("ip", "netns", "add", self.name)
        world.cleanup.callback(run, "ip", "netns", "delete", self.name)
        self.run("ip link set lo up")

    def run(self, command, **options):
        return must_run(*self.prefix, *command.split(), **options)

    def nft(self, rules):
        """Replaces the host's firewall."""
        self.run("nft -f -", input=f"flush ruleset\n{rules}\n".encode())

    def connect(self, interface, address, other, other_interface, other_address):
        """Adds a veth pair. An end without an address is left to DPDK."""
        must_run(
            "ip",
            "link",
            "add",
            interface,
            "netns",
            self.name,
            "type",
            "veth",
            "peer",
            "name",
            other_interface,
            "netns",
            other.name,
        )
        for host, name, own in (self, interface, address), (other, other_interface, other_address):
            if own:
                host.run(f"ip address add {own} dev {name}")
            host.run(f"ip link set {name} up")

    @contextlib.contextmanager
    def entered(self):
        """Sockets that this thread opens meanwhile belong to the host."""
        with open("/proc/thread-self/ns/net") as home, open(f"/run/netns/{self.name}") as target:
            enter(target)
            try:
                yield
            finally:
                enter(home)
