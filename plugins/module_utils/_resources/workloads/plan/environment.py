"""Plans the environment files: one for each device, and one for all."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ...._host.model.plan import Difference, HarmlessStep, Plan
from ..model.actions import WriteFiles
from ..model.devices import CDI_KIND, Device, count_seen, why_fewer_are_seen
from ..model.wanted import ENVIRONMENT

FOLDER = "/etc/gpufleet/env"
_ALL = f"{FOLDER}/all.env"
_HEADER = "# Managed by gpufleet.nvidia, format 1."
_VISIBLE = "CUDA_VISIBLE_DEVICES="
_OUR_LINES = (_HEADER, _VISIBLE, "# With MIG on", "CUDA_DEVICE_ORDER=", "NVIDIA_VISIBLE_DEVICES=", "GPUFLEET_")


def path_of(name: str) -> str:
    return f"{FOLDER}/{name}.env"


def plan_environment(devices: Mapping[str, Device], driver: str | None, present: Mapping[str, str]) -> Plan:
    """`present` has the text of each file in the folder."""
    every = list(devices.values())
    wanted = {path_of(name): _text([device], device.uuid, driver) for name, device in devices.items()}
    plan = _plan_files({**wanted, _ALL: _text(every, "all", driver)}, present)
    if plan.steps and (fewer := why_fewer_are_seen(every, driver)):
        plan += Plan(warnings=(f"{_ALL}: {fewer} Give each process the file of one device.",))
    return plan


def plan_no_environment(present: Mapping[str, str]) -> Plan:
    return _plan_files({}, present)


def only_ours(present: Mapping[str, str]) -> dict[str, str]:
    """They give the same plan, without what somebody else has written there."""
    return {
        path: "".join(line if line.startswith(_OUR_LINES) else "#\n" for line in text.splitlines(keepends=True))
        for path, text in present.items()
        if text.startswith(_HEADER)
    }


def _plan_files(wanted: Mapping[str, str], present: Mapping[str, str]) -> Plan:
    written = {path: text for path, text in wanted.items() if present.get(path) != text}
    removed = dict.fromkeys(path for path, text in present.items() if path not in wanted and text.startswith(_HEADER))
    contents: dict[str, str | None] = {**written, **removed}
    if not contents:
        return Plan()
    counts = [f"{verb} {len(paths)}" for verb, paths in (("write", written), ("remove", removed)) if paths]
    step = HarmlessStep(
        ENVIRONMENT, FOLDER, f"{' and '.join(counts)} of the environment files", action=WriteFiles(contents)
    )
    differences = (Difference(path, _visible(present.get(path)), _visible(text)) for path, text in contents.items())
    return Plan((step,), differences=tuple(differences))


def _text(devices: Sequence[Device], cdi_name: str, driver: str | None) -> str:
    """No value needs quotes, so shells, systemd and `--env-file` all read it alike."""
    uuids = ",".join(device.uuid for device in devices)
    fewer = why_fewer_are_seen(devices, driver)
    lines = [
        f"{_HEADER} Rewritten at boot and when the devices change.",
        *([f"# {fewer}"] if fewer else []),
        f"{_VISIBLE}{uuids}",
        "CUDA_DEVICE_ORDER=PCI_BUS_ID",
        f"NVIDIA_VISIBLE_DEVICES={uuids or 'void'}",
        f"GPUFLEET_CDI_DEVICE={CDI_KIND}={cdi_name}",
        f"GPUFLEET_DEVICE_COUNT={count_seen(devices, driver)}",
        *(f"GPUFLEET_MEMORY_MIB={each.memory_mib}" for each in devices if each.memory_mib and cdi_name != "all"),
    ]
    return "".join(f"{line}\n" for line in lines)


def _visible(text: str | None) -> str:
    return "absent" if text is None else text.partition(_VISIBLE)[2].partition("\n")[0] or "no device"
