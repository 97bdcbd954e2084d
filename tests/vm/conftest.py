import os
from pathlib import Path

import pytest

import image
from machine import Machine
from service import Service, build_package, prepare_west
from testbed import World


def pytest_addoption(parser):
    parser.addoption("--upgrade-from", type=Path, help="an earlier release's trunkline_*.deb")


@pytest.fixture(scope="session")
def package(tmp_path_factory):
    if os.geteuid() != 0:
        pytest.skip("network namespaces and the guest's image need root")
    built = build_package(tmp_path_factory.mktemp("packages"))
    image.ensure(built)
    return built


@pytest.fixture(scope="module")
def machine(request, package):
    """One boot for each file. It has an IOMMU unless the file says otherwise."""
    with World.open() as world:
        yield Machine(world, getattr(request.module, "HAS_IOMMU", True))


@pytest.fixture(scope="module")
def shared_service(machine, package):
    return Service(machine, package)


@pytest.fixture
def east(shared_service):
    yield shared_service
    print(shared_service.machine.journal())


@pytest.fixture
def west(east):
    """Starts the peer, with the settings given. It is stopped after the test."""
    started = []

    def start(**settings):
        started.append(prepare_west(east, **settings).start())
        return started[-1]

    yield start
    for gateway in started:
        gateway.kill()
        print(gateway.process.log()[-3000:])
