import contextlib
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness", "native")

from harness import wait_until_linked  # noqa: E402
from world import World  # noqa: E402


@pytest.fixture
def world():
    with contextlib.ExitStack() as cleanup:
        # Not pytest's own folder: its names are too long for the path of a socket.
        directory = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="trunkline-"))
        made = World(Path(directory), cleanup)
        try:
            yield made
            made.stop_gateways()
        finally:
            for process in made.processes:  # Shown if the test fails.
                print(f"--- {process.log_path.name}\n{process.log()[-3000:]}")


@pytest.fixture(params=["uring", "dpdk"])
def transport(request):
    return request.param


@pytest.fixture
def bridge(world):
    """Makes two linked gateways. West dials east, through a proxy that the test can break."""

    def make(transport="uring", east=(), west=(), **both):
        def settings(role, own):
            return {**(world.memif(role) if transport == "dpdk" else {}), **both, **dict(own)}

        acceptor = world.gateway("east", **settings("server", east))
        proxy = world.proxy(acceptor)
        dialler = world.gateway("west", regional_peers=proxy.address, **settings("client", west))
        wait_until_linked(dialler, acceptor, transport=transport)
        return dialler, acceptor, proxy

    return make
