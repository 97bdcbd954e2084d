"""Debian's ActiveMQ broker on loopback, as a reference and as a rival."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from .java import QUICK_START, java_command, java_stores
from .process import Process
from .world import World


class ActiveMQ:
    """It asks for no login, and unless it is `persistent` keeps nothing over a restart.

    With `tls`, it also has `ssl_port` (OpenWire) and `stomp_ssl_port`, which demand a certificate
    from the world's authority. With a `peer`, which must have `tls`, it dials a duplex network
    bridge to that, or to `peer_port`. Without `advisories`, the bridge carries every topic, whoever
    subscribes.
    """

    process: Process

    def __init__(
        self,
        world: World,
        name: str,
        tls: bool = False,
        peer: ActiveMQ | None = None,
        advisories: bool = True,
        jvm_options: Sequence[str] = QUICK_START,
        persistent: bool = False,
        priorities: bool = False,
        peer_port: int | None = None,
        scheme: str = "ssl",
    ):
        self.world, self.name, self.peer = world, name, peer
        self.openwire_port, self.stomp_port = world.free_port(), world.free_port()
        self.ssl_port = world.free_port() if tls else None
        self.stomp_ssl_port = world.free_port() if tls else None

        settings: dict[str, object] = {
            "broker.name": name,
            "broker.directory": world.dir / name,
            "broker.advisories": advisories,
            "broker.persistent": persistent,
            "broker.priorities": priorities,
        }
        listeners = [
            f"tcp://127.0.0.1:{self.openwire_port}",
            f"stomp://127.0.0.1:{self.stomp_port}",
        ]
        if tls:
            listeners += [
                f"{scheme}://127.0.0.1:{self.ssl_port}?needClientAuth=true",
                f"stomp+ssl://127.0.0.1:{self.stomp_ssl_port}?needClientAuth=true",
            ]
        if tls or peer:
            files = world.credentials(name, "activemq", "--gateway")
            stores = java_stores(world, files)
            for kind, path in ("key", stores.key_store), ("trust", stores.trust_store):
                settings[f"javax.net.ssl.{kind}Store"] = path
                settings[f"javax.net.ssl.{kind}StorePassword"] = stores.password
        if peer:
            assert peer.ssl_port, f"{peer.name} has no TLS listener"
            settings["broker.peer"] = f"{scheme}://127.0.0.1:{peer_port or peer.ssl_port}"
        defines = [f"-D{key}={value}" for key, value in settings.items()]
        source = Path(__file__).with_name("Broker.java")
        self.command = [*java_command(source, *jvm_options, *defines), *listeners]

    def launch(self) -> None:
        self.process = self.world.spawn(f"activemq-{self.name}", *self.command)

    def wait_until_ready(self) -> None:
        self.process.wait_for_log("ready for clients")
        if self.peer:
            self.process.wait_for_log("Network connection between .* has been established")

    def start(self) -> ActiveMQ:
        self.launch()
        self.wait_until_ready()
        return self

    def kill(self) -> None:
        self.process.kill()

    def restart(self) -> None:
        """It comes back on the same ports."""
        self.kill()
        self.start()
