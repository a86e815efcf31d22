"""A PyTorch installation as observed, and the builds that PyTorch publishes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Build:
    version: str | None = None
    # None: it was built without CUDA.
    cuda: str | None = None
    rocm: str | None = None
    # Such as sm_86 for a binary, and compute_90 for PTX.
    architectures: tuple[str, ...] = ()


@dataclass(frozen=True)
class Installation:
    interpreter: str
    python_version: str
    machine: str
    build: Build
    # Why `import torch` fails.
    error: str | None = None


@dataclass(frozen=True)
class Wheels:
    cuda: str
    # By the host's processor.
    architectures: Mapping[str, str]

    @property
    def index(self) -> str:
        return f"cu{self.cuda.replace('.', '')}"

    def build_for(self, machine: str) -> Build:
        return Build(cuda=self.cuda, architectures=tuple(self.architectures.get(machine, "").split()))


# The releases that WHEELS describes, from PyTorch's RELEASE.md. That lists PTX too, which 2.14.1+cu130 does not report.
RELEASES = ("2.12", "2.13", "2.14")
NEWEST = "2.14.1"
OLDEST_PYTHON = "3.10"
WHEELS = (
    Wheels(
        "13.0",
        {
            "x86_64": "sm_75 sm_80 sm_86 sm_90 sm_100 sm_120",
            "aarch64": "sm_80 sm_90 sm_100 sm_110 sm_120",
        },
    ),
    Wheels("12.6", {"x86_64": "sm_50 sm_60 sm_70 sm_75 sm_80 sm_86 sm_90", "aarch64": "sm_80 sm_90"}),
)
# Binaries of any minor version of CUDA run from the first driver of its major version on.
OLDEST_DRIVERS = {11: "450.80.02", 12: "525", 13: "580"}
