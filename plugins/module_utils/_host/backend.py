"""The narrow interface that NVML and nvidia-smi both stand behind. GPUs are named by PCI address."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from .model.errors import DeviceError, reason_for
from .model.gpu import Gpu, MigProfile

T = TypeVar("T")


@dataclass(frozen=True)
class Reading:
    cuda: str | None
    gpus: tuple[Gpu, ...]


class Backend(Protocol):
    """Every method raises DeviceError when the driver says no. A return proves nothing: read again."""

    def read(self, addresses: Sequence[str]) -> Reading:
        """All GPUs that the driver has, and, with their error, those at `addresses` that it does not answer for."""

    def read_serials(self, addresses: Sequence[str]) -> dict[str, str]:
        """Of those that have one. Few runs need them, so `read` leaves them out."""

    def set_ecc(self, address: str, enabled: bool) -> None: ...

    def set_mig_mode(self, address: str, enabled: bool) -> None:
        """Returns normally if the mode is left pending."""

    def create_instance(self, address: str, profile: MigProfile, start: int) -> int:
        """Returns the new GPU instance's ID."""

    def destroy_instance(self, address: str, instance_id: int) -> None: ...

    def create_device(self, address: str, instance_id: int, slices: int) -> None:
        """Of the compute profiles with that many slices, takes the one of which most fit, then the most SMs."""

    def destroy_device(self, address: str, instance_id: int, compute_instance_id: int) -> None: ...

    def set_persistence_mode(self, address: str, enabled: bool) -> None: ...

    def set_power_limit(self, address: str, watts: float) -> None: ...

    def set_compute_mode(self, address: str, mode: int) -> None: ...

    def set_locked_clocks(self, address: str, clocks: tuple[int, int] | None) -> None:
        """The lowest and highest graphics clock, or None to unlock."""

    def set_application_clocks(self, address: str, clocks: tuple[int, int]) -> None: ...


class Fields:
    """Reads a GPU's fields one by one, so that a field that fails costs only itself."""

    def __init__(self) -> None:
        self.unavailable: dict[str, str] = {}

    def get(self, path: str, read: Callable[[], T]) -> T | None:
        try:
            return read()
        except DeviceError as error:
            self.unavailable[path] = reason_for(error.code)
            return None
