"""Whether a host is fit for work."""

from __future__ import annotations

from .._host.model.host import Host
from .._host.session import Session
from .model.checks import GPU_CHECKS
from .model.finding import Finding
from .plan.gpus import check_gpus
from .plan.host import check_count, check_cuda, check_driver, check_fabric, check_mig, devices_to_probe, not_checked
from .plan.xids import check_xids
from .system.probes import probe_cuda, read_health, read_kernel_log


def check_health(session: Session, host: Host) -> tuple[Finding, ...]:
    """Every check, in a fixed order. Never raises for a sick host, and disturbs no job."""
    if not host.gpus:
        return check_count(host)
    # A child that hangs in the driver would inherit the way to the session's worker, and keep that from ending.
    session.gpus.close()
    log = read_kernel_log(session.machine, session.timeout)
    unread = not_checked("xid", "the kernel's log cannot be read", "Check again with `become: true`.")
    return (
        *check_count(host),
        check_driver(host),
        check_fabric(host),
        *_ask_the_driver(session, host),
        *((unread,) if log is None else check_xids(host, log)),
    )


def _ask_the_driver(session: Session, host: Host) -> tuple[Finding, ...]:
    if not host.answers:
        # Asking CUDA would load the module, or hang as the driver did.
        return tuple(not_checked(check, "the driver does not answer") for check in ("cuda", "mig", *GPU_CHECKS))
    if uuids := devices_to_probe(host):
        cuda = check_cuda(probe_cuda(uuids, session.timeout))
    else:
        cuda = not_checked("cuda", "there is no device that CUDA could use", "See the mig and gpu_count checks.")
    readings = read_health(session.machine, host, session.timeout)
    if isinstance(readings, str):
        return (cuda, *check_mig(host), *(not_checked(check, readings) for check in GPU_CHECKS))
    return (cuda, *check_mig(host), *check_gpus(host, readings))
