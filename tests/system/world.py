"""Owns all that one test starts."""

import contextlib
import itertools
import socket

from harness import BUILD, Gateway, Process, must_run
from proxy import Proxy


class World:
    def __init__(self, directory, cleanup):
        self.dir, self.cleanup = directory, cleanup
        self.gateways, self.processes = [], []
        self.serials = itertools.count()

    def free_port(self):
        """The port stays bound, so that nothing else is given it. Listeners share it by reuse."""
        holder = self.cleanup.enter_context(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        return holder.getsockname()[1]

    def credentials(self, region, agent, *flags, authority="pki"):
        pki = self.dir / authority
        if not pki.exists():
            must_run(BUILD / "trunkline", "cert", "init", pki)
        must_run(
            BUILD / "trunkline",
            "cert",
            "issue",
            pki,
            "--region",
            region,
            "--agent",
            agent,
            "--force",
            *flags,
        )
        return {
            "tls_ca": pki / "ca.pem",
            "tls_cert": pki / f"{region}_{agent}.pem",
            "tls_key": pki / f"{region}_{agent}.key",
        }

    def spawn(self, name, *command, **options):
        process = Process(command, self.dir / f"{name}-{next(self.serials)}", **options)
        self.processes.append(process)
        self.cleanup.callback(process.kill)
        return process

    def prepare(self, region, host=None, environment=None, **settings):
        self.gateways.append(Gateway(self, region, settings, host, environment or {}))
        return self.gateways[-1]

    def gateway(self, region, **settings):
        return self.prepare(region, **settings).start()

    def proxy(self, target, **options):
        return self.cleanup.enter_context(Proxy(target.port, **options))

    def memif(self, role, options=""):
        """Settings for one end of the test's memif."""
        return {
            "dpdk_device": f"net_memif0,role={role},socket={self.dir}/memif{options}",
            "dpdk_address": "192.0.2.1/24" if role == "server" else "192.0.2.2/24",
        }

    @staticmethod
    def inside(host):
        return host.entered() if host else contextlib.nullcontext()

    def stop_gateways(self):
        """Every gateway that the test did not kill must still be running, and stop cleanly."""
        for gateway in reversed(self.gateways):
            if gateway.process and not gateway.was_killed:
                gateway.stop()
