import pytest
from support.fleet import FleetFixture, require_bootable
from support.modules import payloads_kept_in


@pytest.fixture(scope="session", autouse=True)
def shared_payloads(tmp_path_factory):
    """The molecule scenarios, the benchmarks and `support.commands` run Ansible without this."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in payloads_kept_in(tmp_path_factory.mktemp("payloads")).items():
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
