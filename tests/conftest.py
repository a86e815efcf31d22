import pytest
from support.fleet import FleetFixture, require_bootable


@pytest.fixture
def fleet(tmp_path_factory):
    hosts = FleetFixture(tmp_path_factory.mktemp("fleet"), precompiled=True)
    yield hosts
    hosts.down()


def pytest_runtest_setup(item):
    if item.get_closest_marker("booted"):
        require_bootable()
