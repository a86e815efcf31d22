"""Whether a host is fit for work."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from dataclasses import replace

from .._host.driver_state import fabric_service
from .._host.fabric_starts import count_starts
from .._host.model.advice import with_hosts_commands
from .._host.model.driver_support import needs_reset_between_starts
from .._host.model.errors import GpufleetError, Refused, Unresponsive
from .._host.model.host import Host
from .._host.session import Session
from .._resources.kernel.readiness import next_boot_problems
from .._resources.mig.owners import other_mig_owners
from .gpu.base import Readings
from .gpu.state import RECOVERY
from .gpu.table import GPU_CHECKS, check_gpus, figures_to_remember
from .model.finding import Advice, Finding
from .rules.causes import with_one_advice_for_each_cause
from .rules.host import (
    check_count,
    check_cuda,
    check_driver,
    check_fabric,
    check_mig,
    devices_to_probe,
    driver_advice,
    not_checked,
)
from .rules.rdma import check_rdma
from .rules.xids import check_sxids, check_xids
from .system.earlier import load_earlier, note_figures
from .system.kernel_log import gather_log, keep_log
from .system.probes import probe_cuda, read_resets, take_readings
from .system.rdma import read_rdma

_OF_GPUS = tuple(check.name for check in GPU_CHECKS)
_AS_ROOT = Advice("Check again with `become: true`.")
_CUT_OFF = "the kernel's log does not reach back to the driver's start"
_KEEP_THE_LOG = Advice(
    "Check again as root. Give the journal more room, or set gpu_monitor_enabled. A reboot starts a new log."
)


def check_health(session: Session, host: Host, *, remembers: bool = False) -> tuple[Finding, ...]:
    """Every check, in a fixed order. Never raises for a sick host, and disturbs no job.

    With `remembers`, which needs the host's lock, it notes what later checks are to compare with.
    """
    if not host.working_gpus:
        return check_count(host)
    remembers = remembers and not session.check_mode
    readings: Mapping[str, Readings] | str = {}
    # While the back end is open, a driver without persistence mode does not start each GPU anew.
    with contextlib.closing(session.gpus):
        try:
            readings = take_readings(session, host) if host.answers else {}
        except Unresponsive as error:
            host = replace(host, driver=replace(host.driver, status="unresponsive", error=str(error).rstrip(".")))
        except GpufleetError as error:
            readings = str(error).rstrip(".")
        of_gpus, actions = _ask_the_driver(session, host, readings, remembers)
    boot_problems: tuple[str, ...] = ()
    with contextlib.suppress(GpufleetError):  # The package database may be busy or damaged.
        boot_problems = next_boot_problems(session, host) if host.answers else ()
    fabric = check_fabric(host, _count_fabric_starts(session, host))
    findings = [*check_count(host), check_driver(host, boot_problems), fabric, *of_gpus]
    findings += _read_the_log(session, host, actions, remembers)
    findings = [*with_one_advice_for_each_cause(findings), *check_rdma(read_rdma(session.machine, host), host)]
    return tuple(replace(finding, advice=with_hosts_commands(finding.advice, host)) for finding in findings)


def _ask_the_driver(
    session: Session, host: Host, readings: Mapping[str, Readings] | str, remembers: bool
) -> tuple[list[Finding], dict[str, str]]:
    """The findings, and the recovery action of each GPU that tells one."""
    if not host.answers:
        # Asking CUDA would load the module, or hang as the driver did.
        checks = ("cuda", "mig", *_OF_GPUS)
        return [not_checked(check, "the driver does not answer", driver_advice(host)) for check in checks], {}
    if uuids := devices_to_probe(host):
        cuda = check_cuda(host, probe_cuda(session.machine, uuids, session.timeout))
    else:
        cuda = not_checked("cuda", "there is no device that CUDA could use", Advice("See the other findings."))
    is_mig_ours = not (any(gpu.mig.current for gpu in host.gpus) and other_mig_owners(session.machine))
    findings = [cuda, *check_mig(host, is_ours=is_mig_ours)]
    if isinstance(readings, str):
        return [*findings, *(not_checked(check, readings, Advice("Check again.")) for check in _OF_GPUS)], {}
    actions = {
        address: read.values[RECOVERY.name] for address, read in readings.items() if RECOVERY.name in read.values
    }
    try:
        earlier = load_earlier(session.machine, host)
    except Refused as error:
        earlier, remembers = {}, False
        session.warnings.append(f"The GPUs' links were not compared with their earlier state. {error}")
    if remembers:
        note_figures(session.machine, host, earlier, figures_to_remember(host, readings))
    return [*findings, *check_gpus(host, readings, earlier)], actions


def _count_fabric_starts(session: Session, host: Host) -> int:
    is_at_risk = host.fabric.required and host.fabric.manager_active and needs_reset_between_starts(host.pci)
    return count_starts(session.machine, fabric_service(session.machine)) if is_at_risk else 0


def _read_the_log(session: Session, host: Host, actions: dict[str, str], remembers: bool) -> list[Finding]:
    log = gather_log(session.machine, session.timeout)
    if log and remembers:
        keep_log(session.machine, log)
    text = str(log or "")
    found = [*check_xids(host, text, actions, read_resets(session.machine)), *check_sxids(text)]
    if log and log.is_whole:
        return found
    why = (_CUT_OFF, _KEEP_THE_LOG) if log else ("the kernel's log cannot be read", _AS_ROOT)
    # What was found stands, and what was not may lie in the part that is missing.
    gaps = ("xid", "sxid") if host.fabric.required else ("xid",)
    kept = [each for each in found if each.status != "pass" or each.check not in gaps]
    return sorted([*kept, *(not_checked(check, *why) for check in gaps)], key=lambda each: each.check != "xid")
