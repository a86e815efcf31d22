"""How both back ends put a GPU's health together."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..._host.backend import Fields
from ..._host.model.errors import NOT_SUPPORTED, reason_for
from ..model.readings import GpuHealth


def read_fields(**readers: Callable[[], Any]) -> GpuHealth:
    fields = Fields()
    values = {name: fields.get(name, read) for name, read in readers.items()}
    unreadable = {name: why for name, why in fields.unavailable.items() if why != reason_for(NOT_SUPPORTED)}
    return GpuHealth(**values, unreadable=unreadable)
