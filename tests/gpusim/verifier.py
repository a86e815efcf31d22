"""The hosts of a scenario's tests. However a test asks for one, it is a simulated host, or the run fails."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
import testinfra
import testinfra.host

from gpusim import guards
from gpusim.scenario import Scenario
from gpusim.testing import InspectedHost

NO_HOSTS = (
    "gpusim: no simulated host is up, so nothing can be verified. The scenario needs a create.yml with "
    "`- import_playbook: gpufleet.nvidia.gpusim_create`, and `molecule converge` or `molecule test` to run it."
)
# What testinfra's `ssh://user@name:port?options` has beside the name.
AROUND_A_NAME = re.compile(r"^(ansible|ssh|safe-ssh|paramiko)://([^@?]*@)?|(:\d+)?(\?.*)?$")


class Verifier:
    def __init__(self, ephemeral: Path) -> None:
        self._scenario = Scenario(ephemeral)
        self._names = self._scenario.fleet.names()
        if not (self._names and self._scenario.inventory.exists()):
            raise pytest.UsageError(NO_HOSTS)

    def pytest_configure(self, config: pytest.Config) -> None:
        """Tests that do without the fixtures would go by SSH to the real host of that name."""
        patch = pytest.MonkeyPatch()
        config.add_cleanup(patch.undo)
        patch.setenv("MOLECULE_INVENTORY_FILE", str(self._scenario.inventory))
        patch.setenv("ANSIBLE_SSH_EXECUTABLE", str(guards.bar(self._scenario.folder, "ssh")))
        for owner in (testinfra, testinfra.host, testinfra.host.Host):
            patch.setattr(owner, "get_host", self._get_host)
            patch.setattr(owner, "get_hosts", self._get_hosts)

    def _get_hosts(self, hosts: Iterable[str], **_connection: object) -> list[InspectedHost]:
        return [self._inspect(name) for name in self._matching(hosts)]

    def _get_host(self, hostspec: str, **_connection: object) -> InspectedHost:
        first, *others = self._get_hosts([hostspec])
        if others:
            pytest.fail(f"gpusim: '{hostspec}' is several hosts; name one, or use get_hosts", pytrace=False)
        return first

    def _inspect(self, name: str) -> InspectedHost:
        scenario = self._scenario
        host = InspectedHost(scenario.fleet.folder, name, scenario.inventory.parent, scenario.sources())
        host.finish_booting()
        return host

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if "_gpusim_name" in metafunc.fixturenames:
            given = getattr(metafunc.config.option, "hosts", None)
            patterns = given.split(",") if given else getattr(metafunc.module, "testinfra_hosts", ["all"])
            names = self._matching([patterns] if isinstance(patterns, str) else patterns)
            metafunc.parametrize("_gpusim_name", names, scope="module", indirect=True)

    def _matching(self, patterns: Iterable[str]) -> list[str]:
        """Where testinfra would skip the tests, or run them on this machine, this fails."""
        members = {name: [name] for name in self._names} | self._scenario.groups() | {"all": self._names}
        chosen: set[str] = set()
        for pattern in list(patterns) or [""]:
            wanted = AROUND_A_NAME.sub("", pattern)
            found = {name for key, names in members.items() if fnmatchcase(key, wanted) for name in names}
            if not found:
                known = ", ".join(sorted(key for key, names in members.items() if names))
                message = f"gpusim: the tests ask for '{pattern}', which is no simulated host; choose from {known}"
                pytest.fail(message, pytrace=False)
            chosen |= found
        return sorted(chosen)

    @pytest.fixture(scope="session")
    def hosts(self) -> dict[str, InspectedHost]:
        """All of the simulated hosts, by name."""
        return {name: self._inspect(name) for name in self._names}

    @pytest.fixture(scope="module")
    def _gpusim_name(self, request: pytest.FixtureRequest) -> str:
        return str(request.param)

    @pytest.fixture(scope="module")
    def host(self, hosts: dict[str, InspectedHost], _gpusim_name: str) -> InspectedHost:
        """Each simulated host in turn, or each that the module's `testinfra_hosts` names."""
        return hosts[_gpusim_name]
