"""Tunnels, and iperf3 to send through them."""

import json
from typing import Any

from .gateway import Gateway
from .hosts import Host
from .process import Process, wait_for
from .world import World


def add_tunnel(near: Gateway, far: Gateway, target_port: int, name: str = "t") -> int:
    """Returns the port that it listens on."""
    port = near.world.free_port()
    ends = ["--listen", port, "--via", far.node, "--to", f"127.0.0.1:{target_port}"]
    result = near.cli("tunnel", "add", name, *ends)
    assert result.returncode == 0, result.stderr
    return port


class Iperf:
    """A server for one test, and its client."""

    client: Process

    def __init__(self, world: World, host: Host | None = None):
        self.world, self.port = world, world.free_port()
        server = self._spawn(host, "-s", "-1", "--forceflush", "-B", "127.0.0.1", "-p", self.port)
        wait_for(lambda: b"listening" in server.out_path.read_bytes(), "iperf3 to listen")

    def _spawn(self, host: Host | None, *arguments: object) -> Process:
        return self.world.spawn("iperf3", *(host.prefix if host else []), "iperf3", *arguments)

    def start(self, port: int, *flags: object, host: Host | None = None) -> None:
        self.client = self._spawn(host, "-c", "127.0.0.1", "-p", port, "--json", *flags)

    def received(self) -> Any:
        """The server's totals, once the test has ended well."""
        report = json.loads(self.client.output())
        assert "error" not in report, report["error"]
        return report["end"]["sum_received"]
