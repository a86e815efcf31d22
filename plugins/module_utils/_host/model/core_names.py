"""Where a host keeps the core and nvidia-ml-py."""

from __future__ import annotations

RUNTIME_FOLDER = "/usr/local/lib/gpufleet"
# Serves a turn until it has passed its gates, and may install them.
TURN_FOLDER = "/run/gpufleet-core"
CORE = "core.zip"
BINDING = "pynvml.py"
PACKAGE = "gpufleet_core"
