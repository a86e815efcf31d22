"""A stand-in for dkms, with the real one's state folders and status lines."""

import argparse
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from gpusim.host.guest.module_file import write_module, write_modules
from gpusim.host.guest.system import fail, fault_hits, installed_kernels, running_kernel

TREE = Path("/var/lib/dkms")
GOOD_LOG = "  CC [M]  nvidia/nv.o\n  LD [M]  nvidia.ko\n"
FAILED_LOG = """\
warning: the compiler differs from the one used to build the kernel
  The kernel was built by: x86_64-linux-gnu-gcc-12 12.3.0
  You are using:           cc 11.4.0
  CC [M]  nvidia/nv.o
cc: error: unrecognized command-line option '-ftrivial-auto-var-init=zero'
make[3]: *** [scripts/Makefile.build:243: nvidia/nv.o] Error 1
make: *** [Makefile:85: modules] Error 2
"""


@dataclass(frozen=True)
class Module:
    name: str
    version: str

    def __str__(self) -> str:
        return f"{self.name}/{self.version}"

    @property
    def folder(self) -> Path:
        return TREE / self.name / self.version

    @property
    def source(self) -> Path:
        return Path(f"/usr/src/{self.name}-{self.version}")

    def built(self, kernel: str) -> Path:
        return self.folder / kernel / "x86_64/module"

    def active_link(self, kernel: str) -> Path:
        return TREE / self.name / f"kernel-{kernel}-x86_64"

    def is_installed(self, kernel: str) -> bool:
        return self.active_link(kernel).resolve() == self.built(kernel).parent

    def kernels(self) -> list[str]:
        return sorted(path.parts[-3] for path in self.folder.glob("*/x86_64/module"))


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="dkms")
    parser.add_argument("action", choices=["status", "add", "build", "install", "autoinstall", "remove"])
    parser.add_argument("module", nargs="?", default="")
    parser.add_argument("-m", default="")
    parser.add_argument("-v", default="")
    parser.add_argument("-k", "--kernelver", dest="kernel")
    parser.add_argument("--version", action="version", version="dkms-3.2.1")
    for flag in ("--all", "--force", "-q"):
        parser.add_argument(flag, action="store_true")
    options = parser.parse_intermixed_args(argv)
    name, _, version = (options.module or options.m).partition("/")
    module = Module(name, version or options.v)
    kernel = (options.kernel or running_kernel()).split("/")[0]
    if options.action == "status":
        return _status(module, kernel if options.kernel else None)
    if options.action == "autoinstall":
        return max((_install(each, kernel) for each in _added() if not each.is_installed(kernel)), default=0)
    if not (module.name and module.version):
        return fail("Error! Arguments <module> and <module-version> are not specified.")
    if options.action == "remove":
        return _remove(module, module.kernels() if options.all else [kernel])
    if options.action == "add":
        return _add(module)
    return _add(module) or (_build if options.action == "build" else _install)(module, kernel)


def postinst(argv: list[str]) -> int:
    """What a package runs. It succeeds without building where a kernel has no headers."""
    module = Module(*argv[:2])
    status = _add(module)
    for kernel in installed_kernels():
        if not _has_headers(kernel):
            print(f"Module build for kernel {kernel} was skipped since the")
            print("kernel headers for this kernel do not seem to be installed.")
        else:
            status = status or _install(module, kernel)
    return status


def _added() -> list[Module]:
    return [Module(*link.parts[-3:-1]) for link in sorted(TREE.glob("*/*/source"))]


def _has_headers(kernel: str) -> bool:
    return Path(f"/lib/modules/{kernel}/build/Makefile").exists()


def _destination(kernel: str) -> Path:
    return Path("/lib/modules", kernel, "updates/dkms" if Path("/etc/debian_version").exists() else "extra")


def _status(wanted: Module, only_kernel: str | None) -> int:
    for module in _added():
        if wanted.name not in ("", module.name) or wanted.version not in ("", module.version):
            continue
        kernels = [kernel for kernel in module.kernels() if only_kernel in (None, kernel)]
        for kernel in kernels:
            print(f"{module}, {kernel}, x86_64: {'installed' if module.is_installed(kernel) else 'built'}")
        if not kernels:
            print(f"{module}: added")
    return 0


def _add(module: Module) -> int:
    if not (module.source / "dkms.conf").exists():
        return fail(f"Error! Could not find module source directory.\nDirectory: {module.source} does not exist.", 2)
    if module not in _added():
        module.folder.mkdir(parents=True, exist_ok=True)
        (module.folder / "source").symlink_to(module.source)
    return 0


def _build(module: Module, kernel: str) -> int:
    if module.built(kernel).exists():
        return 0
    if not _has_headers(kernel):
        return fail(f"Error! Your kernel headers for kernel {kernel} cannot be found at /lib/modules/{kernel}/build.")
    print(f"Building initial module {module} for {kernel}", flush=True)
    failed = _why_it_fails(module, kernel)
    log = module.folder / ("build" if failed else f"{kernel}/x86_64/log") / "make.log"
    log.parent.mkdir(parents=True, exist_ok=True)
    heading = f"DKMS make.log for {module.name}-{module.version} for kernel {kernel} (x86_64)\n"
    log.write_text(heading + (failed or GOOD_LOG))
    if failed:
        problem = f"Error! Bad return status for module build on kernel: {kernel} (x86_64)"
        return fail(f"{problem}\nConsult {log} for more information.", 10)
    # Debian's real source has no kernel-open, and RPM leaves the empty folder of a removed one behind.
    is_open = module.name.endswith("-open") or (module.source / "kernel-open/Makefile").exists()
    flavour = "open" if is_open else "proprietary"
    if re.fullmatch(r"nvidia(-srv|-current)?(-open)?", module.name):
        # Of the distributions, only Ubuntu patches that interface into its kernels. OFED brings it to any.
        has_it = Path("/usr/src/ofa_kernel").exists() or "ID=ubuntu" in Path("/usr/lib/os-release").read_text()
        write_modules(module.built(kernel), module.version, flavour, kernel, has_peer_memory=has_it)
    else:
        write_module(module.built(kernel), module.name, {"version": module.version, "license": "GPL"}, kernel)
    return 0


def _why_it_fails(module: Module, kernel: str) -> str | None:
    config = Path(f"/boot/config-{kernel}")
    built_by = re.search(r"CONFIG_GCC_VERSION=(\d+)\d{4}", config.read_text() if config.exists() else "")
    if fault_hits("dkms-fail", module.version) or (built_by and not Path(f"/usr/bin/gcc-{built_by[1]}").exists()):
        return FAILED_LOG
    makefile = module.source / "kernel-open/Makefile"
    if makefile.exists() and makefile.read_text() == "g++" and not Path("/usr/bin/g++").exists():
        return "/bin/sh: line 1: g++: command not found\nmake: *** [Makefile:46: src/nvidia-modeset] Error 2\n"
    return None


def _install(module: Module, kernel: str) -> int:
    if status := _build(module, kernel):
        return status
    shutil.copytree(module.built(kernel), _destination(kernel), dirs_exist_ok=True)
    module.active_link(kernel).unlink(missing_ok=True)
    module.active_link(kernel).symlink_to(f"{module.version}/{kernel}/x86_64")
    print(f"Installing {_destination(kernel)}/nvidia.ko", flush=True)
    return subprocess.run(["/usr/sbin/depmod", kernel]).returncode


def _remove(module: Module, kernels: list[str]) -> int:
    if module not in _added():
        return fail(f"Error! The module/version combo: {module} is not located in the DKMS tree.", 3)
    for kernel in kernels:
        if module.is_installed(kernel):
            for file in module.built(kernel).iterdir():
                (_destination(kernel) / file.name).unlink(missing_ok=True)
            module.active_link(kernel).unlink()
            subprocess.run(["/usr/sbin/depmod", kernel], capture_output=True)
        shutil.rmtree(module.folder / kernel, ignore_errors=True)
    if not module.kernels():
        shutil.rmtree(module.folder)
    return 0
