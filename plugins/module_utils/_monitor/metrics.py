"""A look at the host, for node_exporter's textfile collector. A timestamp on a sample would discard the file."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .._engine.lifecycle.hold_file import load_holds
from .._engine.model.hold import Holds
from .._resources.monitor.model import METRICS
from .check import Look
from .stored import Stored

# It exists while Slurm's last check has left the node in service for want of budget.
OVER_BUDGET = "/run/gpufleet-check.over-budget"
_LEVELS = {"pass": 0, "warning": 1, "failure": 2}
Samples = Sequence[tuple[Mapping[str, Any], float]]


def write_metrics(stored: Stored, folder: str, look: Look) -> None:
    stored.machine.write(f"{folder}/{METRICS}", "".join(_metrics(stored, look)))


def _metrics(stored: Stored, look: Look) -> Iterator[str]:
    worst: dict[str, int] = {}
    for finding in look.findings:
        worst[finding.check] = max(worst.get(finding.check, 0), _LEVELS[finding.status])
    troubles = sorted({(f.check, f.target, f.status, f.remedy) for f in look.findings if f.status != "pass"})
    holds = stored.read(load_holds, Holds())
    is_over_budget = bool(look.failed) and stored.machine.exists(OVER_BUDGET)
    yield _gauge("last_check_timestamp_seconds", "When the host last checked itself.", [({}, int(time.time()))])
    yield _gauge("healthy", "1 if no check fails, apart from those that are ignored.", [({}, not look.failed)])
    levels = [({"check": check}, level) for check, level in worst.items()]
    yield _gauge("check_status", "The worst finding of a check: 0 is a pass, 1 a warning and 2 a failure.", levels)
    findings = [(dict(zip(("check", "target", "status", "remedy"), each)), 1) for each in troubles]
    yield _gauge("finding", "A warning or a failure.", findings)
    yield _gauge("held", "1 if the host is out of service on purpose.", [({}, bool(holds))])
    yield _gauge("hold_info", "Why the host is held.", [({"reason": hold.reason, "by": hold.by}, 1) for hold in holds])
    yield _gauge(
        "over_budget", "1 if the host is sick, and too many others are out to drain it.", [({}, is_over_budget)]
    )
    if status := look.status:
        driver = {name: status["driver"][name] or "" for name in ("status", "loaded", "on_disk", "pinned")}
        yield _gauge("driver_info", "The driver's state and versions.", [(driver, 1)])
        yield _gauge("drift", "How many things differ from the host's record.", [({}, len(status["drift"]))])
        yield _gauge("reboot_owed", "1 if the host is waiting for a reboot.", [({}, bool(status["reboot_owed"]))])


def _gauge(name: str, meaning: str, samples: Samples) -> str:
    lines = [f"# HELP gpufleet_{name} {meaning}", f"# TYPE gpufleet_{name} gauge"]
    for labels, value in samples:
        pairs = ",".join(f'{key}="{_escaped(text)}"' for key, text in labels.items())
        lines.append(f"gpufleet_{name}{f'{{{pairs}}}' if pairs else ''} {int(value)}")
    return "".join(f"{line}\n" for line in lines)


def _escaped(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
