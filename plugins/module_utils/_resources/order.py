"""The order of a change, for planning, applying and rolling back."""

from __future__ import annotations

from .base import Resource
from .boot.resource import Boot, RuntimeFiles
from .cuda.resource import Cuda
from .dcgm.resource import Dcgm
from .driver.resource import Driver
from .ecc.resource import Ecc
from .kernel.resource import DefaultKernel
from .mig.resource import Mig, MigMode
from .monitor.resource import Monitor
from .nccl.resource import Nccl
from .rdma.resource import Rdma
from .reboot.resource import Reboot
from .settings.resource import Settings
from .updates.resource import Updates
from .workloads.resource import Containers, DeviceFiles, PyTorch

# What needs a reboot is staged while the old driver still answers, so that one reboot serves it all.
RESOURCES: tuple[type[Resource], ...] = (
    *(RuntimeFiles, Ecc, MigMode, Driver, Updates, DefaultKernel, Rdma),
    Reboot,
    *(Mig, Settings, Cuda, Nccl, Dcgm, Containers, DeviceFiles, PyTorch, Boot, Monitor),
)
