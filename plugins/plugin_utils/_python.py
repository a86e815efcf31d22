"""What to do when a host's Python is too old to run a module, as RHEL 8's own is. Private to this collection."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

OLDEST = (3, 9)
_VERSION = """-c 'import sys; print("%d.%d" % sys.version_info[:2])' 2>/dev/null"""
# ansible-core 2.16 and older take platform-python on RHEL 8, whatever else is there. Later ones do not know it.
_OTHERS = ("/usr/bin/python3.?", "/usr/bin/python3.??", "/usr/bin/python3", "/usr/libexec/platform-python")


@dataclass(frozen=True)
class Pythons:
    # Of the one that Ansible ran. None if it does not start.
    used: tuple[int, int] | None
    others: Mapping[str, tuple[int, int]]

    def are_to_blame(self, *, is_discovered: bool) -> bool:
        """A Python that is only missing or broken is left to Ansible's own words."""
        if self.used:
            return self.used < OLDEST
        return is_discovered and any(version < OLDEST for version in self.others.values())

    @property
    def usable(self) -> str | None:
        return max(
            (path for path, version in self.others.items() if version >= OLDEST),
            key=self.others.__getitem__,
            default=None,
        )

    def refusal(self) -> str:
        major, minor = self.used or min(self.others.values())
        cure = "Install a later one (on RHEL 8, `dnf install python3.11`), and name it in ansible_python_interpreter."
        if self.usable:
            cure = f"Set ansible_python_interpreter to {self.usable}."
        return f"The host's Python is {major}.{minor}, and this collection needs 3.9 or later. {cure}"


def has_not_run(result: Mapping[str, object]) -> bool:
    """Whether the module has died without an answer, or Ansible's own code has refused the Python."""
    code = result.get("rc")
    has_crashed = "module_stderr" in result and isinstance(code, int) and 0 < code < 128
    return has_crashed or (bool(result.get("failed")) and "requires a minimum of Python" in str(result.get("msg")))


def probe(interpreter: str) -> str:
    """For the host's shell. Ansible too takes the interpreter as a command, which may have arguments."""
    others = " ".join(f'"$GPUFLEET_ROOT"{pattern}' for pattern in _OTHERS)
    return f'echo "used $({interpreter} {_VERSION})"; for each in {others}; do echo "$each $("$each" {_VERSION})"; done'


def parse_probe(output: str) -> Pythons:
    found = {
        name: (int(major), int(minor)) for name, major, minor in re.findall(r"^(\S+) (\d+)\.(\d+)\s*$", output, re.M)
    }
    return Pythons(found.pop("used", None), found)
