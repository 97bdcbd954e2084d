import contextlib
import fcntl
import itertools

import pytest

from brokers import linked_gateways, reference_broker
from edges import edge_pair
from jms import JmsPeer
from sanitizers import report_paths
from testbed import Gateway, World, wait_until_linked

pytest.register_assert_rewrite("native", "topologies")

# With one worker, nothing would cross between threads.
Gateway.default_workers = 2

topic_numbers = itertools.count()


def runs_alone(item):
    return item.get_closest_marker("alone") is not None


def shares_a_fixture(item):
    """Pytest's own fixtures do not count. `broker` asks for its shared one only as it runs."""
    definitions = item._fixtureinfo.name2fixturedefs
    return "broker" in definitions or any(
        own[-1].scope != "function" and own[-1].baseid for own in definitions.values()
    )


@pytest.hookimpl(tryfirst=True)  # Before xdist reads the groups.
def pytest_collection_modifyitems(items):
    """A file's tests that share servers go to one process, so that those start only once."""
    for item in items:
        if runs_alone(item):
            item.add_marker(pytest.mark.xdist_group("alone"))
        elif shares_a_fixture(item):
            item.add_marker(pytest.mark.xdist_group(item.path.stem))
    items.sort(key=runs_alone)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item):
    """Every test holds a lock on this file, and one that runs alone does not share it."""
    with open(__file__) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX if runs_alone(item) else fcntl.LOCK_SH)
        yield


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
