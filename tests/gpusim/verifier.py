"""The fixtures `host` and `hosts` of a scenario's tests. They are simulated hosts, or the run fails."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

from gpusim.scenario import Scenario
from gpusim.testing import InspectedHost

NO_HOSTS = (
    "gpusim: no simulated host is up, so nothing can be verified. The scenario needs a create.yml with "
    "`- import_playbook: gpufleet.nvidia.gpusim_create`, and `molecule converge` or `molecule test` to run it."
)


class Verifier:
    def __init__(self, ephemeral: Path) -> None:
        self._scenario = Scenario(ephemeral)
        self._names = self._scenario.fleet.names()
        if not (self._names and self._scenario.inventory.exists()):
            raise pytest.UsageError(NO_HOSTS)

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
            wanted = pattern.removeprefix("ansible://").partition("?")[0]
            found = {name for key, names in members.items() if fnmatchcase(key, wanted) for name in names}
            if not found:
                known = ", ".join(sorted(key for key, names in members.items() if names))
                message = f"gpusim: testinfra_hosts has '{pattern}', which is no simulated host; choose from {known}"
                pytest.fail(message, pytrace=False)
            chosen |= found
        return sorted(chosen)

    @pytest.fixture(scope="session")
    def hosts(self) -> dict[str, InspectedHost]:
        """All of the simulated hosts, by name."""
        folder, sources = self._scenario.fleet.folder, self._scenario.sources()
        found = {name: InspectedHost(folder, name, self._scenario.inventory.parent, sources) for name in self._names}
        for each in found.values():
            each.finish_booting()
        return found

    @pytest.fixture(scope="module")
    def _gpusim_name(self, request: pytest.FixtureRequest) -> str:
        return str(request.param)

    @pytest.fixture(scope="module")
    def host(self, hosts: dict[str, InspectedHost], _gpusim_name: str) -> InspectedHost:
        """Each simulated host in turn, or each that the module's `testinfra_hosts` names."""
        return hosts[_gpusim_name]
