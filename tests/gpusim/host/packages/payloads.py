"""The files and scripts of the stand-in packages, whatever their format."""

import functools
import tempfile
from collections.abc import Callable
from pathlib import Path

from gpusim import install
from gpusim.host.cache import digest
from gpusim.host.guest import module_file
from gpusim.host.guest.paths import CODE, MACHINE, TOOLS, launcher
from gpusim.host.packages.model import Files, Link, Payload

RUNTIME = install.Runtime(python="/usr/bin/python3", code=CODE, machine=MACHINE)
UNITS = "/usr/lib/systemd/system"
WHEN_BOOTED = "[ ! -d /run/systemd/system ] ||"
RELOAD = f"{WHEN_BOOTED} systemctl daemon-reload\n"
BUILD_MODULES = "[ ! -x /usr/sbin/dkms ] || [ ! -e /lib/modules/{0}/build ] || dkms autoinstall -k {0} || true\n"
WANTED_AT_BOOT = "\n[Install]\nWantedBy=multi-user.target\n"


def gpu_layer_recipe() -> str:
    return digest([Path(install.__file__), *install.PACKAGE.glob("*/*.[ch]"), Path(module_file.__file__)])


@functools.cache
def libraries(version: str, folder: str) -> Payload:
    staged = _staged(lambda root: install.install_library(root, version, RUNTIME))
    files = {path.replace(f"/{install.LIBRARY_FOLDER}", folder): content for path, content in staged.items()}
    return Payload(files, after_install="ldconfig\n", after_removal="ldconfig\n")


@functools.cache
def smi() -> Payload:
    return Payload(_staged(lambda root: install.install_nvidia_smi(root, RUNTIME)))


def dkms() -> Payload:
    return Payload({"/usr/sbin/dkms": launcher("dkms"), "/usr/lib/dkms/common.postinst": launcher("dkms", "postinst")})


def compiler(program: str, major: int) -> Payload:
    return Payload({f"/usr/bin/{program}": f"#!/bin/sh\necho {major}\n"})


def signed_modules(version: str, flavour: str, release: str, name: str) -> Payload:
    folder = f"usr/lib/modules/{release}/kernel/{name}"
    files = _staged(
        lambda root: module_file.write_modules(root / folder, version, flavour, release, signer="Canonical Ltd.")
    )
    index = f"[ ! -e /boot/vmlinuz-{release} ] || depmod {release}\n"
    return Payload(files, after_install=index, after_removal=index)


def module_source(name: str, version: str, flavour: str, needs: str = "") -> Payload:
    """`needs` is a program that the build calls, and that no dependency brings."""
    folder = f"/usr/src/{name}-{version}"
    settings = f'PACKAGE_NAME="{name}"\nPACKAGE_VERSION="{version}"\nAUTOINSTALL="yes"\n'
    code = "kernel-open" if flavour == "open" else "kernel"
    return Payload({f"{folder}/dkms.conf": settings, f"{folder}/{code}/Makefile": needs})


def module_build(name: str, version: str) -> Payload:
    return Payload(
        after_install=f"/usr/lib/dkms/common.postinst {name} {version}\n",
        before_removal=f"dkms remove {name}/{version} --all || true\n",
    )


def nouveau_blacklist(rebuild_initramfs: str) -> Payload:
    blacklist = "blacklist nouveau\nblacklist lbm-nouveau\n"
    return Payload({"/usr/lib/modprobe.d/nvidia-graphics-drivers.conf": blacklist}, f"{rebuild_initramfs}\n")


def kernel_image(release: str, make_bootable: str, config: str = "") -> Payload:
    indexes = ("modules.order", "modules.builtin", "modules.builtin.modinfo")
    files: Files = {f"/usr/lib/modules/{release}/{name}": "" for name in indexes}
    files[f"/boot/vmlinuz-{release}"] = f"Linux {release}\n"
    files[f"/boot/config-{release}"] = config
    return Payload(files, f"depmod {release}\n{BUILD_MODULES.format(release)}{make_bootable}\n")


def kernel_headers(release: str, prefix: str) -> Payload:
    folder = f"/usr/src/{prefix}{release}"
    files: Files = {f"{folder}/Makefile": "", f"/usr/lib/modules/{release}/build": Link(folder)}
    return Payload(files, f"[ ! -e /boot/vmlinuz-{release} ] || {BUILD_MODULES.format(release)}")


def persistenced() -> Payload:
    """NVIDIA's unit, which turns persistence mode on and is enabled by its package."""
    return _persistenced("", "--verbose", WANTED_AT_BOOT) + _enables("nvidia-persistenced.service")


def persistenced_on_demand() -> Payload:
    """Ubuntu's unit, which comes with the device and leaves persistence mode off."""
    unit = "nvidia-persistenced.service"
    links: Files = {f"{UNITS}/gpusim-driver-bound.target.wants/{unit}": Link(f"../{unit}")}
    return _persistenced("StopWhenUnneeded=true\n", "--no-persistence-mode --verbose", "") + Payload(links)


def fabric_manager(version: str) -> Payload:
    """The package neither enables nor starts the unit, and an upgrade leaves the old process running."""
    unit = (
        "[Unit]\nDescription=NVIDIA fabric manager service\n\n[Service]\nType=forking\n"
        "ExecStart=/usr/bin/nv-fabricmanager -c /usr/share/nvidia/nvswitch/fabricmanager.cfg\n"
        f"ExecStopPost={TOOLS}/bin/stopped nv-fabricmanager\n{WANTED_AT_BOOT}"
    )
    files: Files = {
        "/usr/bin/nv-fabricmanager": (
            f'#!/bin/sh\ncase $1 in -v | --version) echo "Fabric Manager version is : {version}"; exit; esac\n'
            f'exec {TOOLS}/bin/fabric-manager {version} "$@"\n'
        ),
        "/usr/share/nvidia/nvswitch/fabricmanager.cfg": "FABRIC_MODE=0\n",
    }
    return Payload(files) + _service("nvidia-fabricmanager.service", unit)


def subnet_manager() -> Payload:
    return Payload({"/opt/nvidia/nvlsm/sbin/nvlsm": "#!/bin/sh\n"})


def fabric_manager_library(version: str, folder: str) -> Payload:
    """A linker script, which ldconfig passes over without complaint."""
    name = f"libnvidia-fmdrv.so.{version}"
    return Payload({f"{folder}/{name}": "/* GNU ld script */\n", f"{folder}/libnvidia-fmdrv.so.1": Link(name)})


def starts(unit: str) -> Payload:
    return _enables(unit) + Payload(after_install=f"{WHEN_BOOTED} systemctl restart {unit} || true\n")


def _enables(unit: str) -> Payload:
    return Payload(after_install=f"systemctl enable --quiet --no-reload {unit}\n")


def _persistenced(unit_settings: str, options: str, install_section: str) -> Payload:
    unit = (
        f"[Unit]\nDescription=NVIDIA Persistence Daemon\n{unit_settings}\n[Service]\nType=forking\n"
        f"ExecStart=/usr/bin/nvidia-persistenced --user nvidia-persistenced {options}\n"
        f"ExecStopPost={TOOLS}/bin/stopped nvidia-persistenced\n{install_section}"
    )
    program = Payload({"/usr/bin/nvidia-persistenced": launcher("daemons", "persistenced")})
    return program + _service("nvidia-persistenced.service", unit)


def _service(name: str, unit: str) -> Payload:
    stop = f"{WHEN_BOOTED} systemctl stop {name} || true\n"
    return Payload({f"{UNITS}/{name}": unit}, after_install=RELOAD, after_removal=stop + RELOAD)


def _staged(write: Callable[[Path], None]) -> Files:
    with tempfile.TemporaryDirectory() as scratch:
        write(Path(scratch))
        return {
            str(path).removeprefix(scratch): Link(str(path.readlink())) if path.is_symlink() else path.read_bytes()
            for path in sorted(Path(scratch).rglob("*"))
            if not path.is_dir()
        }
