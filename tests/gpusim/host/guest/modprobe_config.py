"""The settings in modprobe.d, and the copy of them that an initramfs holds."""

import argparse
import errno
import os
from pathlib import Path

from gpusim.host.guest.system import fail, fault, installed_kernels, running_kernel

FOLDERS = ("/usr/lib/modprobe.d", "/run/modprobe.d", "/etc/modprobe.d")
HEADING = "# initramfs\n"


class Config:
    def __init__(self, text: str) -> None:
        self._lines = [words for line in text.splitlines() if len(words := line.split("#")[0].split()) > 1]

    def _arguments(self, command: str, module: str) -> list[list[str]]:
        return [words[2:] for words in self._lines if (words[0], words[1].replace("-", "_")) == (command, module)]

    def blacklists(self, module: str) -> bool:
        return bool(self._arguments("blacklist", module))

    def options(self, module: str) -> list[str]:
        return [option for options in self._arguments("options", module) for option in options]

    def install_command(self, module: str) -> str:
        return next((" ".join(words) for words in self._arguments("install", module)), "")


def on_disk() -> str:
    files = {file.name: file for folder in FOLDERS for file in Path(folder).glob("*.conf")}
    return "".join(f"{files[name].read_text()}\n" for name in sorted(files))


def initramfs(kernel: str) -> Path:
    on_debian = Path("/etc/debian_version").exists()
    return Path(f"/boot/initrd.img-{kernel}" if on_debian else f"/boot/initramfs-{kernel}.img")


def update_initramfs(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="update-initramfs")
    parser.add_argument("-k", dest="kernel")
    wanted = parser.parse_known_args(argv)[0].kernel
    return _rebuild(installed_kernels() if wanted == "all" else [wanted] if wanted else installed_kernels()[-1:])


def dracut(argv: list[str]) -> int:
    """Unlike update-initramfs, which takes the newest kernel, this takes the running one."""
    parser = argparse.ArgumentParser(prog="dracut")
    parser.add_argument("image", nargs="?")
    parser.add_argument("kernel", nargs="?")
    parser.add_argument("--kver")
    parser.add_argument("--regenerate-all", action="store_true")
    options = parser.parse_known_intermixed_args(argv)[0]
    one = options.kver or options.kernel or running_kernel()
    return _rebuild(installed_kernels() if options.regenerate_all else [one])


def _rebuild(kernels: list[str]) -> int:
    for kernel in kernels:
        print(f"Generating {initramfs(kernel)}")
        draft = Path(f"{initramfs(kernel)}.new")
        try:
            if fault("initramfs-fail") is not None:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            draft.write_text(HEADING + on_disk())
        except OSError as error:
            draft.unlink(missing_ok=True)
            return fail(f"cpio: write error: {error.strerror}")
        draft.rename(initramfs(kernel))
    return 0
