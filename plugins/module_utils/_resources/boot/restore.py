"""Brings back the MIG layout and settings that a reboot or a reload has wiped."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..._host.model.consent import Consent
from ..._host.model.errors import GpufleetError, Refused
from ..._host.model.host import Host
from ..._host.session import Session
from ..._host.store import load_clocks
from ..._saved.state import Saved, saved_host, why_not_restorable
from ..mig.apply import take_mig
from ..mig.model import mig_entry
from ..mig.plan.steps import plan_mig
from ..settings.apply import converge_settings
from ..settings.model import settings_entry


def snapshot(session: Session, host: Host) -> Saved:
    return saved_host(host, load_clocks(session.machine, host.boot_id))


def restore(session: Session, saved: Saved, consent: Consent) -> None:
    """GPU by GPU, so that one which fails does not cost the others theirs. The caller holds the lock."""
    problems = []
    host = session.observe()
    for address, entry in saved.items():
        if problem := why_not_restorable(host, address, entry):
            problems.append(problem)
            continue
        # Settings come first: without persistence mode, every call to the driver takes seconds.
        problems += _restore_settings(session, host, address, entry.get("settings", {}))
        try:
            if entry.get("mig", {}).get("enabled"):
                layout = (mig_entry(address, entry["mig"]),)
                take_mig(session, host, plan_mig(host, layout, consent), layout, consent, stage_only=False)
                if session.reboot_required:
                    problems.append(f"The MIG mode of {host.gpu_at(address).label} waits for a reboot.")
        except GpufleetError as error:
            problems.append(str(error))
    if problems:
        raise GpufleetError(f"Not everything was restored. {' '.join(problems)}")


def _restore_settings(session: Session, host: Host, address: str, settings: Mapping[str, Any]) -> list[str]:
    """Returns the problems. A setting that the GPU refuses must not cost it the others."""
    try:
        converge_settings(session, host, [settings_entry(address, settings)])
    except GpufleetError as error:
        if not isinstance(error, Refused) or len(settings) < 2:
            return [str(error)]
        singly = ({name: value} for name, value in settings.items())
        return [problem for each in singly for problem in _restore_settings(session, session.observe(), address, each)]
    return []
