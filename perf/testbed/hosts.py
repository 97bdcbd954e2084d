"""Hosts in network namespaces. Making them needs root."""

from __future__ import annotations

import contextlib
import ctypes
import os
from collections.abc import Iterator
from typing import IO, Any

from .process import must_run, run

CLONE_NEWNET = 0x40000000


def enter(namespace_file: IO[str]) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(namespace_file.fileno(), CLONE_NEWNET) != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


class Host:
    def __init__(self, name: str, cleanup: contextlib.ExitStack):
        self.name = name
        self.prefix = ["ip", "netns", "exec", name]
        must_run("ip", "netns", "add", name)
        cleanup.callback(run, "ip", "netns", "delete", name)
        self.run("ip link set lo up")

    def run(self, command: str, **options: Any) -> Any:
        return must_run(*self.prefix, *command.split(), **options)

    def nft(self, rules: str) -> None:
        """Replaces the host's firewall."""
        self.run("nft -f -", input=f"flush ruleset\n{rules}\n".encode())

    def drop_forwarded(self, *matches: str) -> None:
        rules = "".join(f"{match} drop;" for match in matches)
        self.nft(f"table ip t {{ chain c {{ type filter hook forward priority 0; {rules} }}; }}")

    def connect(
        self,
        interface: str,
        address: str | None,
        other: Host,
        other_interface: str,
        other_address: str | None,
    ) -> None:
        """Adds a veth pair. An end without an address is left to DPDK or a delay line."""
        self.run(
            f"ip link add {interface} type veth peer name {other_interface} netns {other.name}"
        )
        for host, name, own in (self, interface, address), (other, other_interface, other_address):
            if own:
                host.run(f"ip address add {own} dev {name}")
            host.run(f"ip link set {name} up")

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """Sockets that this thread opens meanwhile belong to the host."""
        with open("/proc/thread-self/ns/net") as home, open(f"/run/netns/{self.name}") as target:
            enter(target)
            try:
                yield
            finally:
                enter(home)
