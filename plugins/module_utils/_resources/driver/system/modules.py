"""Loads and unloads the driver's kernel modules."""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from ...._host.holders import find_containers, find_holders, is_agent
from ...._host.machine import Machine
from ...._host.recording import recorded
from ..model.system import Blocker


def loaded_stack(machine: Machine, module: str = "nvidia") -> list[str]:
    """The module and all that rest on it, in an order in which they can be unloaded."""
    folder = machine.path(f"/sys/module/{module}/holders")
    if not folder.parent.exists():
        return []
    users = sorted(os.listdir(folder)) if folder.exists() else []
    return list(dict.fromkeys([*(name for user in users for name in loaded_stack(machine, user)), module]))


def unload(machine: Machine) -> None:
    # Unlike `modprobe -r`, rmmod needs no module file, and the packages may have removed it.
    for module in loaded_stack(machine):
        machine.run(["rmmod", module]).check()


def load(machine: Machine, module: str, timeout: float) -> None:
    machine.run(["modprobe", module], timeout=timeout).check()


def copy_module_files(machine: Machine, release: str, folder: Path) -> dict[Path, Path]:
    """Keep a kernel's nvidia modules, which go with their package. Returns each file's copy."""
    main = machine.run(["modinfo", "-k", release, "-n", "nvidia"]).stdout.strip()
    files = list(machine.sealed(main).parent.glob("nvidia*.ko*")) if main else []
    (folder / release).mkdir(parents=True, exist_ok=True)
    return {file: Path(shutil.copy2(file, folder / release)) for file in files}


def restore_module_files(machine: Machine, release: str, copies: Mapping[Path, Path]) -> None:
    for file, copy in copies.items():
        file.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(copy, file)
    machine.run(["depmod", release]).check()


def _agents_among(blockers: Sequence[Blocker], _jobs: frozenset[int]) -> tuple[Blocker, ...]:
    """Any other comes and goes, and may be a user's."""
    named = {(each.description.partition(" (pid ")[0], each.service or "") for each in blockers}
    agents = sorted((name, service) for name, service in named if is_agent(name) and "@" not in service)
    return tuple(Blocker(name + f" of {service}.service" * bool(service), service or None) for name, service in agents)


@recorded("blockers", keep=_agents_among)
def find_blockers(machine: Machine, jobs: frozenset[int], *, but_agents: bool) -> tuple[Blocker, ...]:
    """Without root none can be seen, which can only be in check mode."""
    contained = {pid for pids in find_containers(machine).values() for pid in pids} if but_agents else set()
    return tuple(
        Blocker(str(holder), holder.service)
        for holder in find_holders(machine) or ()
        if any("nvidia" in file for file in holder.files)
        and holder.process.pid not in jobs
        and not (holder.is_monitor and holder.process.pid in contained)
    )
