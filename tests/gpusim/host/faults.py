"""Faults of a booted host's packages, kernel and services. Most are carried out inside it, by `guest.faults`."""

import json
import shutil
import subprocess
from pathlib import Path

from gpusim import unpackaged
from gpusim.errors import SimulatorError
from gpusim.host.distros import DISTROS
from gpusim.host.fleet import inside
from gpusim.host.guest.paths import DEB_LIBRARIES, REPOSITORIES, TOOLS
from gpusim.host.guest.system import UNLOGGED
from gpusim.host.packages import payloads
from gpusim.host.packages.archive_apt import metapackage_flavour
from gpusim.host.packages.repositories import copy_without
from gpusim.host.record import Host
from gpusim.host.tree import write_tree
from gpusim.lifecycle import default_flavour
from gpusim.spec import checked_version

# Each fault's options. A trailing ! marks one that is required.
FAULTS = {
    "dkms-fail": "version",
    "bad-driver": "version!",
    "bad-kernel": "release!",
    "initramfs-fail": "",
    "other-module": "name! uses",
    "new-kernel": "headers",
    "no-headers": "",
    "secure-boot": "enrolled",
    "nouveau": "",
    "nova": "",
    "runfile": "version",
    **unpackaged.FAULTS,
    "archived-module": "",
    "dpkg-lock": "seconds!",
    "half-configured": "",
    "fm-slow": "seconds!",
    "fabric-stuck": "",
    "withdraw": "version! package",
    "publish": "version! package",
    "repair": "",
    # The GPU layer has these too. On a booted host they involve its services and files.
    "unloaded": "",
    "fabric-down": "",
    "mismatch": "library!",
}


def inject(fleet: Path, name: str, fault: str, options: dict[str, str]) -> None:
    _check(fault, options)
    host = Host.load(fleet, name)
    distro, state = DISTROS[host.os], host.machine.read()
    if fault in ("withdraw", "publish"):
        _offer(host, f"{options.get('package', '*')}[_-]{options['version']}[-_.]*", fault == "publish")
        return
    if fault in ("dpkg-lock", "half-configured") and distro.uses_rpm:
        raise SimulatorError(f"{fault} needs a host with apt")
    if fault == "no-headers":
        package = f"{distro.kernel_package}-devel-" if distro.uses_rpm else "linux-headers-"
        _offer(host, f"{package}{state.kernel}*", False)
    elif fault == "new-kernel":
        newer = distro.kernels_for(metapackage_flavour(state.kernel))[1]
        image, headers = f"linux-image-{newer.release}", f"linux-headers-{newer.release}"
        if distro.uses_rpm:
            image, headers = (f"{distro.kernel_package}{part}-{newer.release}" for part in ("", "-devel"))
        if distro.id == "amzn":
            image += f" {distro.kernel_package}-modules-extra-{newer.release}"
        options = {"packages": image if options.get("headers") == "no" else f"{image} {headers}"}
    elif fault in ("runfile", *unpackaged.FAULTS):
        version = checked_version(options.get("version", state.module or unpackaged.DEFAULT_VERSION))
        options = {"seconds": unpackaged.OPERATOR_SECONDS, **options}
        options |= {"version": version, "flavour": default_flavour(state, version)}
        _stage_driver(host.shared / "unpackaged", fault, options)
    _run_tool(host, "fault", fault, json.dumps(options))


def follow_clients(fleet: Path, name: str) -> None:
    """After the GPU layer has added or removed jobs or holders, start or stop the processes behind them."""
    _run_tool(Host.load(fleet, name), "follow-clients")


def _stage_driver(folder: Path, fault: str, options: dict[str, str]) -> None:
    version, prefix = options["version"], unpackaged.checked_prefix(options.get("prefix", unpackaged.IMAGE_PREFIX))
    shutil.rmtree(folder, ignore_errors=True)
    if fault == "gpu-operator":
        unpackaged.write_container(folder, version, payloads.RUNTIME)
    elif fault == "image-driver":
        unpackaged.write_image(folder, prefix, version, payloads.RUNTIME)
    else:
        write_tree(folder, (payloads.libraries(version, DEB_LIBRARIES) + payloads.smi()).files)


def _check(fault: str, options: dict[str, str]) -> None:
    if fault not in FAULTS:
        raise SimulatorError(f"unknown host fault '{fault}'; choose from {', '.join(FAULTS)}")
    known = FAULTS[fault].replace("!", "").split()
    if unknown := sorted(set(options) - set(known)):
        raise SimulatorError(f"{fault} has no option '{unknown[0]}'; it takes {', '.join(known) or 'none'}")
    for key in known:
        if f"{key}!" in FAULTS[fault] and key not in options:
            raise SimulatorError(f"{fault} needs {key}=")
    if "library" in options:
        checked_version(options["library"])
    if not options.get("seconds", "0").isdigit():
        raise SimulatorError("seconds= takes a whole number")


def _offer(host: Host, pattern: str, offered: bool) -> None:
    """Change what the repositories hold. The host learns of it when it next refreshes its indexes."""
    original, file = Path(host.binds[REPOSITORIES]), host.folder / "withdrawn"
    if not any(original.rglob(pattern)):
        raise SimulatorError(f"no repository of '{host.name}' has a package that matches {pattern}")
    patterns = set(file.read_text().split()) if file.exists() else set()
    patterns = patterns - {pattern} if offered else patterns | {pattern}
    file.write_text("\n".join(sorted(patterns)))
    copy_without(original, host.shared / "repositories", patterns)


def _run_tool(host: Host, tool: str, *argv: str) -> None:
    command = inside(host, [f"{UNLOGGED}=1", f"{TOOLS}/bin/{tool}", *argv])
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise SimulatorError(f"{tool} failed on '{host.name}':\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
