"""The plan for handing a host's GPUs to workloads."""

from __future__ import annotations

from ...._host.model.consent import Consent
from ...._host.model.host import Host
from ...._host.model.plan import Plan, combined
from ...._host.session import Session
from ..model.wanted import WantedHandover
from ..system.record import load_kept, needs_boot_refresh
from .containers import plan_containers, repositories_for
from .device_files import TITLES, plan_files

__all__ = ["needs_boot_refresh", "plan_handover"]


def plan_handover(
    session: Session, host: Host, wanted: WantedHandover | None, consent: Consent, devices_will_change: bool
) -> Plan:
    """What an earlier run set up is kept current, whether or not it is asked for again."""
    machine, wanted = session.machine, wanted or WantedHandover()
    kept = load_kept(machine)
    plans = []
    if wanted.containers:
        with repositories_for(machine, wanted.containers) as repositories:
            plans.append(plan_containers(host, wanted.containers, consent, repositories))
    plans += [plan_files(machine, host, resource, wanted, kept, foresee=devices_will_change) for resource in TITLES]
    if wanted.pytorch_environments:
        # Every import costs every host at every run, so what few runs need waits until then.
        from .pytorch import check_pytorch

        new_driver = devices_will_change or host.driver.awaits_reboot
        paths = wanted.pytorch_environments
        plans += [check_pytorch(session, host, path, driver_may_change=new_driver) for path in paths]
    return combined(plans)
