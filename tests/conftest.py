import pytest
from support.fleet import FleetFixture, require_bootable
from support.shortcuts import caching_in


@pytest.fixture(scope="session", autouse=True)
def shortcuts(tmp_path_factory):
    """The molecule scenarios, the demo and the benchmarks go without."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in caching_in(tmp_path_factory.mktemp("cache")).items():
            patch.setenv(name, value)
        yield


@pytest.fixture
def fleet(tmp_path_factory):
    hosts = FleetFixture(tmp_path_factory.mktemp("fleet"))
    yield hosts
    hosts.down()


def pytest_runtest_setup(item):
    if item.get_closest_marker("booted"):
        require_bootable()
