"""Carries out a MIG plan, and checks it on the device."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import TypeVar, cast

from ..._host import store
from ..._host.backend import Backend
from ..._host.holders import describe_holders
from ..._host.model.consent import Consent
from ..._host.model.errors import IN_USE, DeviceError, GpufleetError
from ..._host.model.gpu import on_off
from ..._host.model.host import Host
from ..._host.model.plan import Plan, RenamingStep, Step
from ..._host.services import stopped, with_own_services
from ..._host.session import Session
from ..._saved.state import saved_settings
from ..settings.apply import converge_settings
from ..settings.model import settings_entry
from .model import Layout
from .plan.steps import Reshape, SetMode, keeps_mode, plan_mig

T = TypeVar("T")


class Blocked(GpufleetError):
    """Something holds the GPU that its process list does not show."""


class MigWriter:
    def __init__(self, session: Session, host: Host, consent: Consent, until_done: contextlib.ExitStack) -> None:
        self._session = session
        self._consent = consent
        self._until_done = until_done
        self._may_stop_services = True
        self.host = host
        # The addresses that a write was sent to, and those that lost an instance to one.
        self.touched: set[str] = set()
        self.harmed: set[str] = set()

    def observe(self) -> Host:
        self.host = self._session.observe()
        return self.host

    def converge(self, layout: Layout, consent: Consent, *, stage_only: bool = False) -> Plan:
        """Returns the plan that is left, which has nothing but modes that wait for a reboot."""

        def plan() -> Plan:
            if not self.host.answers:
                raise GpufleetError(f"The driver stopped answering: {self.host.driver.error}.")
            made = plan_mig(self.host, layout, consent, stage_only=stage_only)
            made.raise_if_blocked()
            return made

        # Turning MIG on comes first: only then can a layout be checked on the device, before anything is destroyed.
        self._set_modes(plan().steps, True)
        steps = plan().steps
        reshapes = [step for step in steps if isinstance(step.action, Reshape)]
        for step in reshapes:
            self._reshape(step)
        if not self._set_modes(steps, False) and reshapes:
            self.observe()
        left = plan()
        waiting = {gpu.label for gpu in self.host.gpus if keeps_mode(gpu) and gpu.mig.current != gpu.mig.pending}
        if unmet := [f"{step.target}: {step.summary}" for step in left.steps if step.target not in waiting]:
            raise GpufleetError(f"The driver accepted changes that it does not report back ({'; '.join(unmet)}).")
        return left

    def _reshape(self, step: Step) -> None:
        work = cast("Reshape", step.action)
        address, instance, slot = work.address, work.instance, work.slot
        if instance:
            instance_id = instance.id
            for device in work.destroy_devices:
                self._write(step, Backend.destroy_device, address, instance_id, device.compute_instance_id)
                self.harmed.add(address)
            if slot is None:
                self._write(step, Backend.destroy_instance, address, instance_id)
                self.harmed.add(address)
        elif slot:
            instance_id = self._write(step, Backend.create_instance, address, slot.profile, slot.start)
        for slices in work.create_devices:
            self._write(step, Backend.create_device, address, instance_id, slices)

    def _set_modes(self, plan: Sequence[Step], enabled: bool) -> bool:
        """Says whether there was any to set. The host is then freshly observed."""
        steps = {
            step.action.address: step
            for step in plan
            if isinstance(step.action, SetMode) and step.action.enabled == enabled
        }
        if not steps:
            return False
        before = self.host
        pending = self._try_modes(steps, enabled)
        if pending and self._stop_services():
            pending = self._try_modes(pending, enabled)
        if pending and self._consent.reload:
            self._reset([address for address in pending if keeps_mode(self.host.gpu_at(address))])
        for address, step in pending.items():
            if self.host.gpu_at(address).mig == before.gpu_at(address).mig:
                self._session.steps.remove(step)
        for address, step in pending.items():
            self._accept_pending(address, step, enabled)
        return True

    def _try_modes(self, steps: dict[str, Step], enabled: bool) -> dict[str, Step]:
        for address, step in steps.items():
            self._write(step, Backend.set_mig_mode, address, enabled)
        self._session.gpus.close()
        self.observe()
        return {address: step for address, step in steps.items() if self.host.gpu_at(address).mig.current != enabled}

    def _reset(self, addresses: list[str]) -> None:
        session = self._session
        locked = store.load_clocks(session.machine, self.host.boot_id)
        settings = []
        for gpu in map(self.host.gpu_at, addresses):
            try:
                session.gpus.reset(gpu.pci_address)
            except DeviceError as error:
                session.warnings.append(f"{gpu.label} could not be reset: {error}.")
                continue
            session.steps.append(RenamingStep("mig", gpu.label, "reset the GPU", "device"))
            store.forget_clocks(session.machine, gpu.pci_address)
            settings.append(settings_entry(gpu.pci_address, saved_settings(gpu, locked)))
        if settings:
            converge_settings(session, self.observe(), settings)

    def _accept_pending(self, address: str, step: Step, enabled: bool) -> None:
        gpu = self.host.gpu_at(address)
        if gpu.mig.current == enabled:
            return
        if gpu.mig.pending != enabled:
            raise GpufleetError(f"{step.target} did not {step.summary}: {gpu.error or 'it kept its mode'}.")
        said = f"MIG {on_off(enabled)} is pending on {gpu.label}. {describe_holders(self._session.machine, gpu)}"
        # A reboot would drop Hopper's pending mode, and a GPU without its instances can run nothing until one.
        if not keeps_mode(gpu) or (address in self.harmed and not self._consent.reboot):
            raise Blocked(said)
        if not self._consent.reboot:
            self._session.warnings.append(f"{said} It takes effect at a reboot, or at a reset with gpu_allow_reload.")

    def _write(self, step: Step, method: Callable[..., T], address: str, *arguments: object) -> T:
        self.touched.add(address)
        try:
            result: T = getattr(self._session.gpus.open(), method.__name__)(address, *arguments)
        except GpufleetError as error:
            said = f"{step.target} could not {step.summary}: {str(error).rstrip('.')}."
            if not (isinstance(error, DeviceError) and error.code == IN_USE):
                raise GpufleetError(said) from error
            if self._stop_services():
                return self._write(step, method, address, *arguments)
            self._session.gpus.close()
            raise Blocked(f"{said} {describe_holders(self._session.machine, self.host.gpu_at(address))}") from error
        if not any(taken is step for taken in self._session.steps):
            self._session.steps.append(step)
        return result

    def _stop_services(self) -> bool:
        """Stop the allowed services, once something blocks. Says whether that is worth another try."""
        first_time, self._may_stop_services = self._may_stop_services, False
        services = with_own_services(self._session.machine, self._consent).stop_services
        return first_time and bool(self._until_done.enter_context(stopped(self._session, services)))
