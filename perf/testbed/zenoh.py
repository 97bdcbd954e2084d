"""Configs for the nodes of zenoh-load: on loopback, with mutual TLS between the middle two.

The keys are those of DEFAULT_CONFIG.json5 in Zenoh 1.7.2.
"""

import json
from pathlib import Path
from typing import Any

from .process import MIB
from .world import World

BATCH_BYTES_MAX = 65535
QUEUED_BATCHES_MAX = 16


def zenoh_configs(world: World, has_routers: bool, is_paced: bool) -> list[Path]:
    """From the source to the sink: two peers, or two routers with a client each."""

    def node(mode: str, listen: list[str], connect: list[str]) -> dict[str, Any]:
        return {
            "mode": mode,
            "listen": {"endpoints": listen},
            # All nodes start at once, so each dials until the next is there.
            "connect": {
                "endpoints": connect,
                "timeout_ms": -1,
                "exit_on_failure": False,
                "retry": {"period_init_ms": 20, "period_increase_factor": 1},
            },
            "scouting": {"delay": 0, "multicast": {"enabled": False}, "gossip": {"enabled": False}},
            "timestamping": {"enabled": False},
            "transport": {
                # On one host it would take large bodies around the TLS link.
                "shared_memory": {"enabled": False},
                # The low-latency transport has no priorities, and cannot fragment.
                "unicast": {"lowlatency": is_paced, "qos": {"enabled": not is_paced}},
                "link": {
                    "tx": {
                        "batch_size": BATCH_BYTES_MAX,
                        "queue": {"size": {"data": QUEUED_BATCHES_MAX}},
                    },
                    # The large buffer did not help two peers.
                    "rx": {"buffer_size": 16 * MIB if has_routers else BATCH_BYTES_MAX},
                },
            },
        }

    link = f"tls/127.0.0.1:{world.free_port()}"
    if has_routers:
        west, east = (f"unixsock-stream/{world.dir}/{name}.sock" for name in ("west", "east"))
        nodes = {
            "source": node("client", [], [west]),
            "west": node("router", [west], [link]),
            "east": node("router", [east, link], []),
            "sink": node("client", [], [east]),
        }
    else:
        nodes = {"west": node("peer", [], [link]), "east": node("peer", [link], [])}
    for region, side in ("west", "connect"), ("east", "listen"):
        files = world.credentials(region, "zenoh", "--gateway")
        nodes[region]["transport"]["link"]["tls"] = {
            "enable_mtls": True,
            "root_ca_certificate": files["tls_ca"],
            f"{side}_certificate": files["tls_cert"],
            f"{side}_private_key": files["tls_key"],
        }
    paths = [world.dir / f"{name}.json5" for name in nodes]
    for path, config in zip(paths, nodes.values()):
        path.write_text(json.dumps(config, default=str))
    return paths
