"""Two gateways for a benchmark, with their workers on different cores."""

import os
from typing import Any

from .gateway import Gateway
from .world import World


def pinned_pair(
    world: World, transport: str, west: dict[str, Any], east: dict[str, Any]
) -> tuple[Gateway, Gateway]:
    """Returns west, which dials, and east."""
    cores = sorted(os.sched_getaffinity(0))

    def own(role: str, core: int) -> dict[str, Any]:
        return {**(world.memif(role) if transport == "dpdk" else {}), "worker_cores": core}

    acceptor = world.gateway("east", **own("server", cores[-1]), **east)
    dialler = world.gateway(
        "west", regional_peers=acceptor.address, **own("client", cores[0]), **west
    )
    return dialler, acceptor
