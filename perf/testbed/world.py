"""Owns all that one test or run starts."""

from __future__ import annotations

import contextlib
import itertools
import socket
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .gateway import Gateway
from .hosts import Host
from .process import BUILD, Process, must_run
from .proxy import Proxy


class World:
    def __init__(self, directory: Path, cleanup: contextlib.ExitStack):
        self.dir, self.cleanup = directory, cleanup
        self.gateways: list[Gateway] = []
        self.processes: list[Process] = []
        self.serials = itertools.count()

    @staticmethod
    @contextlib.contextmanager
    def open() -> Iterator[World]:
        with contextlib.ExitStack() as cleanup:
            directory = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="trunkline-"))
            yield World(Path(directory), cleanup)

    def free_port(self) -> int:
        """The port stays bound, so that nothing else is given it. Listeners share it by reuse."""
        holder = self.cleanup.enter_context(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        return int(holder.getsockname()[1])

    def credentials(
        self, region: str, agent: str, *flags: str, authority: str = "pki"
    ) -> dict[str, Path]:
        pki = self.dir / authority
        if not pki.exists():
            must_run(BUILD / "trunkline", "cert", "init", pki)
        names = ["--region", region, "--agent", agent]
        must_run(BUILD / "trunkline", "cert", "issue", pki, *names, "--force", *flags)
        return {
            "tls_ca": pki / "ca.pem",
            "tls_cert": pki / f"{region}_{agent}.pem",
            "tls_key": pki / f"{region}_{agent}.key",
        }

    def spawn(self, name: str, *command: object, **options: Any) -> Process:
        process = Process(command, self.dir / f"{name}-{next(self.serials)}", **options)
        self.processes.append(process)
        self.cleanup.callback(process.kill)
        return process

    def prepare(
        self,
        region: str,
        host: Host | None = None,
        environment: dict[str, str] | None = None,
        **settings: Any,
    ) -> Gateway:
        self.gateways.append(Gateway(self, region, settings, host, environment or {}))
        return self.gateways[-1]

    def gateway(self, region: str, **settings: Any) -> Gateway:
        return self.prepare(region, **settings).start()

    def proxy(self, target: Gateway, rtt_ms: float = 0) -> Proxy:
        return self.cleanup.enter_context(Proxy(target.port, rtt_ms))

    def wire(self, dialler: Gateway, acceptor: Gateway, rtt_ms: float = 0) -> Proxy:
        """Has a gateway that is yet to start dial another, through a proxy."""
        proxy = self.proxy(acceptor, rtt_ms)
        peers = [dialler.settings.get("regional_peers"), proxy.address]
        dialler.settings["regional_peers"] = ",".join(filter(None, peers))
        return proxy

    def host(self, name: str) -> Host:
        return Host(f"{self.dir.name}-{name}", self.cleanup)

    def memif(self, role: str, options: str = "") -> dict[str, str]:
        """Settings for one end of the world's memif."""
        return {
            "dpdk_device": f"net_memif0,role={role},socket={self.dir}/memif{options}",
            "dpdk_address": "192.0.2.1/24" if role == "server" else "192.0.2.2/24",
        }

    @staticmethod
    def inside(host: Host | None) -> contextlib.AbstractContextManager[None]:
        return host.entered() if host else contextlib.nullcontext()

    def stop_gateways(self) -> None:
        """Every gateway that was not killed must still be running, and stop cleanly.

        Tests leave connections open, so a drain that waits for one is cut short.
        """
        for gateway in reversed(self.gateways):
            if gateway.should_be_running:
                gateway.stop(hurry_after_s=0.1)
