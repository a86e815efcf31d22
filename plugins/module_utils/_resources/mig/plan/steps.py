"""Plans MIG mode and instances."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace

from ...._host.model.catalogue import model_of
from ...._host.model.consent import Consent
from ...._host.model.errors import NOT_SUPPORTED, Refused, reason_for
from ...._host.model.gpu import Gpu, Instance, MigDevice, MigProfile, Slot, on_off, slots_of
from ...._host.model.host import Host
from ...._host.model.plan import Difference, Plan, RebootNeed, RenamingStep, Step
from ...._host.model.targets import plan_each
from ..model import Layout, LayoutEntry
from .demand import demand_of
from .picture import draw, draw_gpu, slot_name
from .placement import Occupant, solve


@dataclass(frozen=True)
class SetMode:
    address: str
    enabled: bool


@dataclass(frozen=True)
class Reshape:
    """The work on one GPU instance."""

    address: str
    # None: create it, at `slot`.
    instance: Instance | None
    # None: destroy it.
    slot: Slot | None
    destroy_devices: tuple[MigDevice, ...] = ()
    create_devices: tuple[int, ...] = ()


def entries_by_gpu(host: Host, layout: Layout) -> list[tuple[Gpu, LayoutEntry]]:
    """For each GPU, the first entry that selects it."""
    selections = [(entry, {gpu.pci_address for gpu in entry.selector.select(host)}) for entry in layout]
    firsts = (
        (gpu, next((entry for entry, chosen in selections if gpu.pci_address in chosen), None)) for gpu in host.gpus
    )
    return [(gpu, entry) for gpu, entry in firsts if entry]


def keeps_mode(gpu: Gpu) -> bool:
    """Ampere stores its MIG mode and needs a reset to change it. Later GPUs do neither."""
    return gpu.compute_capability == "8.0"


def plan_mig(host: Host, layout: Layout, consent: Consent, *, stage_only: bool = False) -> Plan:
    """With `stage_only`, plans only the changes of mode that may need a reboot, though it checks the rest."""

    def plan_gpu(gpu: Gpu, entry: LayoutEntry) -> Plan:
        plan = plan_gpu_mig(host, gpu, entry, consent)
        if stage_only and not (keeps_mode(gpu) and (gpu.mig.current, gpu.mig.pending) != (entry.enabled,) * 2):
            return Plan(deferrals=plan.deferrals)
        if stage_only and entry.enabled:
            return replace(plan, steps=tuple(step for step in plan.steps if isinstance(step.action, SetMode)))
        return plan

    return plan_each(host, entries_by_gpu(host, layout), plan_gpu)


def plan_gpu_mig(host: Host, gpu: Gpu, entry: LayoutEntry, consent: Consent) -> Plan:
    if not _has_mig(gpu):
        if entry.enabled:
            raise Refused("cannot do MIG. Narrow the entry, for example with `gpus: model:H100`.")
        return Plan()
    if gpu.mig.current and (gpu.instances is None or gpu.profiles is None):
        reason = gpu.unavailable.get("mig.instances") or gpu.unavailable.get("mig.profiles") or "no profiles listed"
        raise Refused(f"does not list its MIG instances: {reason}. Use `become: true`.")
    mode = _plan_mode(host, gpu, entry.enabled, consent)
    if not entry.enabled:
        return _plan_instances(gpu, gpu.profiles or (), (), "MIG off") + mode if gpu.mig.current else mode
    if entry.counts is None:
        return mode + Plan(differences=() if gpu.mig.current else (Difference(gpu.label, draw_gpu(gpu), "MIG on"),))
    model = model_of(gpu.device_id)
    profiles = gpu.profiles or (model and model.profiles)
    if not profiles:
        step = RenamingStep("mig", gpu.label, "create the instances, which can be checked only with MIG on")
        return mode + Plan((step,), provisional=True)
    solution = solve(profiles, demand_of(entry, profiles), _occupants(gpu))
    if solution is None:
        raise Refused("cannot fit the layout.")
    instances = _plan_instances(gpu, profiles, solution.slots, None, solution.in_the_way)
    if not gpu.mig.current:
        foreseen = tuple(replace(step, action=None) for step in instances.steps)
        instances = replace(instances, steps=foreseen, provisional=gpu.profiles is None)
    return mode + instances


def _has_mig(gpu: Gpu) -> bool:
    if gpu.error:
        model = model_of(gpu.device_id)
        return model is None or model.profiles != ()
    if gpu.mig.current is None and gpu.unavailable.get("mig") != reason_for(NOT_SUPPORTED):
        raise Refused(f"does not tell its MIG mode: {gpu.unavailable.get('mig')}.")
    return gpu.mig.current is not None


def _plan_mode(host: Host, gpu: Gpu, enabled: bool, consent: Consent) -> Plan:
    wanted = on_off(enabled)
    # A hypervisor can forbid the reset that Ampere needs.
    in_guest = host.platform.name in ("aws", "lambda") if gpu.passthrough is None else gpu.passthrough
    needs_reboot = keeps_mode(gpu) and in_guest
    staged = keeps_mode(gpu) and gpu.mig.pending == enabled
    reboot = RebootNeed(f"mig {gpu.pci_address} {wanted}", f"MIG {wanted}", staged, gpu.label)
    if gpu.error:
        step = RenamingStep("mig", gpu.label, f"turn MIG {wanted}, unless it is", "host" if needs_reboot else "device")
        return Plan((step,), (reboot,) if needs_reboot and enabled else ())
    action = SetMode(gpu.pci_address, enabled)
    if gpu.mig.current == enabled:
        if gpu.mig.pending == enabled:
            return Plan()
        return Plan(
            (RenamingStep("mig", gpu.label, f"cancel the pending change, and keep MIG {wanted}", action=action),)
        )
    if staged and needs_reboot and not consent.reload:
        return Plan(reboots=(reboot,))
    if needs_reboot and gpu.instances and not (consent.reboot or consent.reload):
        raise Refused(
            "is in a virtual machine, where MIG may stay on until a reboot. With its instances gone, it could run "
            "nothing until then. Set gpu_allow_reboot."
        )
    summary = f"turn MIG {wanted}" + (", which may need a reboot in a virtual machine" if needs_reboot else "")
    return Plan(
        steps=(RenamingStep("mig", gpu.label, summary, "host" if needs_reboot else "device", action),),
        reboots=(reboot,) if needs_reboot or staged else (),
        deferrals=(f"{gpu.label} must be idle to turn MIG {wanted}, and {gpu.why_busy()}.",) if gpu.busy else (),
    )


def _occupants(gpu: Gpu) -> tuple[Occupant, ...]:
    return tuple(
        Occupant(
            slot,
            gpu.is_busy(instance),
            tuple(device.slices for device in gpu.devices_of(instance) if gpu.is_busy(instance, device)),
        )
        for instance, slot in zip(gpu.instances or (), slots_of(gpu))
    )


def _plan_instances(
    gpu: Gpu,
    profiles: tuple[MigProfile, ...],
    wanted: tuple[Slot, ...],
    afterwards: str | None,
    in_the_way: tuple[int, ...] = (),
) -> Plan:
    """The steps from the GPU's instances to `wanted`: all that destroys, and then all that creates."""
    existing = slots_of(gpu)
    targets = {(slot.start, slot.profile): slot for slot in wanted}
    steps, deferrals, before, after = [], [], {}, {}
    for instance, slot in zip(gpu.instances or (), existing):
        target = targets.pop((slot.start, slot.profile), None)
        if target == slot:
            before[slot.start] = after[slot.start] = "kept"
        else:
            before[slot.start] = after[slot.start] = "reshaped" if target else "destroyed"
            steps.append(_change(gpu, instance, slot, target))
        if gpu.is_busy(instance):
            before[slot.start] += ", busy"
        if slot.start in in_the_way:
            deferrals.append(
                f"{gpu.label}: {slot.profile.name} at {slot.start} is in the way, and {gpu.why_busy(instance)}."
            )
    for slot in targets.values():
        after[slot.start] = "created"
        action = Reshape(gpu.pci_address, None, slot, create_devices=slot.compute)
        steps.append(RenamingStep("mig", gpu.label, f"create {slot_name(slot)} at {slot.start}", action=action))
    if not steps and afterwards is None and gpu.mig.current:
        return Plan()
    was = draw(profiles, existing, before) if gpu.mig.current else draw_gpu(gpu)
    difference = Difference(gpu.label, was, afterwards or draw(profiles, wanted, after))
    return Plan(tuple(steps), deferrals=tuple(deferrals), differences=(difference,))


def _change(gpu: Gpu, instance: Instance, slot: Slot, target: Slot | None) -> Step:
    missing = Counter(target.compute if target else ())
    surplus = []
    for device in sorted(gpu.devices_of(instance), key=lambda device: not gpu.is_busy(instance, device)):
        if missing[device.slices]:
            missing[device.slices] -= 1
        else:
            surplus.append(device)
    action = Reshape(gpu.pci_address, instance, target, tuple(surplus), tuple(missing.elements()))
    if target is None:
        return RenamingStep("mig", gpu.label, f"destroy {slot_name(slot)} at {slot.start}", "device", action)
    summary = f"reshape {slot_name(slot)} at {slot.start} into {slot_name(target)}"
    return RenamingStep("mig", gpu.label, summary, "device" if surplus else "nothing", action)
