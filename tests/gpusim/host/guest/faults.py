"""Carries out a fault inside the host: `fault NAME OPTIONS`, with the options as JSON."""

import fcntl
import json
import os
import re
import shutil
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from gpusim.host.guest import kmod, modprobe_config, unpackaged
from gpusim.host.guest.kernel_view import RIVALS
from gpusim.host.guest.module_file import write_module, write_modules
from gpusim.host.guest.paths import DEB_LIBRARIES, RPM_LIBRARIES, SHARED, TOOLS
from gpusim.host.guest.system import FAULTS, installed_kernels, machine, running_kernel
from gpusim.unpackaged import OPERATOR_CONTAINER

Options = dict[str, str]
ON_DEBIAN = Path("/etc/debian_version").exists()
SECURE_BOOT = Path(SHARED, "firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c")
DAEMONS = ("nvidia-persistenced", "nvidia-dcgm", "nvsm")
# The parts of a driver's set that a .run installer or an image's own driver does not replace.
KEPT_PACKAGES = "container|fabric|fmdrv|nscq"


def main(argv: list[str]) -> int:
    name, options = argv[0], json.loads(argv[1])
    # The stand-in programs look here. For several faults that is all there is to do.
    (FAULTS / name.replace("nova", "nova_core")).write_text(json.dumps(options))
    if name in ACTIONS:
        ACTIONS[name](options)
    return 0


def hold_dpkg_lock(argv: list[str]) -> int:
    """Returns once a child holds the locks."""
    ready, tell = os.pipe()
    if os.fork() == 0:
        for name in ("lock-frontend", "lock"):
            fcntl.lockf(os.open(f"/var/lib/dpkg/{name}", os.O_WRONLY | os.O_CREAT), fcntl.LOCK_EX)
        Path("/proc/self/comm").write_text("unattended-upgr")
        os.close(tell)
        time.sleep(int(argv[0]))
    else:
        os.close(tell)
        os.read(ready, 1)
    return 0


def _run(*argv: str) -> str:
    return subprocess.run(argv, check=True, stdout=subprocess.PIPE, text=True).stdout


def _installed(pattern: str) -> list[str]:
    if not ON_DEBIAN:
        names = _run("rpm", "--query", "--all").split()
    else:
        rows = _run("dpkg-query", "--show", "--showformat=${Package} ${db:Status-Status}\n").splitlines()
        names = [row.split()[0] for row in rows if row.endswith(" installed")]
    return [name for name in names if re.search(pattern, name)]


def _remove(packages: list[str]) -> None:
    if packages:
        _run(*(("dpkg", "--purge", "--force-depends") if ON_DEBIAN else ("rpm", "--erase", "--nodeps")), *packages)


def _stop(*units: str) -> None:
    subprocess.run(["systemctl", "stop", *units], capture_output=True)  # most hosts have only some of them


def _stop_fabric_manager() -> None:
    _stop("nvidia-fabricmanager", OPERATOR_CONTAINER)
    machine.set_fabric_manager(False)


def _unload_driver() -> None:
    _stop_fabric_manager()
    _stop(*DAEMONS, "work-*")
    for name in ("nvidia_drm", "nvidia_modeset", "nvidia_uvm", "nvidia", *RIVALS):
        if name in kmod.view.loaded():
            _run("rmmod", name)


def _replace_library(options: Options) -> None:
    """Behind the package manager's back, as a .run installer would."""
    link = Path(DEB_LIBRARIES if ON_DEBIAN else RPM_LIBRARIES, "libnvidia-ml.so.1")
    library = link.resolve(strict=True).rename(link.with_name(f"libnvidia-ml.so.{options['library']}"))
    link.unlink()
    link.symlink_to(library.name)


def _new_kernel(options: Options) -> None:
    _run("apt-get" if ON_DEBIAN else "dnf", "install", "-y", *options["packages"].split())


def _no_headers(_: Options) -> None:
    _remove(_installed(r"^linux-headers-|^kernel[\d.]*-devel"))
    _run(*(("apt-get", "update") if ON_DEBIAN else ("dnf", "clean", "expire-cache")))


def _secure_boot(_: Options) -> None:
    SECURE_BOOT.parent.mkdir(parents=True, exist_ok=True)
    SECURE_BOOT.write_bytes(b"\x06\0\0\0\x01")


def _bind_rival(module: str) -> None:
    _unload_driver()
    kmod.view.add(module)
    for kernel in installed_kernels():
        modprobe_config.initramfs(kernel).write_text(modprobe_config.HEADING)


def _replace_packages(install: Callable[[Options], None], options: Options, kept: str = KEPT_PACKAGES) -> None:
    _unload_driver()
    driver = [name for name in _installed("nvidia|libcuda|cuda-drivers") if not name.startswith("linux-")]
    _remove([name for name in driver if not re.search(kept, name)])
    install(options)
    if machine.read().nvswitches:
        subprocess.run(["systemctl", "start", "nvidia-fabricmanager"], capture_output=True)  # it may not match


def _archived_module(_: Options) -> None:
    """As on EKS's image: the package says proprietary, and an open module from an archive is what loads."""
    version, kernel = machine.read().module or "", running_kernel()
    _unload_driver()
    write_modules(Path(_run("modinfo", "-n", "nvidia").strip()).parent, version, "open", kernel)
    _run("modprobe", "nvidia_uvm")


def _other_module(options: Options) -> None:
    name, kernel = options["name"], running_kernel()
    folder = Path("/lib/modules", kernel, "updates/kernel/fs")
    write_module(folder, name, {"version": "2.15.6", "license": "GPL", "depends": options.get("uses", "")}, kernel)
    _run("depmod", kernel)
    _run("modprobe", name)


def _dpkg_lock(options: Options) -> None:
    _run("systemd-run", "--quiet", "--collect", "-pType=forking", f"{TOOLS}/bin/hold-dpkg-lock", options["seconds"])


def _half_configured(_: Options) -> None:
    """Leave the journal entry of a dpkg that was killed in a postinst script."""
    package = (_installed("^nvidia.*-dkms") or ["wireless-regdb"])[0]
    entry = _run("dpkg-query", "--status", package).replace("install ok installed", "install ok half-configured")
    Path("/var/lib/dpkg/updates/0000").write_text(entry)
    for module in Path("/var/lib/dkms").glob("*/*/source"):
        _run("dkms", "remove", "/".join(module.parts[-3:-1]), "-k", running_kernel())


def _repair(_: Options) -> None:
    for file in FAULTS.iterdir():
        file.unlink()
    shutil.rmtree(SECURE_BOOT.parents[1], ignore_errors=True)


ACTIONS: dict[str, Callable[[Options], None]] = {
    "new-kernel": _new_kernel,
    "no-headers": _no_headers,
    "secure-boot": _secure_boot,
    "nouveau": lambda _: _bind_rival("nouveau"),
    "nova": lambda _: _bind_rival("nova_core"),
    "runfile": lambda options: _replace_packages(unpackaged.install_runfile, options),
    "gpu-operator": lambda options: _replace_packages(unpackaged.start_operator, options, kept="container"),
    "image-driver": lambda options: _replace_packages(unpackaged.install_image, options),
    "archived-module": _archived_module,
    "other-module": _other_module,
    "dpkg-lock": _dpkg_lock,
    "half-configured": _half_configured,
    "fabric-stuck": lambda _: machine.set_fabric_manager(False),
    "repair": _repair,
    "unloaded": lambda _: _unload_driver(),
    "fabric-down": lambda _: _stop_fabric_manager(),
    "mismatch": _replace_library,
}
