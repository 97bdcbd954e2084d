"""One trunklined, as an operator sees it."""

from __future__ import annotations

import json
import os
import re
import signal
import subprocess
import urllib.error
import urllib.request
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .hosts import Host
from .process import BUILD, PATIENCE_S, Process, run, wait_for

if TYPE_CHECKING:
    from .world import World


class Gateway:
    process: Process
    file: Path | None = None  # The settings beat it.
    default_workers = 1  # TRUNKLINE_WORKERS beats it, and the settings beat both.

    def __init__(
        self,
        world: World,
        region: str,
        settings: dict[str, Any],
        host: Host | None,
        environment: dict[str, str],
    ):
        self.world, self.region, self.host, self.environment = world, region, host, environment
        agent = settings.get("agentname", "gw")
        self.node = f"{region}_{agent}"
        self.socket = world.dir / self.node / "gateway.sock"
        self.settings: dict[str, Any] = {
            "state_dir": self.socket.parent,
            "workers": int(os.environ.get("TRUNKLINE_WORKERS", self.default_workers)),
            "broker_port": world.free_port(),
            "admin_port": world.free_port(),
            # On one machine every gateway could dial every other, around the proxies.
            "net_infer_connections": host is not None,
            **world.credentials(region, agent, "--gateway"),
            **settings,
        }
        self.port: int = self.settings["broker_port"]
        self.address = f"{self.settings.get('broker_bind_address', '127.0.0.1')}:{self.port}"
        self.wrapper: list[str] = []  # A command that runs it.
        self.should_be_running = False
        self.flags: list[object] = []

    def launch(self) -> None:
        defines = [f"-D{key}={value}" for key, value in self.settings.items() if value is not None]
        if self.file:
            defines.append(f"--config={self.file}")
        prefix = (self.host.prefix if self.host else []) + self.wrapper
        environment = {**os.environ, **self.environment}
        self.process = self.world.spawn(
            self.node, *prefix, BUILD / "trunklined", *self.flags, *defines, env=environment
        )
        self.should_be_running = True

    def start(self) -> Gateway:
        self.launch()
        self.process.wait_for_log("ready for clients")
        return self

    def kill(self) -> None:
        self.should_be_running = False
        self.process.kill()

    def drain(self) -> None:
        """Begins a stop, and does not wait for its end."""
        self.process.signal(signal.SIGTERM)
        self.process.wait_for_log("draining")

    def stop(self, hurry_after_s: float = PATIENCE_S) -> None:
        self.process.signal(signal.SIGCONT)
        self.process.signal(signal.SIGTERM)
        try:
            self.process.child.wait(hurry_after_s)
        except subprocess.TimeoutExpired:
            self.process.signal(signal.SIGINT)
        assert self.process.wait() == 0, self.process.log()

    def get(self, path: str) -> str:
        url = f"http://127.0.0.1:{self.settings['admin_port']}{path}"
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with self.world.inside(self.host), opener.open(url, timeout=PATIENCE_S) as response:
            return str(response.read(), "utf-8")

    def health(self, path: str = "/healthz") -> tuple[int, str]:
        try:
            return 200, self.get(path)
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    def status(self) -> Any:
        return json.loads(self.get("/api/status"))

    def network_state(self) -> Any:
        return json.loads(self.get("/api/networkstate"))

    def metric(self, name: str, **labels: object) -> float:
        """The sum of the series that have these labels."""
        wanted = [f'{key}="{value}"' for key, value in labels.items()]
        return sum(
            float(line.rsplit(" ", 1)[1])
            for line in self.get("/metrics").splitlines()
            if re.match(rf"trunkline_{name}[ {{]", line) and all(label in line for label in wanted)
        )

    def wait_for_metric(self, name: str, above: float = 0, **labels: object) -> None:
        wait_for(lambda: self.metric(name, **labels) > above, f"{name} {labels} on {self.node}")

    def link(self, peer: Gateway) -> dict[str, Any]:
        return next((link for link in self.status()["links"] if link["peer"] == peer.node), {})

    def wait_for_link(self, peer: Gateway, **fields: object) -> dict[str, Any]:
        fields = {"state": "up", **fields}
        return wait_for(
            lambda: link if fields.items() <= (link := self.link(peer)).items() else None,
            f"{fields} from {self.node} to {peer.node}",
        )

    def route(self, destination: Gateway) -> dict[str, Any]:
        routes = self.network_state()["routes"]
        return next((route for route in routes if route["to"] == destination.node), {})

    def wait_for_path(self, *path: Gateway) -> None:
        names = [hop.node for hop in path]
        wait_for(lambda: self.route(path[-1]).get("path") == names, f"{names} from {self.node}")

    def cli(self, *arguments: object, **options: Any) -> subprocess.CompletedProcess[Any]:
        return run(BUILD / "trunkline", "--socket", self.socket, *arguments, **options)

    def publish(self, data: bytes, *arguments: object) -> None:
        result = self.cli("pub", *arguments, input=data)
        assert result.returncode == 0, result.stderr

    def spawn(self, name: str, program: str, *arguments: object) -> Process:
        """Starts one of the project's programs, on this gateway's machine."""
        return self.world.spawn(name, BUILD / program, *arguments)

    def subscribe(self, *arguments: object) -> Process:
        subscriber = self.spawn("sub", "trunkline", "--socket", self.socket, "sub", *arguments)
        subscriber.wait_for_log("subscribed to")
        return subscriber

    def serve(self, *arguments: object) -> Process:
        agent = self.spawn("serve", "trunkline", "--socket", self.socket, "serve", *arguments)
        agent.wait_for_log("serving as")
        return agent

    def descriptors(self) -> int:
        return len(os.listdir(f"/proc/{self.process.child.pid}/fd"))


def wait_until_linked(a: Gateway, b: Gateway, **fields: object) -> None:
    a.wait_for_link(b, **fields)
    b.wait_for_link(a, **fields)
