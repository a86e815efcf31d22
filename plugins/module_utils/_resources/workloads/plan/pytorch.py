"""Whether a PyTorch build can run on a GPU, by CUDA's rules, and which published build can."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from ...._host.model.advice import how_to_change_driver
from ...._host.model.gpu import Gpu, listed
from ...._host.model.host import DriverState, Host
from ...._host.model.versions import numeric
from ..model.pytorch import NEWEST, OLDEST_DRIVERS, OLDEST_PYTHON, RELEASES, WHEELS, Build, Installation

_ARCHITECTURE = re.compile(r"(sm|compute)_(\d+)(\d)([af]?)")
_INDEX = "https://download.pytorch.org/whl"
# Findings that another driver, or a repaired one, would clear.
DRIVER_CAUSES = ("no_driver", "old_driver")


@dataclass(frozen=True)
class Verdict:
    # None: it cannot be told.
    can_run: bool | None
    cause: str | None
    reason: str


@dataclass(frozen=True)
class Remedy:
    pip_install: str | None
    advice: str


def judge(installation: Installation, gpu: Gpu, driver: DriverState) -> Verdict:
    build = installation.build
    if installation.error:
        return Verdict(False, "not_importable", f"`import torch` fails with {installation.error}")
    if build.cuda is None:
        return Verdict(False, "no_cuda", f"PyTorch {build.version} is a {'ROCm' if build.rocm else 'CPU-only'} build")
    code = _code_for(build, gpu)
    if code is None and gpu.compute_capability and build.architectures:
        reason = f"it has no kernel image for compute capability {gpu.compute_capability}"
        return Verdict(False, "architecture", f"{reason}, only {listed(build.architectures)}")
    if driver.status != "ok" or gpu.error:
        return Verdict(False, "no_driver", str(gpu.error or driver.error))
    if needed := _driver_needed(build, code, driver):
        return Verdict(
            False, "old_driver", f"it is built for CUDA {build.cuda} and needs {needed}, not {driver.loaded}"
        )
    if code is None:
        return Verdict(None, "unknown", "the build's architectures or the GPU's compute capability are not known")
    return Verdict(True, None, f"it runs {code}" + (", compiled at first use" if code.startswith("compute") else ""))


def remedy(installation: Installation, host: Host, verdicts: Sequence[Verdict]) -> Remedy | None:
    """One build for all of the host's GPUs, with the present driver if there is such a build."""
    causes = {verdict.cause for verdict in verdicts if verdict.can_run is False}
    if not causes:
        return None
    if causes == {"no_driver"}:
        return Remedy(None, "Repair the driver or the GPU first.")
    gpus = [gpu for gpu in host.working_gpus if gpu.compute_capability]
    builds = ((wheels.index, wheels.build_for(installation.machine)) for wheels in WHEELS)
    needs = {
        index: next(filter(None, (_driver_needed(build, _code_for(build, gpu), host.driver) for gpu in gpus)), None)
        for index, build in builds
        if build.architectures and all(_code_for(build, gpu) for gpu in gpus)
    }
    index = min(needs, key=lambda each: needs[each] is not None, default=None)
    if causes <= set(DRIVER_CAUSES) and (index is None or needs[index]):
        return Remedy(None, f"Upgrade the driver, {how_to_change_driver(host)}.")
    if index is None:
        capabilities = ";".join(sorted({str(gpu.compute_capability) for gpu in gpus}, key=numeric))
        return Remedy(
            None, f"No published build is known to fit. Build one with TORCH_CUDA_ARCH_LIST='{capabilities}'."
        )
    if numeric(installation.python_version) < numeric(OLDEST_PYTHON):
        line = _pip_line("python3", NEWEST, index)
        first = f"Make a new environment with Python {OLDEST_PYTHON} or later, and in it run"
    else:
        line, first = _pip_line(installation.interpreter, _release_for(installation.build), index), "Run"
    return Remedy(line, f"{first}: {line}" + (f" (it also needs {needs[index]})" if needs[index] else ""))


def summary(path: str, host: Host, verdicts: Sequence[Verdict], cure: Remedy) -> str:
    gpus: dict[str, list[str]] = {}
    for gpu, verdict in zip(host.working_gpus, verdicts):
        if verdict.can_run is False:
            gpus.setdefault(verdict.reason, []).append(gpu.label.split()[1])
    findings = (f"PyTorch in {path} cannot run on GPU {listed(names)}: {reason}." for reason, names in gpus.items())
    return " ".join((*findings, cure.advice))


def _code_for(build: Build, gpu: Gpu) -> str | None:
    """The best of the build's architectures that the GPU runs: a binary before PTX, and then the nearest."""
    if not gpu.compute_capability:
        return None
    capability = numeric(gpu.compute_capability)
    usable = []
    for parts in filter(None, map(_ARCHITECTURE.fullmatch, build.architectures)):
        target, is_binary, suffix = (int(parts[2]), int(parts[3])), parts[1] == "sm", parts[4]
        if suffix == "a":
            runs = target == capability
        else:
            # Only plain PTX crosses into a later major version. An "f" ties it to its family.
            runs = target <= capability and (target[0] == capability[0] or not (is_binary or suffix))
        if runs:
            usable.append((is_binary, target, parts[0]))
    return max(usable)[2] if usable else None


def _driver_needed(build: Build, code: str | None, driver: DriverState) -> str | None:
    if not (build.cuda and driver.loaded):
        return None
    cuda, supported = numeric(build.cuda)[:2], numeric(driver.cuda or "")
    oldest = OLDEST_DRIVERS.get(cuda[0])
    if oldest and numeric(driver.loaded) < numeric(oldest):
        return f"driver {oldest} or later"
    # A driver cannot compile the PTX of a CUDA that is newer than itself, even within one major version.
    compiles = (code or "").startswith("compute")
    if supported and (supported < cuda if compiles else supported[0] < cuda[0]):
        return f"a driver that supports CUDA {build.cuda}" + (" to compile its PTX" if compiles else "")
    return None


def _release_for(build: Build) -> str:
    found = re.match(r"(\d+\.\d+)\.\d+(?=\+|$)", build.version or "")
    return found[0] if found and found[1] in RELEASES else NEWEST


def _pip_line(interpreter: str, release: str, index: str) -> str:
    # Without the part after the plus sign, pip would take another build of that release for good enough.
    return shlex.join(
        [interpreter, "-m", "pip", "install", f"torch=={release}+{index}", "--index-url", f"{_INDEX}/{index}"]
    )
