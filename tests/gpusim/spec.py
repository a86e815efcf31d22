"""What `gpusim up` is asked for: NAME=MODEL[,driver=VERSION|none][,os=ubuntu|rocky][,KEY=VALUE...]."""

import re
from dataclasses import dataclass

from gpusim.errors import SimulatorError
from gpusim.models import HostModel, load_host_model

OPERATING_SYSTEMS = ("ubuntu", "ubuntu2204", "ubuntu2604", "debian", "rocky", "rocky8", "rocky10", "al2023")


@dataclass(frozen=True)
class HostSpec:
    """One host, with its model's defaults filled in."""

    name: str
    model: HostModel
    driver: str | None
    os: str
    options: dict[str, str]  # every other key, for the layer that starts the host


def parse_options(words: list[str]) -> dict[str, str]:
    options = {}
    for word in words:
        key, equals, value = word.partition("=")
        if not (key and equals and value):
            raise SimulatorError(f"'{word}' is not KEY=VALUE")
        options[key] = value
    return options


def checked_version(version: str) -> str:
    if not re.fullmatch(r"\d{3}\.\d+(\.\d+)?", version):
        raise SimulatorError(f"'{version}' is not a full driver version such as 580.178.04")
    return version


def _driver_version(given: str, model: HostModel) -> str | None:
    """It takes what gpu_driver_version takes, so that a scenario can pass that on."""
    from gpusim.host.packages.model import NVIDIA_RELEASES  # the host layer imports this file

    if given in ("none", "installed"):
        return model.driver if given == "installed" else None
    of_branch = [each.version for each in NVIDIA_RELEASES if each.has_driver and each.version.startswith(f"{given}.")]
    return of_branch[-1] if of_branch and given.isdigit() else checked_version(given)


def parse_spec(text: str) -> HostSpec:
    """Parse one host. `gpus=a100-40gb+t4*2` replaces the model's GPUs."""
    first, *rest = text.split(",")
    name, _, model_name = first.partition("=")
    if not (re.fullmatch(r"[A-Za-z0-9][\w.-]*", name) and model_name):
        raise SimulatorError(f"'{text}' does not start with NAME=MODEL, where a name has letters, digits and . _ -")
    options = parse_options(rest)
    model = load_host_model(model_name, options.pop("gpus", None))
    driver = _driver_version(options.pop("driver"), model) if "driver" in options else model.driver
    os = options.pop("os", "ubuntu")
    if os not in OPERATING_SYSTEMS:
        raise SimulatorError(f"unknown os '{os}'; choose from {', '.join(OPERATING_SYSTEMS)}")
    return HostSpec(name, model, driver, os, options)
