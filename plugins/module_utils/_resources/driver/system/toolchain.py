"""DKMS, the compiler and Secure Boot: what it takes to get a module that the kernel accepts."""

from __future__ import annotations

import re

from ...._host.kernels import compiler_of, initramfs_of
from ...._host.machine import Machine
from ...._host.model.errors import GpufleetError
from ...._host.model.system import Distribution
from ...._host.recording import recorded
from ...._packages.output import telling_lines
from ..model.system import Toolchain

_SECURE_BOOT = "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
_BUILD_TIMEOUT = 3600
_TELLING = r"(?i)\berror\b|compiler differs|was built by|you are using|\*\*\*|not found|no space left"


@recorded("toolchain")
def read_toolchain(machine: Machine, distribution: Distribution, release: str) -> Toolchain:
    # The variable's last byte is its value.
    secure_boot = (machine.read(_SECURE_BOOT) or "").endswith("\x01")
    if secure_boot and machine.which("mokutil"):
        secure_boot = "validation is disabled" not in machine.run(["mokutil", "--sb-state"]).stdout
    key = _signing_key(machine, distribution)
    compilers = {int(path.rpartition("-")[2]) for path in machine.glob("/usr/bin/gcc-[0-9][0-9]")}
    if machine.which("gcc"):
        compilers.update(map(int, re.findall(r"^\d+", machine.run(["gcc", "-dumpversion"]).stdout)))
    return Toolchain(
        secure_boot=secure_boot,
        signing_key=key,
        key_enrolled=secure_boot and _is_enrolled(machine, key),
        kernel_compiler=compiler_of(machine, release),
        compilers=frozenset(compilers),
    )


def build_module(machine: Machine, version: str, release: str) -> None:
    # The folder is nvidia-V, nvidia-srv-V, nvidia-open-V or nvidia-current-V, by source and branch.
    sources = machine.glob(f"/usr/src/nvidia*-{version}/dkms.conf")
    if not sources:
        raise GpufleetError(f"The packages of driver {version} left no DKMS source in /usr/src.")
    name = sources[0].split("/")[3].removesuffix(f"-{version}")
    # DKMS would reuse an earlier build of this version, which may be of the other flavour.
    machine.run(["dkms", "remove", "-m", name, "-v", version, "-k", release], timeout=_BUILD_TIMEOUT)
    done = machine.run(["dkms", "install", "--force", "-m", name, "-v", version, "-k", release], timeout=_BUILD_TIMEOUT)
    if done.rc:
        said = telling_lines(done.stdout + done.stderr, _TELLING)
        raise GpufleetError(f"DKMS could not build driver {version} for kernel {release}:\n{said}")


def failed_build_log(machine: Machine, version: str) -> str | None:
    """The lines that tell why. DKMS moves the log elsewhere after a build that works."""
    for path in machine.glob(f"/var/lib/dkms/nvidia*/{version}/build/make.log"):
        return f"From {path}:\n{telling_lines(machine.read(path) or '', _TELLING)}"
    return None


def rebuild_initramfs(machine: Machine, distribution: Distribution, release: str) -> None:
    if initramfs_of(machine, release):
        on_rpm = distribution.family == "rpm"
        command = ["dracut", "--force", "--kver", release] if on_rpm else ["update-initramfs", "-u", "-k", release]
        machine.run(command, timeout=_BUILD_TIMEOUT).check()


def _signing_key(machine: Machine, distribution: Distribution) -> str:
    files = ("/etc/dkms/framework.conf", *machine.glob("/etc/dkms/framework.conf.d/*.conf"))
    named: list[str] = re.findall(
        r"^mok_certificate=[\"']?([^\"'\s]+)", "\n".join(machine.read(f) or "" for f in files), re.M
    )
    if named:
        return named[-1]
    return "/var/lib/shim-signed/mok/MOK.der" if distribution.family == "ubuntu" else "/var/lib/dkms/mok.pub"


def _is_enrolled(machine: Machine, key: str) -> bool | None:
    if not machine.which("mokutil"):
        return None if machine.exists(key) else False
    # Its exit status means opposite things in different releases.
    return (
        re.search(r"already (enrolled|in db|in the built-in)", machine.run(["mokutil", "--test-key", key]).stdout)
        is not None
    )
