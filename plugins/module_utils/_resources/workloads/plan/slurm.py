"""Plans Slurm's gres.conf. The file and the node's Gres= value come from one list, so their counts agree."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ...._host.model.errors import Refused
from ...._host.model.plan import Difference, HarmlessStep, Plan
from ...._host.model.values import shown
from ..model.actions import WriteFiles
from ..model.devices import Device
from ..model.wanted import SLURM

_BEGIN = "# BEGIN gpufleet.nvidia, format 1. Rewritten at boot and when the devices change.\n"
_END = "# END gpufleet.nvidia\n"
_BLOCK = re.compile(r"^# BEGIN gpufleet\.nvidia.*?^# END gpufleet\.nvidia\s*?(?:\n|\Z)", re.M | re.S)
_DEFINES_GPUS = re.compile(r"""^[^#\n]*\b(?:Name\s*=\s*"?gpu\b|AutoDetect\s*=(?!\s*"?off)).*""", re.M | re.I)
_NODE_LINE = "# In slurm.conf, this node has Gres="
_OUR_LINES = ("# BEGIN gpufleet.nvidia", "# END gpufleet.nvidia", _NODE_LINE, "Name=gpu ")


@dataclass(frozen=True)
class Gres:
    # The node's Gres= in slurm.conf.
    value: str
    conf: str


def describe_gres(devices: Iterable[Device], minors: Mapping[str, int], renamed: Mapping[str, str]) -> Gres:
    """Cores= is left out: Slurm wants its own core indices there, and rejects the CPU numbers that NVIDIA gives."""
    # Slurm wants the device files in ascending order.
    ordered = sorted(devices, key=lambda device: (device.minor, device.gpu_instance_id, device.compute_instance_id))
    types = [renamed.get(name, name) for name in map(_type_of, ordered)]
    lines = (
        f"Name=gpu Type={name} {'MultipleFiles' if device.profile else 'File'}={','.join(device.files(minors))}\n"
        for name, device in zip(types, ordered)
    )
    return Gres(gres_value(ordered, renamed), "".join(lines))


def gres_value(devices: Iterable[Device], renamed: Mapping[str, str]) -> str:
    counts = Counter(renamed.get(name, name) for name in map(_type_of, devices))
    return ",".join(f"gpu:{name}:{count}" for name, count in sorted(counts.items()))


def check_gres_conf(path: str, present: str | None) -> None:
    if rival := _DEFINES_GPUS.search(_BLOCK.sub("", present or "")):
        raise Refused(
            f"{path} already describes GPUs, with {shown(rival[0].strip())}. Remove such lines to hand them over; "
            "the file's other lines are kept. Or set gpu_slurm_gres_conf to another file."
        )


def telling_lines(present: str | None) -> str | None:
    """All that a plan depends on: our own lines, and the first other one that describes GPUs, without its comment."""
    if present is None:
        return None
    rival = _DEFINES_GPUS.search(_BLOCK.sub("", present))
    ours = (line for block in _BLOCK.findall(present) for line in block.splitlines(keepends=True))
    kept = (line if line.startswith(_OUR_LINES) else "#\n" for line in ours)
    return "".join(kept) + (rival[0].partition("#")[0] if rival else "")


def plan_gres_conf(path: str, present: str | None, gres: Gres | None) -> Plan:
    """Without `gres`, our lines are taken out."""
    old = present or ""
    block = f"{_BEGIN}{_NODE_LINE}{gres.value}\n{gres.conf}{_END}" if gres else ""
    if found := _BLOCK.search(old):
        # An editor may have given our lines the file's own endings.
        block = found[0] if found[0].replace("\r\n", "\n") == block else block
        new = old[: found.start()] + block + _BLOCK.sub("", old[found.end() :])
    else:
        # Lines for shards and MPS refer to GPUs, so the GPUs come first.
        new = block + old
    if new == old:
        return Plan()
    before = old.partition(_NODE_LINE)[2].partition("\n")[0].strip() or "no GPU"
    after = (gres and gres.value) or "no GPU"
    summary = f"describe {after}" if gres else "remove the GPUs"
    advice = (
        f"{path} changes to {after}. The node needs the same Gres= in slurm.conf, and a restart of slurmctld and "
        "slurmd while it is drained. gpu_tasks_after can do that."
    )
    return Plan(
        steps=(HarmlessStep(SLURM, path, summary, action=WriteFiles({path: new or None}, shared=True)),),
        differences=(Difference(path, before, after if after != before else f"{after}, on other device files"),),
        warnings=(advice,),
    )


def _type_of(device: Device) -> str:
    """h100 for "NVIDIA H100 80GB HBM3", rtx_pro_6000 for "NVIDIA RTX PRO 6000 Blackwell", and then the profile."""
    words = [word for word in re.findall(r"[a-z0-9]+", device.model.lower()) if word not in ("nvidia", "tesla")]
    last = next((position for position, word in enumerate(words) if not word.isalpha()), len(words))
    return "_".join(filter(None, (*words[: last + 1], device.profile))) or "nvidia"
