"""Runs a command as root of an isolated light host: `python -IS enter.py HOST_FOLDER COMMAND...`.

It needs no privilege. The command has the host's folder as its root, the host's name, and no network. Of this machine
it has what HOST_FOLDER/mounts names. Standard library only, and quick to start, since every task comes this way.
"""

import ctypes
import fcntl
import os
import signal
import sys
import warnings  # noqa: F401  (execvpe imports it, when this machine's Python is out of sight)

NAMESPACES = 0x10000000 | 0x00020000 | 0x04000000 | 0x40000000  # user, mount, UTS and network
MS_RDONLY, MS_REMOUNT, MS_BIND, MS_REC, MS_PRIVATE, MS_RELATIME = 1, 32, 4096, 16384, 1 << 18, 1 << 21
# These have the same values in statvfs and in mount. A user namespace may not clear them.
LOCKED_FLAGS = os.ST_NOSUID | os.ST_NODEV | os.ST_NOEXEC | os.ST_NOATIME | os.ST_NODIRATIME
SIOCSIFFLAGS, LOOPBACK_UP = 0x8914, b"lo".ljust(16, b"\0") + (1).to_bytes(2, sys.byteorder) + bytes(22)
ENVIRONMENT = {
    "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin",
    "LD_LIBRARY_PATH": "/usr/lib/x86_64-linux-gnu",
    "HOME": "/root",
    "USER": "root",
    "LOGNAME": "root",
    "SHELL": "/bin/sh",
}
REFUSED = (
    "gpusim: this machine refuses user namespaces ({}), which keep a role off its own files; allow them with "
    "`sysctl kernel.apparmor_restrict_unprivileged_userns=0` on Ubuntu, and in Docker also with "
    "`--security-opt seccomp=unconfined --security-opt apparmor=unconfined`"
)
UNREACHABLE = 255  # as with ssh

libc = ctypes.CDLL(None, use_errno=True)


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _unshare() -> None:
    maps = {"setgroups": "deny", "uid_map": f"0 {os.geteuid()} 1", "gid_map": f"0 {os.getegid()} 1"}
    _checked(libc.unshare(NAMESPACES))
    for name, text in maps.items():
        with open(f"/proc/self/{name}", "w") as file:
            file.write(text)
    # AppArmor may grant the namespaces and yet refuse every mount in them.
    _checked(libc.mount(None, b"/", None, MS_REC | MS_PRIVATE, None))
    socket = _checked(libc.socket(2, 2, 0))  # AF_INET, SOCK_DGRAM
    fcntl.ioctl(socket, SIOCSIFFLAGS, LOOPBACK_UP)
    os.close(socket)


def _bind(source: str, target: str, *, writable: bool) -> None:
    path = os.fsencode(target)
    _checked(libc.mount(os.fsencode(source), path, None, MS_BIND | MS_REC, None))
    if not writable:
        present = os.statvfs(target).f_flag
        kept = present & LOCKED_FLAGS | (MS_RELATIME if present & os.ST_RELATIME else 0)
        _checked(libc.mount(None, path, None, MS_REMOUNT | MS_BIND | MS_RDONLY | kept, None))


def _enter(folder: str) -> None:
    root, name = f"{folder}/gpu/root", os.fsencode(os.path.basename(folder))[:64]
    with open(f"{folder}/mounts") as mounts:
        for line in mounts.read().splitlines():
            mode, source, target = line.split("\0")
            _bind(source, root + target, writable=mode == "rw")
    _checked(libc.sethostname(name, len(name)))
    os.chroot(root)
    os.chdir("/root")
    os.umask(0o022)


def main(folder: str, command: list[str]) -> int:
    try:
        _unshare()
    except OSError as error:
        print(REFUSED.format(error.strerror), file=sys.stderr)
        return UNREACHABLE
    if not command:  # It was only asked whether that works.
        return 0
    try:
        _enter(folder)
    except OSError as error:
        print(f"gpusim: the host in {folder} cannot be entered: {error.strerror}", file=sys.stderr)
        return UNREACHABLE
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execvpe(command[0], command, ENVIRONMENT)
    except OSError:
        print(f"{command[0]}: command not found", file=sys.stderr)
        return 127


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
