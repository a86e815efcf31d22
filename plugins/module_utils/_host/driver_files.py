"""Where the driver's libraries and programs are, whoever put them there, and how they are used from there."""

from __future__ import annotations

import contextlib
import ctypes
import os
import shutil
import struct
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from . import gpu_operator
from .machine import Completed, Machine
from .model.versions import is_version

NVML, CUDA = "libnvidia-ml.so.1", "libcuda.so.1"
SMI = "nvidia-smi"
# Where packages and the .run installer put libraries. The loader looks there last.
_USUAL_FOLDERS = ("/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu", "/usr/lib64", "/usr/lib")
# Images that tell the loader nothing keep the driver in one of these, or beside nvidia-smi.
_PREFIXES = ("/usr/local/nvidia", "/opt/nvidia", "/home/kubernetes/bin/nvidia", "/var/lib/nvidia")
_BELOW_A_PREFIX = ("/lib64", "/lib", "/lib/x86_64-linux-gnu", "/lib/aarch64-linux-gnu", "")
# libcuda opens these by name when it compiles a kernel. Each may need the one before it.
_COMPILERS = ("libnvidia-gpucomp.so.*", "libnvidia-ptxjitcompiler.so.1", "libnvidia-nvvm.so.4")
_CACHE_MAGIC = b"glibc-ld.so.cache1.1"
_CACHE_HEADER, _CACHE_ENTRY = struct.Struct("=20sI24x"), struct.Struct("=III12x")
# An entry without one of these flags is for a 32-bit library.
_ARCHITECTURE_FLAGS = 0xFF00


@dataclass(frozen=True)
class Library:
    """The driver's NVML library."""

    folder: str
    # From the file's name, since the library's own error message cuts the version short. A plain copy has none.
    version: str | None
    is_on_loaders_path: bool = True

    @property
    def is_in_usual_folder(self) -> bool:
        return self.folder in _USUAL_FOLDERS or f"/usr{self.folder}" in _USUAL_FOLDERS

    @property
    def is_gpu_operators(self) -> bool:
        return self.folder.startswith(f"{gpu_operator.ROOT}/")


def find_library(machine: Machine) -> Library | None:
    """The one that the loader finds, unless the GPU Operator has loaded the module. Failing both, the module's own."""
    own = next(_libraries_in(machine, _loaders_folders(machine), is_on_loaders_path=True), None)
    if own and not machine.exists(gpu_operator.ROOT):
        return own
    loaded = machine.value("/sys/module/nvidia/version")
    contained = next(_libraries_in(machine, [gpu_operator.ROOT + folder for folder in _USUAL_FOLDERS]), None)
    if contained and not own:
        return contained
    if contained and own and contained.version == loaded:
        # Where the host has the driver, the folder may be the host's own root again, or be left from earlier.
        is_another = not machine.path(f"{own.folder}/{NVML}").samefile(machine.path(f"{contained.folder}/{NVML}"))
        return contained if is_another and (own.version != loaded or machine.exists(gpu_operator.READY)) else own
    if own or not loaded:
        return own
    return next((each for each in _libraries_in(machine, _other_folders(machine)) if each.version == loaded), None)


def load_libraries(machine: Machine, *, with_compilers: bool = False) -> None:
    """In a worker. Once they are loaded, a request for their bare names finds them wherever they are."""
    for path in _hidden_libraries(machine, find_library(machine), *_COMPILERS * with_compilers, CUDA, NVML):
        with contextlib.suppress(OSError):  # Whoever needs it says that it is missing.
            ctypes.CDLL(path)


@contextlib.contextmanager
def job_environment(machine: Machine, given: Mapping[str, str]) -> Iterator[dict[str, str]]:
    """A program's variables, with what it needs to find the driver.

    The Operator's folder has its container's libc too, so the program is shown a folder of links to the driver alone.
    """
    libraries = _hidden_libraries(machine, find_library(machine), "libcuda.so*", "libnvidia-*.so*")
    if not libraries:
        yield dict(given)
        return
    with tempfile.TemporaryDirectory(prefix="gpufleet-driver-") as folder:
        for path in libraries:
            os.symlink(path, os.path.join(folder, os.path.basename(path)))
        os.chmod(folder, 0o755)
        yield {**given, "LD_LIBRARY_PATH": ":".join(filter(None, (folder, given.get("LD_LIBRARY_PATH"))))}


class DriverPrograms(Machine):
    """Finds and runs nvidia-smi and its kin. They are beside the library, which need not be where sudo looks."""

    def __init__(self, machine: Machine) -> None:
        self.root = machine.root
        self.library = library = find_library(machine)
        self._own_folder = _programs_folder(machine, library) if library and not library.is_in_usual_folder else None

    def which(self, program: str) -> Path | None:
        return self.path(own) if (own := self._own(program)) else super().which(program)

    def run(
        self,
        argv: Sequence[str],
        *,
        timeout: float = 120,
        environment: Mapping[str, str] | None = None,
        cwd: Path | None = None,
        starts_daemons: bool = False,
        take: Callable[[bytes], None] | None = None,
    ) -> Completed:
        if argv[0] == SMI and self._can_enter_container():
            # Only in there does a reset reach the persistence daemon, which must let go of the GPU.
            return super().run(
                ["chroot", str(self.path(gpu_operator.ROOT)), f"/usr/bin/{SMI}", *argv[1:]], timeout=timeout
            )
        added = dict(environment or {})
        if preloaded := _hidden_libraries(self, self.library, CUDA, NVML):
            added["LD_PRELOAD"] = ":".join(preloaded)
        if self._own(argv[0]) or self._own(SMI):  # The bug report runs nvidia-smi, and nvidia-ctk looks for it.
            added["PATH"] = f"{os.environ.get('PATH', os.defpath)}:{self.path(self._own_folder or '')}"
        return super().run(argv, timeout=timeout, environment=added, cwd=cwd, starts_daemons=starts_daemons, take=take)

    def smi_command(self) -> str | None:
        """As an administrator types it."""
        own = self._own(SMI)
        if not (own and self.library):
            return SMI if self.which(SMI) else None
        if self.library.is_gpu_operators:
            return f"chroot {gpu_operator.ROOT} {SMI}"
        return own if self.library.is_on_loaders_path else f"LD_LIBRARY_PATH={self.library.folder} {own}"

    def _own(self, program: str) -> str | None:
        path = f"{self._own_folder}/{program}"
        # The container's root has a whole system's programs.
        is_there = self._own_folder and program.startswith("nv") and os.access(self.path(path), os.X_OK)
        return path if is_there and self.is_sealed(path) else None

    def _can_enter_container(self) -> bool:
        is_whole = self.library and self.library.is_gpu_operators and self.exists(f"{gpu_operator.ROOT}/proc/self")
        return bool(is_whole and os.geteuid() == 0 and self.which("chroot"))


def _programs_folder(machine: Machine, library: Library) -> str:
    """An unpacked installer has everything in one folder."""
    if machine.exists(f"{library.folder}/{SMI}"):
        return library.folder
    return f"{library.folder.rpartition('/lib')[0]}/bin"


def _libraries_in(machine: Machine, folders: Iterable[str], *, is_on_loaders_path: bool = False) -> Iterator[Library]:
    """Root runs nothing from a place that it has only guessed, if another user can write there."""
    for folder in folders:
        path = f"{folder}/{NVML}"
        if machine.exists(path) and (is_on_loaders_path or machine.is_sealed(path)):
            version = machine.path(path).resolve().name.partition(".so.")[2]
            yield Library(folder, version if is_version(version) else None, is_on_loaders_path)


def _loaders_folders(machine: Machine) -> Iterator[str]:
    """In the order of ld.so(8)."""
    yield from (each.rstrip("/") for each in os.environ.get("LD_LIBRARY_PATH", "").split(":") if each.startswith("/"))
    with contextlib.suppress(OSError, ValueError, struct.error):  # The loader does without a damaged cache too.
        yield from _cached_folders(machine.read_bytes("/etc/ld.so.cache"))
    yield from _USUAL_FOLDERS


def _cached_folders(cache: bytes) -> list[str]:
    """`ldconfig -p` would cost every reading of a host a process."""
    # Before glibc 2.32, a table of an older format comes first.
    cache, name = cache[cache.index(_CACHE_MAGIC) :], f"{NVML}\0".encode()
    size = _CACHE_HEADER.unpack_from(cache)[1] * _CACHE_ENTRY.size
    return [
        os.path.dirname(os.fsdecode(cache[path : cache.index(0, path)]))
        for flags, key, path in _CACHE_ENTRY.iter_unpack(cache[_CACHE_HEADER.size :][:size])
        if flags & _ARCHITECTURE_FLAGS and cache.startswith(name, key)
    ]


def _other_folders(machine: Machine) -> Iterator[str]:
    prefixes = list(_PREFIXES)
    if program := machine.which(SMI) or shutil.which(SMI):
        with contextlib.suppress(ValueError):  # It is not under the root.
            folder = f"/{Path(program).resolve().parent.relative_to(machine.root)}"
            prefixes[:0] = folder, os.path.dirname(folder)
    return (prefix + below for prefix in prefixes for below in _BELOW_A_PREFIX)


def _hidden_libraries(machine: Machine, library: Library | None, *patterns: str) -> list[str]:
    """Those of the driver that the loader would not find by itself."""
    if library is None or library.is_on_loaders_path:
        return []
    return [str(machine.path(path)) for pattern in patterns for path in machine.glob(f"{library.folder}/{pattern}")]
