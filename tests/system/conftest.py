import contextlib
import itertools

import pytest

from brokers import linked_gateways, reference_broker
from edges import edge_pair
from jms import JmsPeer
from sanitizers import report_paths
from testbed import World, wait_until_linked

pytest.register_assert_rewrite("native", "topologies")

topic_numbers = itertools.count()


def print_logs(processes):
    """They are shown if the test fails."""
    for process in processes:
        print(f"--- {process.log_path.name}\n{process.log()[-3000:]}")


@pytest.fixture(autouse=True)
def no_sanitizer_reports():
    earlier = report_paths()
    yield
    if reports := [path.read_text(errors="replace") for path in report_paths() - earlier]:
        pytest.fail("\n".join(reports), pytrace=False)


@pytest.fixture
def world():
    with World.open() as made:
        try:
            yield made
            made.stop_gateways()
        finally:
            print_logs(made.processes)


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


@pytest.fixture(scope="session")
def shared_jms():
    with World.open() as made:
        yield JmsPeer(made)


@pytest.fixture
def jms(shared_jms):
    """The ActiveMQ Java client. Its connections are closed after the test."""
    yield shared_jms
    print_logs([shared_jms.process])
    shared_jms.close_clients()


@pytest.fixture(scope="session")
def shared_activemq():
    with World.open() as made:
        yield reference_broker(made)


@pytest.fixture(scope="module")
def shared_trunkline():
    with World.open() as made:
        yield linked_gateways(made)
        made.stop_gateways()


@pytest.fixture(params=["activemq", "trunkline"])
def broker(request):
    shared = request.getfixturevalue(f"shared_{request.param}")
    yield shared
    print_logs(shared.world.processes)


@pytest.fixture
def topic():
    """A name that no other test uses, since they share brokers."""
    return f"scenario.{next(topic_numbers)}"


@pytest.fixture
def cleanup():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture(scope="module")
def shared_pair():
    with World.open() as made:
        yield edge_pair(made)
        made.stop_gateways()


@pytest.fixture
def pair(shared_pair):
    """West and east with every listener open, shared by a module's tests. East is the global."""
    yield shared_pair
    print_logs(gateway.process for gateway in shared_pair)
