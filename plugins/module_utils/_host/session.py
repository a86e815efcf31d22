"""One execution of a module: its way to the host, and the account of what it did."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Collection, Iterator
from typing import Any, TypeVar, cast

from .core_copy import Runtime
from .gpu_access import GpuAccess
from .machine import Machine, has_program
from .model.core_names import BINDING
from .model.host import DEFAULT_TIMEOUT, Host
from .model.plan import Difference, Plan, Step
from .model.platforms import as_declared
from .model.presence import ONLY_SOFTWARE, may_have_lost_gpus, require_expected_gpus
from .observe import observe

T = TypeVar("T")
# Longer than the boot restore may run.
_LOCK_TIMEOUT = 330


class Session:
    def __init__(
        self,
        *,
        backend: str = "auto",
        timeout: float = DEFAULT_TIMEOUT,
        check_mode: bool = False,
        lock_timeout: float = _LOCK_TIMEOUT,
        machine: Machine | None = None,
        shipped: Runtime | None = None,
    ) -> None:
        self.machine = machine or Machine()
        # The controller's core and nvidia-ml-py.
        self.shipped = shipped or Runtime({}, {})
        self.gpus = GpuAccess(self.machine, backend, timeout, self.shipped.files.get(BINDING))
        self.timeout = timeout
        self.check_mode = check_mode
        # Services that may be stopped, and so are not work.
        self.stop_services: tuple[str, ...] = ()
        # The operator's word on how many GPUs the host should have.
        self.expected_gpus: int | None = None
        # And on what it is.
        self.platform: str | None = None
        self.instance_type: str | None = None
        self.private_ip: str | None = None
        # The next look refuses a host that should have GPUs and has none.
        self.needs_gpus = False
        # Steps that were taken or, in check mode, would be. They are reported on failure too.
        self.steps: list[Step] = []
        self.warnings: list[str] = []
        self.shortfalls: list[str] = []
        self.differences: list[Difference] = []
        self.reboot_required = False
        self.provisional = False
        # A module's own results that are returned on failure too.
        self.results: dict[str, Any] = {}
        # What a plan has prepared for its steps, such as a trial of a repository.
        self.scratch = contextlib.ExitStack()
        self._shared: dict[type, object] = {}
        # Checks the host as the monitor does, given its folder and the ignored checks. Only a turn has the monitor.
        self.write_metrics: Callable[[str, Collection[str]], None] = _no_monitor
        self.last_seen: Host | None = None
        self._has_lock, self._lock_timeout = False, lock_timeout

    def observe(self) -> Host:
        """Read the host afresh."""
        host = self._look()
        if self.platform or self.instance_type or self.private_ip:
            host = as_declared(host, self.platform, self.instance_type, self.private_ip)
        if self.needs_gpus:
            self.needs_gpus = False  # What is lost in the middle of a change is that change's to report.
            require_expected_gpus(host)
        if may_have_lost_gpus(host) and ONLY_SOFTWARE not in self.warnings and has_program(self.machine, "nvidia-smi"):
            self.warnings.append(ONLY_SOFTWARE)
        self.last_seen, self._shared = host, {}
        return host

    def shared(self, kind: type[T], make: Callable[[], T]) -> T:
        """One of a kind for all the plans that rest on the latest look at the host."""
        if kind not in self._shared:
            self._shared[kind] = make()
        return cast("T", self._shared[kind])

    def _look(self) -> Host:
        return observe(self.machine, self.gpus, self.stop_services, self.expected_gpus)

    def close(self) -> None:
        self.scratch.close()
        self.gpus.close()

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the host's lock, except in check mode. Observe inside it."""
        if self.check_mode or self._has_lock:
            yield
            return
        with self.machine.locked(self._lock_timeout):
            self._has_lock = True
            try:
                yield
            finally:
                self._has_lock = False

    def admit(self, plan: Plan) -> bool:
        """Take a plan into the account, and say whether there are steps to run. Raises if it is blocked."""
        self.warnings += plan.warnings
        self.reboot_required = any(reboot.staged for reboot in plan.reboots)
        plan.raise_if_blocked()
        self.differences += plan.differences
        if self.check_mode:
            self.steps += plan.steps
            self.reboot_required = bool(plan.reboots)
            self.provisional = plan.provisional
        return bool(plan.steps) and not self.check_mode


def _no_monitor(_folder: str, _ignored: Collection[str]) -> None:
    raise NotImplementedError("Only a turn installs the monitor.")
