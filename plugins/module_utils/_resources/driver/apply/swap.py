"""Swaps the kernel module of an idle host, and brings back the services, layout and settings that this costs."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable

from ...._host import other_modules, store, systemd
from ...._host.driver_state import fabric_service
from ...._host.fabric_starts import note_fresh
from ...._host.kernels import running_release
from ...._host.model.consent import Consent
from ...._host.model.errors import Deferred, GpufleetError
from ...._host.model.gpu import listed
from ...._host.model.host import Host
from ...._host.services import stopped
from ...._host.session import Session
from ...._saved.parts import pending_modes, without
from ...._saved.state import Saved
from ...boot.restore import restore, snapshot
from ...workloads.apply.refresh import refresh_or_warn
from ..model.system import LOADED_OPTIONS_FILE, OWN_SERVICES, System
from ..system import device_files, modules


class StillLoaded(GpufleetError):
    """The module could not be unloaded, and nothing was lost by trying."""


class ModuleSwap:
    """As a context, it starts the operator's services again whatever happens."""

    def __init__(self, session: Session, host: Host, system: System, consent: Consent) -> None:
        self._session = session
        self._machine = session.machine
        self._host = host
        self._consent = consent
        self._own_services = tuple(dict.fromkeys((system.fabric_service, *OWN_SERVICES)))
        self._restarts = contextlib.ExitStack()
        self._was_active: list[str] = []
        self._stack = modules.loaded_stack(self._machine)
        self._majors = device_files.major_numbers(self._machine)
        self._saved: Saved = {}
        self._unloaded = False
        self.loaded = False

    def __enter__(self) -> ModuleSwap:
        return self

    def __exit__(self, *_details: object) -> None:
        try:
            self._restarts.close()
        except GpufleetError as error:
            # It must not hide why the change failed, and a service has no driver to use after a removal.
            self._session.warnings.append(f"A service did not start again: {error}")

    @property
    def saved(self) -> Saved:
        """The layout and settings, as `remember` has seen them."""
        return self._saved

    def remember(self, host: Host) -> None:
        """Call this before the packages change, after which the old module answers no more."""
        self._host = host
        self._was_active = [name for name in self._own_services if systemd.is_active(self._machine, name)]
        saved = snapshot(self._session, host) if host.answers else store.load_saved(self._machine)
        self._saved = without(saved, pending_modes(host))

    def unload(self, stop_services: Iterable[str]) -> None:
        # Stopping Fabric Manager would break a job that has started since the plan.
        if reasons := self._session.observe().busy_reasons():
            raise Deferred(f"The module was not unloaded, since {listed(reasons)}.")
        self._session.gpus.close()
        try:
            self._restarts.enter_context(stopped(self._session, stop_services))
            self._unload()
        except GpufleetError as error:
            self._start_daemons(self._was_active)
            raise StillLoaded(f"The module cannot be unloaded: {error}") from error

    def load(self, version: str) -> None:
        self._session.gpus.close()
        try:
            self._load()
        except GpufleetError as error:
            raise GpufleetError(f"Driver {version} does not load: {error}") from error
        host = self._session.observe()
        if not host.answers or host.driver.loaded != version:
            problem = host.driver.error or f"module {host.driver.loaded} is loaded"
            raise GpufleetError(f"Driver {version} was loaded, but does not work: {problem}.")
        answered = {gpu.pci_address for gpu in self._host.gpus if gpu.error is None}
        silent = [gpu for gpu in host.gpus if gpu.error]
        if len(silent) == len(host.gpus) or any(gpu.pci_address in answered for gpu in silent):
            named = listed(f"{gpu.label} ({gpu.error})" for gpu in silent)
            raise GpufleetError(f"Driver {version} was loaded, but does not answer for {named}.")

    def resume(self) -> None:
        """After a load: start the daemons that a boot would, and restore what the unload wiped."""
        if not self.loaded:
            # A package's scripts stop its daemon. It can run again if the libraries still fit the module.
            if self._was_active and self._session.observe().answers:
                self._start_daemons(self._was_active)
            return
        enabled = [name for name in self._own_services if systemd.is_enabled(self._machine, name)]
        self._start_daemons(dict.fromkeys([*self._was_active, *enabled]))
        if self._unloaded:
            restore(self._session, self._saved, self._consent)
        refresh_or_warn(self._session)

    def go_back(self) -> None:
        """Once the previous packages are back, run the previous module as before."""
        if self.loaded:
            self._session.gpus.close()
            self._unload()
        if self._unloaded and self._host.driver.loaded:
            self._load()
        self.resume()

    def _unload(self) -> None:
        for name in self._own_services:
            if systemd.is_active(self._machine, name):
                systemd.control(self._machine, "stop", name)
        modules.unload(self._machine)
        self._unloaded, self.loaded = True, False
        self._machine.remove(LOADED_OPTIONS_FILE)
        store.forget_clocks(self._machine)

    def _load(self) -> None:
        if self._host.fabric.required:
            note_fresh(self._machine)
        modules.load(self._machine, "nvidia", self._session.timeout)
        self.loaded = True
        self._machine.remove(LOADED_OPTIONS_FILE)
        # CUDA needs nvidia_uvm, and a container cannot load it for itself.
        for name in dict.fromkeys(["nvidia_uvm", *reversed(self._stack)]):
            try:
                self._load_above(name)
            except GpufleetError as error:
                self._session.warnings.append(f"The kernel module {name} did not load: {error}")
        device_files.renumber(self._machine, self._majors)
        self._majors = device_files.major_numbers(self._machine)

    def _load_above(self, name: str) -> None:
        machine, timeout = self._machine, self._session.timeout
        if other_modules.is_the_drivers(name):
            modules.load(machine, name, timeout)
            return
        if why := other_modules.load(machine, name, running_release(machine), timeout):
            raise GpufleetError(why)
        # A bare modprobe makes no device file for a module such as gdrdrv. Its service does.
        for unit in device_files.units_of(name):
            if systemd.is_active(machine, unit):
                systemd.control(machine, "restart", unit)

    def _start_daemons(self, names: Iterable[str]) -> None:
        for name in names:
            is_manager = "fabricmanager" in name
            # Without switches Fabric Manager only fails. With them, the wait for the fabric retries and reports.
            if (self._host.fabric.required or not is_manager) and not systemd.is_active(self._machine, name):
                with contextlib.suppress(GpufleetError):
                    systemd.control(self._machine, "start", fabric_service(self._machine) if is_manager else name)
