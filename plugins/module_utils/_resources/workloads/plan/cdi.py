"""Plans the CDI specification, and judges other copies of it."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection, Mapping, Sequence

from ...._host.model.gpu import listed
from ...._host.model.host import Host
from ...._host.model.plan import Difference, HarmlessStep, Plan
from ..model.actions import GenerateCdi, WriteFiles
from ..model.containers import CDI_SPEC, UVM_FILE, CdiSpec
from ..model.devices import Device
from ..model.wanted import CDI

# The names that nvidia-ctk gives. Any other is the administrator's own.
_GENERATED = re.compile(r"(?:gpu|mig)?(\d+(?::\d+)?)|((?:GPU|MIG)-.*)")


def plan_cdi(
    host: Host, devices: Collection[Device], minors: Mapping[str, int], specs: Sequence[CdiSpec], *, remove_stale: bool
) -> Plan:
    # nvidia-ctk fails on a GPU that the driver counts and cannot reach.
    counted = {device.address for device in host.pci if device.bound_to == "nvidia"}
    if silent := [gpu.label for gpu in host.working_gpus if gpu.error and gpu.pci_address in counted]:
        return Plan(warnings=(f"{CDI_SPEC} cannot be generated while {listed(silent)} does not answer.",))
    ours = next((spec for spec in specs if spec.path == CDI_SPEC), None)
    plan = Plan()
    if not devices and ours:
        plan = _removal(CDI_SPEC, "there is no usable device")
    elif devices and (why := why_not_current(ours, host, devices, minors)):
        step = HarmlessStep(CDI, CDI_SPEC, f"generate the CDI specification, since {why}", action=GenerateCdi())
        plan = Plan((step,), differences=(Difference(CDI_SPEC, why, f"{len(devices)} live devices"),))
    for path, why in stale_copies(specs, host, devices).items():
        warning = f"{path} is a stale CDI specification: {why}. Remove it, or set gpu_containers_remove_stale_cdi."
        plan += _removal(path, why) if remove_stale else Plan(warnings=(warning,))
    return plan


def why_not_current(
    spec: CdiSpec | None, host: Host, devices: Collection[Device], minors: Mapping[str, int]
) -> str | None:
    if spec is None:
        return "there is none"
    for device in devices:
        if device.index_name not in spec.names or not spec.files.issuperset(device.files(minors)):
            return _why_stale(spec, host, devices) or f"it lacks device {device.index_name}"
    return _why_stale(spec, host, devices) or (None if UVM_FILE in spec.files else f"it lacks {UVM_FILE}")


def stale_copies(specs: Sequence[CdiSpec], host: Host, devices: Collection[Device]) -> dict[str, str]:
    """Why each is stale, by path."""
    ours = {"all", *(name for device in devices for name in (device.index_name, device.uuid))}
    found = {}
    for spec in (spec for spec in specs if spec.path != CDI_SPEC):
        if why := _why_stale(spec, host, devices):
            found[spec.path] = why
        elif posixpath.dirname(spec.path) == posixpath.dirname(CDI_SPEC) and spec.names & ours:
            # Runtimes drop a name that two files of one folder define.
            found[spec.path] = f"it defines the same devices as {CDI_SPEC}"
    return found


def _why_stale(spec: CdiSpec, host: Host, devices: Collection[Device]) -> str | None:
    # Older toolkits also list a GPU that has MIG on.
    live = {str(name) for gpu in host.gpus for name in (gpu.index, gpu.uuid)}
    live.update(name for device in devices for name in (device.index_name, device.uuid))
    generated = filter(None, map(_GENERATED.fullmatch, sorted(spec.names)))
    if gone := next((name[0] for name in generated if (name[1] or name[2]) not in live), None):
        return f"it names device {gone}, which does not exist"
    return f"it names {spec.missing[0]}, which does not exist" if spec.missing else None


def _removal(path: str, why: str) -> Plan:
    step = HarmlessStep(CDI, path, f"remove the CDI specification, since {why}", action=WriteFiles({path: None}))
    return Plan((step,), differences=(Difference(path, "stale", "absent"),))
