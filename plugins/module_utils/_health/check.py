"""Whether a host is fit for work."""

from __future__ import annotations

import contextlib
from dataclasses import replace

from .._host.model.advice import with_hosts_commands
from .._host.model.errors import GpufleetError
from .._host.model.host import Host
from .._host.session import Session
from .._resources.driver.planning import next_boot_problems
from .._resources.mig.owners import other_mig_owners
from .gpu.state import RECOVERY
from .gpu.table import GPU_CHECKS, check_gpus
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
from .system.probes import probe_cuda, read_health, read_kernel_log, read_resets
from .system.rdma import read_rdma

_OF_GPUS = tuple(check.name for check in GPU_CHECKS)
_OF_THE_LOG = ("xid", "sxid")


def check_health(session: Session, host: Host) -> tuple[Finding, ...]:
    """Every check, in a fixed order. Never raises for a sick host, and disturbs no job."""
    if not host.working_gpus:
        return check_count(host)
    # A child that hangs in the driver would inherit the way to the session's worker, and keep that from ending.
    session.gpus.close()
    boot_problems: tuple[str, ...] = ()
    with contextlib.suppress(GpufleetError):  # The package database may be busy or damaged.
        boot_problems = next_boot_problems(session, host) if host.answers else ()
    of_gpus, actions = _ask_the_driver(session, host)
    findings = [*check_count(host), check_driver(host, boot_problems), check_fabric(host), *of_gpus]
    findings += _read_the_log(session, host, actions)
    findings = [*with_one_advice_for_each_cause(findings), *check_rdma(read_rdma(session.machine, host), host)]
    return tuple(replace(finding, advice=with_hosts_commands(finding.advice, host)) for finding in findings)


def _ask_the_driver(session: Session, host: Host) -> tuple[list[Finding], dict[str, str]]:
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
    findings, readings = [cuda, *check_mig(host, is_ours=is_mig_ours)], read_health(session, host)
    if isinstance(readings, str):
        return [*findings, *(not_checked(check, readings, Advice("Check again.")) for check in _OF_GPUS)], {}
    actions = {
        address: read.values[RECOVERY.name] for address, read in readings.items() if RECOVERY.name in read.values
    }
    return [*findings, *check_gpus(host, readings)], actions


def _read_the_log(session: Session, host: Host, actions: dict[str, str]) -> tuple[Finding, ...]:
    log = read_kernel_log(session.machine, session.timeout)
    if log is None:
        advice = Advice("Check again with `become: true`.")
        unread = tuple(not_checked(check, "the kernel's log cannot be read", advice) for check in _OF_THE_LOG)
        return unread if host.fabric.required else (unread[0], *check_sxids(""))
    return (*check_xids(host, log, actions, read_resets(session.machine)), *check_sxids(log))
