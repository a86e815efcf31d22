"""Whether a host is waiting for a reboot. It runs no package manager, and writes nothing."""

from __future__ import annotations

from ..._host.distribution import read_distribution
from ..._host.kernels import next_release, running_release
from ..._host.machine import Machine
from ..._host.model.gpu import listed
from ..._host.model.host import Host
from ..._host.model.plan import RebootNeed
from ..._host.model.versions import numeric
from .plan import kernel_reboot

_FLAG = "/run/reboot-required"
# Those that `dnf needs-restarting -r` watches, apart from the kernel. dnf itself would take seconds, and write logs.
_CORE_RPMS = ("glibc", "linux-firmware", "systemd", "dbus", "dbus-broker", "dbus-daemon", "microcode_ctl")


def owed_reboots(machine: Machine, host: Host) -> tuple[RebootNeed, ...]:
    running, upcoming, owed = running_release(machine), next_release(machine), []
    if numeric(upcoming) > numeric(running):
        owed.append(kernel_reboot(upcoming, staged=True))
    if host.driver.awaits_reboot:
        owed.append(RebootNeed(f"driver {host.driver.on_disk}", f"driver {host.driver.on_disk}", staged=True))
    names = _updated_since_boot(machine, running)
    if names or machine.exists(_FLAG):
        # Any reboot settles these, so each boot's are another matter.
        owed.append(RebootNeed(f"updates {host.boot_id}", f"the update of {listed(names) or 'a package'}", staged=True))
    return tuple(owed)


def _updated_since_boot(machine: Machine, running: str) -> list[str]:
    names = (machine.read(f"{_FLAG}.pkgs") or "").split() if machine.exists(_FLAG) else []
    booted, times = machine.boot_time(), {}
    if read_distribution(machine).family == "rpm":
        query = ["rpm", "--query", "--nodigest", "--nosignature", "--queryformat", r"%{NAME} %{INSTALLTIME}\n"]
        rows = (line.split() for line in machine.run([*query, *_CORE_RPMS]).stdout.splitlines())
        times = {row[0]: float(row[1]) for row in rows if row[0] in _CORE_RPMS}
    # Debian replaces a kernel under the same name, and sets no flag.
    elif machine.exists(files := f"/var/lib/dpkg/info/linux-image-{running}.list"):
        times = {f"linux-image-{running}": machine.path(files).stat().st_mtime}
    return sorted({*names, *(name for name, time in times.items() if booted and time > booted)})
