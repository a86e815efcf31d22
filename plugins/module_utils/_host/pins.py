"""The pins of what lies above the driver. Each has a name, and a file of its own in apt or a block in dnf's locks."""

from __future__ import annotations

import re
from collections.abc import Mapping

from . import dpkg, rpm
from .machine import Machine
from .model.system import Distribution
from .recording import recorded

_APT_FILE = "/etc/apt/preferences.d/00-gpufleet-stack-{}.pref"
_BEGIN, _END = "# Managed by gpufleet.nvidia, format 1: {}.\n", "# End of gpufleet.nvidia's locks for {}.\n"
_LOCK = re.compile(r"^([\w.+-]+)-(\d+:[^\s-]+-[^\s-]+)\.\*$", re.M)


@recorded("pins", assume={})
def read_pins(machine: Machine) -> dict[str, dict[str, str]]:
    """By the pin's name, the versions by package. No program runs for it."""
    files = machine.glob(_APT_FILE.format("*"))
    pins = {path.rpartition("-")[2].removesuffix(".pref"): dpkg.parse_pin(machine.read(path) or "") for path in files}
    if rpm.can_lock(machine):
        blocks = _any_block().findall(machine.read(rpm.lock_file(machine)) or "")
        pins.update((name, dict(_LOCK.findall(locks))) for name, locks in blocks)
    return {name: pin for name, pin in pins.items() if pin}


def write_pin(machine: Machine, distribution: Distribution, name: str, pin: Mapping[str, str]) -> None:
    """An empty one is removed."""
    if distribution.family == "rpm":
        path = rpm.lock_file(machine)
        others = without_locks(machine.read_exactly(path) or "", name)
        locks = "".join(f"{package}-{version}.*\n" for package, version in sorted(pin.items()))
        ours = f"{_BEGIN.format(name)}{locks}{_END.format(name)}" if pin else ""
        machine.rewrite(path, others + "\n" * (others[-1:] not in ("", "\n")) + ours)
    elif pin:
        machine.write(_APT_FILE.format(name), dpkg.render_pin(pin, _BEGIN.format(name)))
    else:
        machine.remove(_APT_FILE.format(name))


def locked_by_others(machine: Machine) -> list[str]:
    """dnf's locks add up, so one of ours beside these would loosen them."""
    locks = (machine.read(rpm.lock_file(machine)) or "") if rpm.can_lock(machine) else ""
    return re.findall(r"^[^#!\s]\S*", _any_block().sub("", locks), re.M)


def without_locks(locks: str, name: str) -> str:
    return _block(name, name).sub("", locks)


def _any_block() -> re.Pattern[str]:
    return _block(r"(?P<name>\w+)", "(?P=name)")


def _block(first: str, last: str) -> re.Pattern[str]:
    begin, end = (re.escape(line).replace(re.escape("{}"), name) for line, name in ((_BEGIN, first), (_END, last)))
    return re.compile(rf"{begin}((?:[^#\n].*\n|\n)*?){end}")
