"""A NATS server on loopback, which joins its peer with mutual TLS."""

import json
import os
import urllib.request
from typing import Any

from .world import World


class NatsServer:
    def __init__(self, world: World, region: str, peer: "NatsServer | None" = None, **go: str):
        """`go` is added to the environment, for Go's runtime."""
        self.world = world
        self.port, self.route_port, self.http_port = (world.free_port() for _ in range(3))
        files = world.credentials(region, "nats", "--gateway")
        routes = [f"nats://127.0.0.1:{peer.route_port}"] if peer else []
        tls = {
            "ca_file": files["tls_ca"],
            "cert_file": files["tls_cert"],
            "key_file": files["tls_key"],
        }
        cluster = {
            "name": "bench",
            "listen": f"127.0.0.1:{self.route_port}",
            "routes": routes,
            "tls": tls,
        }
        config = {
            "listen": f"127.0.0.1:{self.port}",
            "http": f"127.0.0.1:{self.http_port}",
            "cluster": cluster,
        }
        path = world.dir / f"{region}.conf"
        path.write_text(json.dumps(config, default=str, indent=1))
        self.process = world.spawn("nats", "nats-server", "-c", path, env={**os.environ, **go})
        self.process.wait_for_log("Server is ready")

    def get(self, path: str) -> Any:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://127.0.0.1:{self.http_port}/{path}") as response:
            return json.load(response)
