"""What tells a kernel's other troubles from the driver's."""

from __future__ import annotations

from ..._host.model.errors import Refused


class Unready(Refused):
    """A kernel lacks something other than the driver's module."""
