"""Takes the steps that need no package manager, and proves each from a new process."""

from __future__ import annotations

import re
import resource

from ..._host import systemd
from ..._host.machine import Machine
from ..._host.model.errors import GpufleetError
from ..._host.model.gpu import listed
from ..._host.session import Session
from .model import LIMITS_FILE, UNIT, UNIT_FILE, RaiseLimit, RdmaState, ReloadSystemd, WriteFile, limits_text
from .system import is_below, memlock_in, memlock_of, show_services

# It starts with nothing, so that only pam_limits can have given it more.
_NEW_LOGIN = ("prlimit", "--memlock=0:", "runuser", "--user=nobody", "--", "cat", "/proc/self/limits")
_CANNOT_START = 127


def take(session: Session, state: RdmaState, action: object) -> None:
    machine = session.machine
    if isinstance(action, WriteFile):
        _put(machine, action.path, action.text)
        if (action.path, action.text) == (LIMITS_FILE, limits_text(state.ceiling)):
            _prove_logins(session, state)
    elif isinstance(action, ReloadSystemd):
        machine.run(["systemctl", "daemon-reload"]).check()
    elif isinstance(action, RaiseLimit):
        _raise_limit(machine, action.service, state.ceiling)


def load_peermem(session: Session) -> str | None:
    """Returns why it did not load."""
    done = session.machine.run(["modprobe", "nvidia-peermem"], timeout=session.timeout)
    return (done.stderr.strip().rstrip(".") or f"modprobe exited with {done.rc}") if done.rc else None


def prove_libraries(session: Session) -> None:
    """The program fails on a host that has no card, too."""
    machine = session.machine
    done = machine.run(["ibv_devices"])
    if done.rc == _CANNOT_START:
        raise GpufleetError(f"The RDMA tools are installed, and do not start: {done.stderr.strip()}")
    cards = (path.rpartition("/")[2] for path in machine.glob("/sys/class/infiniband/*"))
    if unseen := [card for card in cards if card not in done.stdout.split()]:
        session.warnings.append(
            f"The kernel has the RDMA cards {listed(unseen)}, and `ibv_devices` does not list them."
        )


def _put(machine: Machine, path: str, text: str | None) -> None:
    if text is not None:
        machine.write(path, text)
    if path == UNIT_FILE and bool(text) != systemd.is_enabled(machine, UNIT):
        systemd.control(machine, "enable" if text else "disable", UNIT)
    if text is None:
        machine.remove(path)


def _prove_logins(session: Session, state: RdmaState) -> None:
    """A file that does not work goes again, so that no later run takes it for done."""
    machine = session.machine
    if not (machine.which("prlimit") and machine.which("runuser")):
        session.warnings.append(
            "Without util-linux's prlimit and runuser, a new login's locked memory was not checked."
        )
        return
    done = machine.run(_NEW_LOGIN)
    soft, _hard = memlock_in(done.stdout)
    if done.rc or is_below(soft, _most_for(machine, "self", state.ceiling)):
        _put(machine, LIMITS_FILE, state.files.get(LIMITS_FILE))
        found = f"fails: {done.stderr.strip()}" if done.rc else f"may lock only {(soft or 0) // 1024} KiB"
        raise GpufleetError(
            f"With {LIMITS_FILE}, a new login {found}. That file is as it was. Look for pam_limits in /etc/pam.d, "
            "and for a later file in /etc/security/limits.d that sets memlock."
        )
    if machine.which("sshd") and re.search(r"^usepam no$", machine.run(["sshd", "-T"]).stdout, re.M):
        session.warnings.append("sshd has UsePAM no, so logins over SSH keep their limit on locked memory.")


def _raise_limit(machine: Machine, service: str, ceiling: int | None) -> None:
    """The jobs that it starts from now on inherit the limit. Those that run keep theirs."""
    if pid := int(show_services(machine, service).get(service, {}).get("MainPID", 0)):
        limit = _most_for(machine, pid, ceiling) or resource.RLIM_INFINITY
        try:
            resource.prlimit(pid, resource.RLIMIT_MEMLOCK, (limit, limit))
        except OSError as error:
            raise GpufleetError(
                f"The limit on locked memory of {service} cannot be lifted: {error.strerror}."
            ) from None


def _most_for(machine: Machine, process: int | str, ceiling: int | None) -> int | None:
    """On a host that has a ceiling, not even root can raise a process's hard limit."""
    return None if ceiling is None else min(ceiling, memlock_of(machine, process)[1] or ceiling)
