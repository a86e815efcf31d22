"""Reads device selections against `ansible_facts.nvidia`. Private to this collection."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..module_utils._host.model.errors import Refused
from ..module_utils._host.model.gpu import listed
from ..module_utils._host.model.values import items, shown
from ..module_utils._resources.mig.model import ProfileName, parse_profile
from ..module_utils._resources.workloads.model.devices import CDI_KIND, Device

Facts = Mapping[str, Any]

# Slurm gives a job without GPUs "NoDevFiles".
_NOTHING = ("none", "void", "-1", "nodevfiles")
_INDEX = re.compile(r"(?:gpu|mig)?([0-9]{1,9})(?::([0-9]{1,9}))?")
_OLD_MIG_UUID = re.compile(r"mig-(gpu-[0-9a-f-]+)/([0-9]{1,9})/([0-9]{1,9})")
_UUID = re.compile(r"(?:gpu|mig)-[0-9a-f][0-9a-f-]*")
_PROFILE = re.compile(r"([0-9]c\.)?[0-9]g\b")
_FORMS = f"Use all, none, an index, GPU:MIG indices such as '1:0', a UUID or its prefix, a profile, or {CDI_KIND}=NAME."
_MAX_ENTRIES = 1024
# Capabilities are numbered in advance: two for the driver, then 15 GPU instances a GPU, each with 8 compute instances.
_FIRST_MINOR, _GPU_INSTANCES, _MINORS_PER_INSTANCE = 3, 15, 9


def checked(facts: object) -> Facts:
    if not (isinstance(facts, Mapping) and all(key in facts for key in ("devices", "gpus", "driver"))):
        raise Refused("The filter's input must be ansible_facts.nvidia. Run gpufleet.nvidia.gpu_facts first.")
    return facts


def entries_of(value: object) -> list[str]:
    if isinstance(value, str):
        # As Docker's --gpus takes it.
        value = value.strip().strip("\"'").removeprefix("device=")
    return [] if value is None else [str(entry).strip() for entry in items(value, "The selection", _MAX_ENTRIES)]


def select(facts: Facts, value: object) -> list[Facts]:
    entries = entries_of(value)
    if len(entries) == 1 and entries[0].lower() in _NOTHING:
        return []
    chosen: list[Facts] = []
    for entry in entries:
        try:
            found = _resolve(facts, entry.lower().removeprefix(f"{CDI_KIND}="))
        except Refused as why:
            raise Refused(f"Cannot resolve {shown(entry)}: {why}") from None
        chosen += [device for device in found if device not in chosen]
    return chosen


def to_devices(facts: Facts, entries: Sequence[Facts]) -> list[Device]:
    gpus = {gpu["index"]: gpu for gpu in facts["gpus"]}
    devices = []
    for entry in entries:
        gpu = gpus[entry["gpu"]]
        if entry["uuid"] is None or gpu["minor"] is None:
            raise Refused(f"The facts on GPU {entry['gpu']} are incomplete. Gather them with `become: true`.")
        ids = (entry["mig_index"], entry["gpu_instance_id"] or 0, entry["compute_instance_id"] or 0)
        devices.append(Device(entry["uuid"], entry["gpu"], gpu["minor"], gpu["name"] or "", entry["profile"], *ids))
    return devices


def predetermined_minors(devices: Sequence[Device]) -> dict[str, int]:
    """What the host's /proc/driver/nvidia-caps/mig-minors says of these devices."""
    minors: dict[str, int] = {}
    for device in devices:
        first = _FIRST_MINOR + (device.minor * _GPU_INSTANCES + device.gpu_instance_id) * _MINORS_PER_INSTANCE
        minors.update(zip(device.capabilities, (first, first + 1 + device.compute_instance_id)))
    return minors


def _resolve(facts: Facts, name: str) -> list[Facts]:
    if name == "all":
        return list(facts["devices"])
    if name in _NOTHING:
        raise Refused("it means no device, so it cannot be combined with others.")
    if found := _INDEX.fullmatch(name):
        gpu = _gpu_at(facts, int(found[1]))
        return _on_gpu(facts, gpu, **({"mig_index": int(found[2])} if found[2] else {}))
    if found := _OLD_MIG_UUID.fullmatch(name):
        gpu = _by_uuid(facts["gpus"], found[1])
        return _on_gpu(facts, gpu, gpu_instance_id=int(found[2]), compute_instance_id=int(found[3]))
    if _PROFILE.match(name):
        return _by_profile(facts, parse_profile(name, "it"))
    if not _UUID.fullmatch(name):
        raise Refused(f"it is not a device's name. {_FORMS}")
    if name.startswith("gpu"):
        return _on_gpu(facts, _by_uuid(facts["gpus"], name))
    return [_by_uuid(facts["devices"], name)]


def _by_profile(facts: Facts, wanted: ProfileName) -> list[Facts]:
    """A size alone means any memory and any suffix."""

    def matches(device: Facts) -> bool:
        own = parse_profile(device["profile"], "a device")
        if wanted.gigabytes is None:
            own = replace(own, gigabytes=None, suffix=wanted.suffix and own.suffix)
        return own == wanted

    sliced = [device for device in facts["devices"] if device["profile"]]
    if found := list(filter(matches, sliced)):
        return found
    profiles = listed(sorted({device["profile"] for device in sliced}))
    raise Refused(f"the host's MIG devices are {profiles}." if profiles else "the host has no MIG device.")


def _gpu_at(facts: Facts, index: int) -> Facts:
    indexed: dict[int, Facts] = {gpu["index"]: gpu for gpu in facts["gpus"] if gpu["index"] is not None}
    if index in indexed:
        return indexed[index]
    if not indexed:
        raise Refused(f"{facts['driver']['error'] if facts['gpus'] else 'the host has no NVIDIA GPU'}.")
    hint = f" YAML reads an unquoted {index // 60}:{index % 60} as {index}; put it in quotes." if index >= 60 else ""
    if silent := [gpu["pci_address"] for gpu in facts["gpus"] if gpu["error"]]:
        hint += f" The driver does not answer for {listed(silent)}."
    raise Refused(f"the host's GPUs are {listed(indexed)}.{hint}")


def _by_uuid(candidates: Sequence[Facts], prefix: str) -> Facts:
    found = [each for each in candidates if (each["uuid"] or "").lower().startswith(prefix)]
    if len(found) > 1:
        raise Refused(f"it is the start of {len(found)} UUIDs. Give more of it.")
    if not found:
        hint = " A MIG device may get a new one at a reboot or a change of layout." if prefix.startswith("mig") else ""
        raise Refused(f"no device has such a UUID.{hint}")
    return found[0]


def _on_gpu(facts: Facts, gpu: Facts, **ids: int) -> list[Facts]:
    if gpu["error"]:
        raise Refused(f"its GPU does not answer: {gpu['error']}.")
    devices = [device for device in facts["devices"] if device["gpu"] == gpu["index"]]
    if found := [device for device in devices if all(device[key] == number for key, number in ids.items())]:
        return found
    if not gpu["mig"]["current"]:
        raise Refused(f"GPU {gpu['index']} has MIG off.")
    names = listed(device["cdi_name"].partition("=")[2] for device in devices)
    raise Refused(f"GPU {gpu['index']} has MIG on, with {f'only the devices {names}' if names else 'no instance'}.")
