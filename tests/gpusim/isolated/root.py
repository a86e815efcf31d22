"""Furnishes an isolated light host's root with what Ansible and testinfra need, and nothing else of this machine's.

Python's modules, the common programs and their libraries are links into /.machine, where the host sees them read-only.
"""

import functools
import importlib.util
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path

from gpusim import install, needs
from gpusim.errors import SimulatorError
from gpusim.unpackaged import write_file

LENT = "/.machine"
RUNTIME = install.Runtime("/usr/bin/python3", f"{LENT}/code", f"{LENT}/gpu")
PYTHON = os.path.realpath(sys.executable)
PROGRAMS = (
    "awk base64 basename bash cat chgrp chmod chown cmp cp cut date dd df diff dirname du echo env expr false find "
    "flock getent grep gzip head hostname id install ln ls md5sum mkdir mktemp mv nproc printenv printf pwd readlink "
    "realpath rm rmdir sed seq sh sha1sum sha256sum sleep sort stat tail tar tee test timeout touch tr true uname uniq "
    "wc which whoami xargs"
)
FOLDERS = (
    "boot dev/shm etc/cron.d etc/default etc/modprobe.d etc/profile.d etc/security/limits.d etc/sysctl.d "
    "etc/systemd/system home mnt opt root run srv tmp usr/lib64 usr/local/bin usr/local/lib usr/local/sbin "
    "usr/local/share usr/sbin usr/share var/cache var/lib var/log var/tmp"
)
LINKS = {
    **{name: f"usr/{name}" for name in ("bin", "lib", "lib64", "sbin")},
    **{f"proc/{name}": f"{LENT}/proc/{name}" for name in ("self", "cpuinfo", "meminfo", "uptime")},
    **{f"dev/{name}": f"/proc/self/fd/{number}" for number, name in enumerate(("stdin", "stdout", "stderr"))},
    "dev/fd": "/proc/self/fd",
    "var/run": "../run",
}
DEVICES = ("/dev/null", "/dev/zero", "/dev/random", "/dev/urandom")
SUDO = """\
#!/bin/sh
while [ $# -gt 0 ]; do
    case $1 in
    -u) [ "$2" = root ] || { echo "sudo: a light host has only root; $2 needs a booted host" >&2; exit 1; }; shift ;;
    -p) shift ;;
    -*) ;;
    *) break ;;
    esac
    shift
done
exec env "$@"
"""
# Ansible's package modules import apt or dnf first, and would otherwise fail with no word of why.
NO_PACKAGES = 'raise SystemExit("gpusim: packages need a booted host; set gpusim_boot: true")\n'
# It takes ssh's place for Ansible. The command comes last, and -O is about a shared connection.
SSH = """\
#!/bin/sh
for word; do [ "$word" != -O ] || exit 0; done
exec {} "$word"
"""


def is_isolated(folder: Path) -> bool:
    return (folder / "mounts").exists()


def inside(folder: Path, argv: list[str]) -> list[str]:
    """The command line that runs `argv` in the host."""
    return [PYTHON, "-IS", str(Path(__file__).with_name("enter.py")), str(folder), *argv]


def end_processes(root: Path) -> None:
    """Those that a role left running on the host."""
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):
            if root.samefile(f"/proc/{pid}/root"):
                os.kill(int(pid), signal.SIGKILL)


def why_not_isolated() -> str | None:
    """Why this machine cannot have such hosts."""
    trial = subprocess.run(inside(Path("/"), []), capture_output=True, text=True)
    return trial.stderr.strip().removeprefix("gpusim: ") or None


def inventory_variables(folder: Path) -> dict[str, object]:
    return {
        "ansible_connection": "ansible.builtin.ssh",
        "ansible_host": f"{folder.name}.invalid",
        "ansible_ssh_executable": str(folder / "ssh"),
        "ansible_ssh_transfer_method": "piped",
        "ansible_python_interpreter": RUNTIME.python,
    }


def furnish(folder: Path, root: Path, *, binding: bool) -> None:
    """Raises SimulatorError if the host cannot be entered on this machine."""
    for name in FOLDERS.split():
        (root / name).mkdir(parents=True, exist_ok=True)
    for name in ("tmp", "var/tmp", "dev/shm"):
        (root / name).chmod(0o1777)
    for path, target in LINKS.items():
        (root / path).symlink_to(target)
    for path, file in _borrowed().items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).symlink_to(LENT + file)
    _install_python(root, binding=binding)
    _write_files(root, folder.name)
    _write_mounts(folder, root)
    write_file(folder / "ssh", SSH.format(shlex.join(inside(folder, ["/bin/sh", "-c"]))), 0o755)
    trial = subprocess.run(inside(folder, [RUNTIME.python, "-c", "import ctypes"]), capture_output=True, text=True)
    if trial.returncode:
        raise SimulatorError(trial.stderr.strip().removeprefix("gpusim: "))


def _install_python(root: Path, *, binding: bool) -> None:
    """The program and its folder are the host's own, since the machine's root is a stranger in a user namespace."""
    shutil.copy(PYTHON, root / RUNTIME.python[1:])
    modules = root / "usr" / sys.platlibdir / f"python{sysconfig.get_python_version()}"
    modules.mkdir()
    for entry in _standard_library().iterdir():
        if entry.name not in ("site-packages", "sitecustomize.py"):
            (modules / entry.name).symlink_to(f"{LENT}{entry}")
    for name in ("apt", "dnf"):
        write_file(modules / f"{name}.py", NO_PACKAGES)
    if binding and (found := importlib.util.find_spec("pynvml")) and found.origin:
        shutil.copy(found.origin, modules)


def _write_files(root: Path, name: str) -> None:
    files = {
        "etc/passwd": "root:x:0:0:root:/root:/bin/sh\n",
        "etc/group": "root:x:0:\n",
        "etc/hostname": f"{name}\n",
        "etc/hosts": f"127.0.0.1 localhost\n127.0.1.1 {name}\n",
        "etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
    }
    for path, text in files.items():
        write_file(root / path, text)
    write_file(root / "usr/bin/sudo", SUDO, 0o755)
    shutdown = (
        f"#!{RUNTIME.python} -IS\nimport sys\nsys.path.append({RUNTIME.code!r})\n"
        f"from gpusim.isolated.shutdown import main\nsys.exit(main({RUNTIME.machine!r}, sys.argv))\n"
    )
    write_file(root / "usr/sbin/shutdown", shutdown, 0o755)


def _write_mounts(folder: Path, root: Path) -> None:
    # The host's own folder comes first, while nothing is mounted in it.
    mounts = [("rw", str(root.parent), RUNTIME.machine), ("rw", "/proc", f"{LENT}/proc")]
    mounts += [("rw", device, device) for device in DEVICES]
    mounts += [("ro", str(install.PACKAGE), f"{RUNTIME.code}/gpusim")]
    mounts += [("ro", lent, LENT + lent) for lent in _lent_folders()]
    for _, source, target in mounts:
        if source in DEVICES:
            write_file(root / target[1:], "")
        else:
            (root / target[1:]).mkdir(parents=True)
    (folder / "mounts").write_text("".join("\0".join(mount) + "\n" for mount in mounts))


def _lent_folders() -> list[str]:
    wanted = {Path(file).parent for file in _borrowed().values()} | {_standard_library()}
    return sorted(str(folder) for folder in wanted if wanted.isdisjoint(folder.parents))


def _standard_library() -> Path:
    return Path(sysconfig.get_path("stdlib")).resolve()


@functools.cache
def _borrowed() -> dict[str, str]:
    """The machine's files, by their path on the host."""
    needs.program("sh", "a POSIX shell", os.defpath)
    found = {f"usr/bin/{name}": shutil.which(name, path=os.defpath) for name in PROGRAMS.split()}
    programs = {path: file for path, file in found.items() if file}
    extensions = _standard_library().glob("lib-dynload/*.so")
    ldd = needs.program("ldd", "libc-bin, or glibc-common with dnf", os.defpath)
    listing = subprocess.run([ldd, PYTHON, *programs.values(), *extensions], capture_output=True, text=True).stdout
    libraries = dict(re.findall(r"^\t(\S+) => (/.*) \(0x", listing, re.M))
    if "libc.so.6" not in libraries:
        raise SimulatorError("light hosts need a machine with the GNU C library")
    # The loader looks beside the C library without being told.
    usual = os.path.dirname(libraries["libc.so.6"])
    files = {f"{usual}/{os.path.basename(name)}": file for name, file in libraries.items()}
    # The loader is named by its path, and so is the library of a Python that finds it through $ORIGIN.
    for file in re.findall(r"^\t(/.*?) (?:=> .* )?\(0x", listing, re.M):
        files[f"/lib/{os.path.basename(file)}" if "libpython" in file else file] = file
    merged = {f"usr{path.removeprefix('/usr')}": file for path, file in files.items()}
    return {path: os.path.realpath(file) for path, file in (programs | merged).items()}
