"""Runs on a host, in a server that forks: the module `_core`, with the core imported beforehand."""

import gc

from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.core_copy import Runtime
from ansible_collections.gpufleet.nvidia.plugins.modules._core import main
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._runtime import DIGESTS, runtime_files

__all__ = ["RUNTIME", "Worker", "main"]

gc.disable()
RUNTIME = Runtime(DIGESTS, runtime_files())
RUNTIME.import_module("_operations")
Worker = RUNTIME.import_module("_host.worker").Worker
gc.enable()
