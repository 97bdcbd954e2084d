import pytest

from testbed import World, wait_until_linked

pytest.register_assert_rewrite("native", "topologies")


@pytest.fixture
def world():
    with World.open() as made:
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
