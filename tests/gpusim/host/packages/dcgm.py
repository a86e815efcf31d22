"""DCGM: one package in version 3, a core and plugins for each CUDA in 4, and many small parts from 4.7 on."""

from collections.abc import Iterator
from dataclasses import replace

from gpusim.host.guest.paths import TOOLS, launcher
from gpusim.host.packages.cuda import as_rpm
from gpusim.host.packages.model import Package, Payload
from gpusim.host.packages.payloads import WANTED_AT_BOOT, _service

THIRD, FOURTH = "datacenter-gpu-manager", "datacenter-gpu-manager-4"
# With the versions of CUDA that each has plugins for.
VERSIONS = {"4.2.3-1": (12,), "4.6.1-1": (12, 13), "4.7.0-1": (12, 13), "4.7.1-2": (12, 13)}


def packages(*, uses_rpm: bool) -> Iterator[Package]:
    plugins = Payload({f"/usr/share/nvidia-validation-suite/plugins/cuda{major}/Software": "" for major in (11, 12)})
    yield Package(THIRD, "1:3.3.9-1" if uses_rpm else "1:3.3.9", [], _client("3.3.9") + _engine() + plugins)
    for version, majors in VERSIONS.items():
        yield from (as_rpm(each) if uses_rpm else each for each in _fourth(version, majors))


def _fourth(version: str, majors: tuple[int, ...]) -> Iterator[Package]:
    def exactly(*names: str) -> list[str]:
        return [f"{name} (= 1:{version})" for name in names]

    def part(name: str, *needs: str, payload: Payload | None = None, recommends: str = "") -> Package:
        weak = exactly(recommends) if recommends else []
        return Package(name, f"1:{version}", exactly(*needs), payload or Payload(), recommends=weak)

    upstream, core, proprietary = version.partition("-")[0], f"{FOURTH}-core", f"{FOURTH}-proprietary"
    if is_split := upstream >= "4.7":
        earlier = [f"{core} (<< 1:4.7)"]
        parts = [part("libdcgm"), part(f"{FOURTH}-module-diag", "libdcgm"), part(f"{FOURTH}-module-health", "libdcgm")]
        for name, payload in (("dcgmi", _client(upstream)), ("nv-hostengine", _engine())):
            parts.append(replace(part(name, "libdcgm", payload=payload), takes_files_of=earlier))
        yield from parts
        whole = part(core, *(each.name for each in parts), recommends=proprietary)
    else:
        whole = part(core, payload=_client(upstream) + _engine(), recommends=proprietary)
    yield replace(whole, conflicts=[THIRD])
    yield part(proprietary, core)
    for major in majors:
        name, closed = f"{FOURTH}-cuda{major}", f"{proprietary}-cuda{major}"
        plugins = Payload({f"/usr/libexec/{FOURTH}/plugins/cuda{major}/Software": ""})
        libraries = [f"{name}-cublas"] * is_split
        yield from map(part, libraries)
        yield part(name, core, *libraries, payload=plugins, recommends=closed)
        yield part(closed, name)


def _client(version: str) -> Payload:
    return Payload(
        {"/usr/bin/dcgmi": launcher("dcgm", "dcgmi").replace("sys.argv[1:]", f"[{version!r}, *sys.argv[1:]]")}
    )


def _engine() -> Payload:
    """The package neither enables nor starts the unit, and an upgrade leaves the old process running."""
    unit = (
        "[Unit]\nDescription=NVIDIA DCGM service\n\n[Service]\nType=forking\nExecStart=/usr/bin/nv-hostengine\n"
        f"ExecStopPost={TOOLS}/bin/stopped\n{WANTED_AT_BOOT}Alias=dcgm.service\n"
    )
    program = Payload({"/usr/bin/nv-hostengine": f"#!/bin/sh\nexec {TOOLS}/bin/holder nv-hostengine\n"})
    return program + _service("nvidia-dcgm.service", unit)
