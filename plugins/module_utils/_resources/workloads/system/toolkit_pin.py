"""The pin of the container toolkit, which only images have."""

from __future__ import annotations

from ...._host import rpm
from ...._host.distribution import read_installed
from ...._host.machine import Machine
from ...._host.model.system import Distribution
from ..model.containers import TOOLKIT_PACKAGES

_APT_FILE = "/etc/apt/preferences.d/00-gpufleet-nvidia-toolkit.pref"
_HEADER = "# Managed by gpufleet.nvidia, format 1: the container toolkit."


def is_pinned(machine: Machine, distribution: Distribution) -> bool:
    return _HEADER in (machine.read(_file(machine, distribution)) or "")


def pin(machine: Machine, distribution: Distribution) -> None:
    """At the installed version."""
    path = _file(machine, distribution)
    packages = [each for each in read_installed(machine, distribution).packages if each.name in TOOLKIT_PACKAGES]
    if distribution.family == "rpm":
        present = (machine.read_exactly(path) or "").split("\n")
        lines = [line for line in present if line and not line.startswith((_HEADER, *TOOLKIT_PACKAGES))]
        lines += [_HEADER, *(f"{each.name}-{each.version}.*" for each in packages)]
    else:
        lines = [
            _HEADER,
            *(f"\nPackage: {each.name}\nPin: version {each.version}\nPin-Priority: 1002" for each in packages),
        ]
    machine.rewrite(path, "".join(f"{line}\n" for line in lines))


def _file(machine: Machine, distribution: Distribution) -> str:
    return rpm.lock_file(machine) if distribution.family == "rpm" else _APT_FILE
