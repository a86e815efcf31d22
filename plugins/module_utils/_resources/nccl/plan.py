"""Chooses a build of NCCL. Only a package's version tells which CUDA it is for, as in 2.28.3-1+cuda13.0."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..._host.model.errors import Refused
from ..._host.model.gpu import listed
from ..._host.model.packages import Package
from ..._host.model.versions import in_order
from ..stack.model import begins_with, newest

NAMES = ("libnccl2", "libnccl-dev", "libnccl", "libnccl-devel", "libnccl-static")


def required_names(family: str | None) -> tuple[str, str]:
    """The library and its headers."""
    return ("libnccl", "libnccl-devel") if family == "rpm" else ("libnccl2", "libnccl-dev")


def cuda_of(package: Package) -> str | None:
    found = re.search(r"\+cuda(\d+\.\d+)", package.version)
    return found[1] if found else None


def library_of(installed: Sequence[Package]) -> Package | None:
    return next((each for each in installed if each.name in ("libnccl2", "libnccl")), None)


def fits(package: Package, version: str, cuda: str) -> bool:
    return begins_with(package.version, version) and cuda_of(package) == cuda


def is_whole(installed: Sequence[Package], names: Sequence[str], version: str, cuda: str) -> bool:
    has_all = set(names) <= {each.name for each in installed} and len({each.version for each in installed}) == 1
    return has_all and all(each.configured and fits(each, version, cuda) for each in installed)


def choose_build(
    offers: Sequence[Package], installed: Sequence[Package], names: Sequence[str], version: str, cuda: str
) -> str:
    """The installed one if it will do, and otherwise the newest that has all of these packages."""
    at_hand = (*offers, *installed)
    known = {(each.name, each.version) for each in at_hand}
    builds = [each for each in at_hand if all((name, each.version) in known for name in names)]
    fitting, library = [each.version for each in builds if fits(each, version, cuda)], library_of(installed)
    if chosen := library.version if library and library.version in fitting else newest(fitting):
        return chosen
    for_cuda = in_order(each.upstream for each in builds if cuda_of(each) == cuda)
    toolkits = in_order(cuda_of(each) or "" for each in builds if begins_with(each.version, version) and cuda_of(each))
    raise Refused(
        f"No repository of the host offers NCCL {version} for CUDA {cuda}."
        + f" For that CUDA, set gpu_nccl_version to one of {listed(for_cuda)}." * bool(for_cuda)
        + f" NCCL {version} is built for CUDA {listed(toolkits)}." * bool(toolkits)
    )
