"""The steps that give jobs locked memory, and the cards a way to the GPUs' memory."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ..._host.model.gpu import listed
from ..._host.model.gpudirect import has_dma_buf
from ..._host.model.host import GPU_OPERATOR, Host
from ..._host.model.plan import Difference, HarmlessStep, Plan, Step, combined
from ..._host.model.versions import numeric
from .model import (
    DROP_IN_TEXT,
    DROP_INS,
    FILES,
    LIMITS_FILE,
    PEERMEM,
    RESOURCE,
    UNIT_FILE,
    UNIT_TEXT,
    KernelModules,
    LoadPeermem,
    RaiseLimit,
    RdmaState,
    ReloadSystemd,
    WriteFile,
    limits_text,
)

# The target of each file's step, and what having it and losing it do.
_TITLES = {
    LIMITS_FILE: ("locked memory", "lift the limit for new logins", "give new logins the system's limit again"),
    UNIT_FILE: ("nvidia-peermem", "load it at every boot", "no longer load it at boot"),
    **{
        path: (name, "lift its limit on locked memory", "give it its own limit on locked memory at its next start")
        for name, path in DROP_INS.items()
    },
}
_WHY_NOT = {
    "empty": "it is built for an RDMA core that has no interface for it",
    "absent": "the driver has no such module",
}
_WOULD_LOSE = (
    "The proprietary module would cut the RDMA cards off the GPUs' memory: it has no DMA-BUF, and nvidia-peermem "
    "cannot load on this kernel. Keep the open module, install DOCA first, or add gpudirect to gpu_health_ignore."
)
_PROPAGATES = (
    "Slurm gives each job the limit on locked memory of the shell that submits it. "
    "Set PropagateResourceLimitsExcept=MEMLOCK in slurm.conf."
)
_RELOAD = HarmlessStep(
    RESOURCE, "systemd", "have it read the new limits, which restarts nothing", action=ReloadSystemd()
)


@dataclass(frozen=True)
class Circumstances:
    # The flavour of a driver that has yet to be installed.
    coming_flavour: str | None = None
    # Why nvidia-peermem did not load, when this execution tried.
    load_failure: str | None = None
    # A host that cannot have GPUDirect is then refused, and otherwise only warned of.
    needs_gpudirect: bool = True
    # Otherwise a new driver that would cost the host GPUDirect is refused.
    may_lose_gpudirect: bool = False
    # A reload of systemd can cut containers off their GPUs.
    may_reload_systemd: bool = True


def plan_enabled(host: Host, state: RdmaState, now: Circumstances) -> Plan:
    return _plan_memlock(host, state, now) + plan_peermem(host, state, now)


def plan_files(host: Host, state: RdmaState, files: Mapping[str, str], now: Circumstances) -> Plan:
    """Exactly these, and none of our others. What is loaded or running stays as it is, since a job may be using it."""
    plan = combined(_plan_file(state, path, files.get(path)) for path in FILES)
    is_outdated = any(files.get(path) != state.files.get(path) for path in DROP_INS.values())
    plan += Plan((_RELOAD,) * (is_outdated and bool(state.starters) and now.may_reload_systemd))
    return plan + _plan_load(host, state, now) if UNIT_FILE in files and not now.load_failure else plan


def plan_peermem(host: Host, state: RdmaState, now: Circumstances) -> Plan:
    kernel = _afterwards(state, now)
    flavour = kernel.flavour or host.driver.kernel_module
    is_anothers = state.vendor == "EFA" or set(state.peer_modules) - {PEERMEM}
    if is_anothers or has_dma_buf(flavour, numeric(kernel.release)) or _has_only_geforce(host):
        return _plan_file(state, UNIT_FILE, None)
    if flavour is None:
        return Plan(warnings=("The host has no driver, so its RDMA cards have no way to the GPUs' memory yet.",))
    if host.driver.source == GPU_OPERATOR:
        advice = "nvidia-peermem is left to the GPU Operator. Set driver.rdma.enabled in its ClusterPolicy."
        return Plan(warnings=() if state.peer_modules else (advice,))
    if kernel.peermem in _WHY_NOT:
        has_it = state.has_cards and has_dma_buf(host.driver.kernel_module, numeric(state.running.release))
        if has_it and now.coming_flavour and not now.may_lose_gpudirect:
            return Plan(refusals=(_WOULD_LOSE,))
        return _plan_file(state, UNIT_FILE, None) + _unmet(state, kernel, _WHY_NOT[kernel.peermem], now)
    if not state.has_systemd:
        return Plan(refusals=("Loading nvidia-peermem at boot needs systemd, which this host does not have.",))
    loading = _unmet(state, kernel, now.load_failure, now) if now.load_failure else _plan_load(host, state, now)
    return _plan_file(state, UNIT_FILE, UNIT_TEXT) + loading


def _plan_memlock(host: Host, state: RdmaState, now: Circumstances) -> Plan:
    # The limits of the machine that builds an image say nothing of those that boot it.
    ceiling = None if host.is_image else state.ceiling
    plan = _plan_file(state, LIMITS_FILE, limits_text(ceiling))
    limited = [each.name for each in state.starters if not each.starts_unlimited]
    plan += combined(
        _plan_file(state, path, DROP_IN_TEXT)
        for name, path in DROP_INS.items()
        if name in limited or path in state.files
    )
    raising = (
        HarmlessStep(RESOURCE, name, "lift the running daemon's limit, with no restart", action=RaiseLimit(name))
        for name in (each.name for each in state.starters if each.runs_limited)
    )
    steps = (*[_RELOAD] * bool(limited and now.may_reload_systemd), *raising)
    return plan + Plan(steps, warnings=tuple(_remarks(state, ceiling, [] if now.may_reload_systemd else limited)))


def _remarks(state: RdmaState, ceiling: int | None, unread: list[str]) -> Iterator[str]:
    if ceiling is not None:
        yield (
            f"The host is a container in which no process may lock more than {ceiling // 1024} KiB, so that is the "
            "limit. Lift it where the container is started."
        )
    if waiting := [each.name for each in state.starters if each.needs_restart]:
        yield f"Jobs of {listed(waiting)} keep its limit on locked memory until it is restarted, which is left to you."
    if unread:
        yield (
            f"systemd is not reloaded while containers have GPUs, so a restart of {listed(unread)} would bring the "
            "old limit on locked memory back. A later run or a reboot ends that."
        )
    if state.slurm_propagates:
        yield _PROPAGATES


def _plan_file(state: RdmaState, path: str, text: str | None) -> Plan:
    is_in_effect = path != UNIT_FILE or state.is_unit_enabled == bool(text)
    if state.files.get(path) == text and is_in_effect:
        return Plan()
    target, having, losing = _TITLES[path]
    step = HarmlessStep(RESOURCE, target, having if text else losing, action=WriteFile(path, text))
    before = "outdated" if text and path in state.files else "absent" if text else "present"
    return Plan((step,), differences=(Difference(path, before, "present" if text else "absent"),))


def _plan_load(host: Host, state: RdmaState, now: Circumstances) -> Plan:
    """A module on disk that belongs to another driver than the loaded one is left to the boot."""
    driver, kernel = host.driver, state.running
    fits = (
        host.answers
        and not driver.awaits_reboot
        and (kernel.flavour, kernel.peermem) == (driver.kernel_module, "usable")
    )
    if state.peer_modules or host.is_image or not (fits or now.coming_flavour):
        return Plan()
    return Plan((Step(RESOURCE, "nvidia-peermem", "load it", action=None if now.coming_flavour else LoadPeermem()),))


def _afterwards(state: RdmaState, now: Circumstances) -> KernelModules:
    """A new driver is built for the same RDMA core, unless OFED has come since the last one."""
    kernel = state.next_boot
    if not now.coming_flavour:
        return kernel
    lacks_interface = kernel.peermem == "empty" if kernel.flavour else not state.is_ubuntu
    stays_empty = lacks_interface and not state.vendor
    return KernelModules(kernel.release, now.coming_flavour, "empty" if stays_empty else "usable")


def _has_only_geforce(host: Host) -> bool:
    return bool(host.working_gpus) and all("GeForce" in (gpu.name or "") for gpu in host.working_gpus)


def _unmet(state: RdmaState, kernel: KernelModules, why: str, now: Circumstances) -> Plan:
    if state.peer_modules and kernel.release == state.running.release:
        return Plan()  # Something else has loaded it, from elsewhere.
    cure = "Build the driver again" if state.vendor else "Install DOCA, and then build the driver again"
    if has_dma_buf("open", numeric(kernel.release)):
        cure += ", or use the open kernel module"
    said = f"The RDMA cards cannot reach the GPUs' memory, since nvidia-peermem does not load: {why}. {cure}."
    if state.has_cards and now.needs_gpudirect:
        return Plan(shortfalls=(f"{said} To do without, add gpudirect to gpu_health_ignore.",))
    return Plan(warnings=(said,))
