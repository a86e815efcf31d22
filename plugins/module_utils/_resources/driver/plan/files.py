"""The modprobe files that the collection keeps: the module's options, and the blacklist of rival drivers."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ...._host.model.gpu import listed
from ...._host.model.plan import Difference, Plan, RenamingStep
from ...._host.model.system import BLACKLIST_FILE, OPTIONS_FILE
from ..model.actions import RebuildInitramfs, WriteFile
from ..model.system import LOADED_OPTIONS_FILE, System
from ..model.wanted import ModuleOption, WantedDriver

_HEADER = "# Managed by gpufleet.nvidia, format 1.\n"
BLACKLIST = _HEADER + "blacklist nouveau\nblacklist nova\nblacklist nova_core\nblacklist nova_drm\n"


def plan_files(system: System, wanted: WantedDriver, rival: str | None) -> Plan:
    steps, differences = [], []
    before, after = parse_options(system.files.get(OPTIONS_FILE, "")), options_afterwards(system, wanted)
    content = render_options(after) if after else None
    if (wanted.module_options is not None or wanted.absent) and content != system.files.get(OPTIONS_FILE):
        summary = f"set {_shown(after)}" if after else "remove them"
        steps.append(RenamingStep("driver", "module options", summary, action=WriteFile(OPTIONS_FILE, content)))
        differences.append(Difference("module options", _shown(before), _shown(after)))
    if rival and system.files.get(BLACKLIST_FILE) != BLACKLIST:
        steps.append(RenamingStep("driver", rival, "blacklist it", action=WriteFile(BLACKLIST_FILE, BLACKLIST)))
    if wanted.absent and BLACKLIST_FILE in system.files:
        steps.append(
            RenamingStep("driver", "nouveau and nova", "lift the blacklist", action=WriteFile(BLACKLIST_FILE, None))
        )
    stale = tuple(kernel.release for kernel in system.kernels if steps or kernel.initramfs_is_stale)
    if stale:
        steps.append(
            RenamingStep("driver", "initramfs", f"rebuild it for {listed(stale)}", action=RebuildInitramfs(stale))
        )
    return Plan(steps=tuple(steps), differences=tuple(differences))


def options_afterwards(system: System, wanted: WantedDriver) -> tuple[ModuleOption, ...]:
    if wanted.absent:
        return ()
    return parse_options(system.files.get(OPTIONS_FILE, "")) if wanted.module_options is None else wanted.module_options


def options_not_in_effect(system: System, options: Iterable[ModuleOption]) -> str | None:
    """Those of these options, and of earlier ones, on which the loaded module disagrees with the file."""
    given = set(parse_options(system.files.get(LOADED_OPTIONS_FILE, system.files.get(OPTIONS_FILE, ""))))
    added = {
        option
        for option in set(options) - given
        if option.module != "nvidia" or system.parameters.get(option.name.removeprefix("NVreg_")) != option.value
    }
    kept = {(option.module, option.name) for option in options}
    dropped = [f"no {option.name}" for option in given if (option.module, option.name) not in kept]
    return listed(sorted([*map(_setting, added), *dropped])) or None


def render_options(options: Iterable[ModuleOption]) -> str:
    return _HEADER + "".join(f"options {option.module} {option.name}={option.value}\n" for option in options)


def parse_options(text: str) -> tuple[ModuleOption, ...]:
    return tuple(ModuleOption(*fields) for fields in re.findall(r"^options (\w+) (\w+)=(\S+)$", text, re.M))


def _setting(option: ModuleOption) -> str:
    return f"{'' if option.module == 'nvidia' else f'{option.module}.'}{option.name}={option.value}"


def _shown(options: Iterable[ModuleOption]) -> str:
    return listed(map(_setting, options)) or "none"
