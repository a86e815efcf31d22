"""conda-forge's PyTorch for CPUs, whose gloo back end really sends an all-reduce over a network."""

import hashlib
import shutil

from support.data import skip_or_fail
from support.pythons import CACHE, built_once, create_conda_environment

SPECS = ("python=3.12", "pytorch=2.13.0=cpu_generic*")


def real_pytorch():
    """The environment's folder. It is built on first use."""
    if not shutil.which("micromamba"):
        skip_or_fail("micromamba is not installed, so PyTorch cannot be fetched")
    folder = CACHE / f"pytorch-{hashlib.sha256(repr(SPECS).encode()).hexdigest()[:10]}"
    with built_once(folder) as needed:
        if needed:
            create_conda_environment(folder, *SPECS)
    return folder
