"""A host's copy of the core: whether it is the controller's, and importing from it.

Ansible sends this file with every execution, so it imports little.

The copy is one zip file: the controller's sources, and the bytecode that the host made of them. Its comment is the
digest of those sources, and then a checksum of all that comes before.
"""

from __future__ import annotations

import base64
import contextlib
import functools
import hashlib
import importlib.machinery
import importlib.util
import io
import marshal
import sys
import zipfile
import zlib
from collections.abc import Mapping
from types import CodeType, ModuleType

from .model.core_names import CORE, PACKAGE, RUNTIME_FOLDER, TURN_FOLDER
from .paths import host_root, reach

_DIGEST = 64
# The header of PEP 552, for bytecode that is not compared with its source.
_UNCHECKED = importlib.util.MAGIC_NUMBER + b"\1\0\0\0"
_HEADER = 16


def digest_of(name: str, content: bytes) -> str:
    """As the controller gives it for a file that is intact."""
    if name != CORE:
        return hashlib.sha256(content).hexdigest()
    is_intact = hashlib.sha256(memoryview(content)[:-_DIGEST]).hexdigest().encode() == content[-_DIGEST:]
    return content[-2 * _DIGEST : -_DIGEST].decode("latin-1") if is_intact else ""


def unpacked(contents: Mapping[str, str]) -> dict[str, bytes]:
    """The controller's files, from the form in which they travel."""
    return {name: zlib.decompress(base64.b64decode(content)) for name, content in contents.items()}


def read_copy(digests: Mapping[str, str]) -> dict[str, bytes] | None:
    """None unless each file is the controller's, and no other user can write it."""
    for folder in (RUNTIME_FOLDER, TURN_FOLDER):
        with contextlib.suppress(OSError):
            files = {name: _read_sealed(f"{folder}/{name}") for name in digests}
            if all(digest_of(name, content) == digests[name] for name, content in files.items()):
                return files
    return None


def _read_sealed(path: str) -> bytes:
    with reach(host_root(), path) as place:
        place.require_sealed()
        with open(path, "rb", opener=lambda _path, flags: place.open(flags)) as file:
            return file.read()


class Runtime:
    """The core and nvidia-ml-py in memory, so that nothing which happens to the files can reach an execution.

    It is also the importer of the core. zipimport would read the file anew for each module, and compile it twice.
    """

    def __init__(self, digests: Mapping[str, str], files: Mapping[str, bytes]) -> None:
        self.digests, self.files = digests, files

    def import_module(self, name: str) -> ModuleType:
        # Mitogen keeps one process for many executions.
        sys.meta_path[:] = [self, *(each for each in sys.meta_path if not isinstance(each, Runtime))]
        return importlib.import_module(f"{PACKAGE}.{name}")

    def to_install(self) -> dict[str, bytes]:
        return {**self.files, CORE: self._with_bytecode()} if CORE in self.files else dict(self.files)

    def find_spec(self, name: str, _path: object, _target: object = None) -> importlib.machinery.ModuleSpec | None:
        if name.partition(".")[0] != PACKAGE or not (member := self._member(name)):
            return None
        is_package = member.endswith("/__init__.py")
        spec = importlib.machinery.ModuleSpec(name, self, origin=_path_of(member), is_package=is_package)  # type: ignore[arg-type]
        spec.has_location = True
        return spec

    def create_module(self, _spec: object) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        exec(self._code(self._member(module.__name__)), vars(module))

    def get_source(self, name: str) -> str:
        return importlib.util.decode_source(self._archive.read(self._member(name)))

    @functools.cached_property
    def _archive(self) -> zipfile.ZipFile:
        return zipfile.ZipFile(io.BytesIO(self.files[CORE]))

    @functools.cached_property
    def _members(self) -> frozenset[str]:
        return frozenset(self._archive.namelist())

    def _member(self, name: str) -> str:
        stem = name.replace(".", "/")
        return next((each for each in (f"{stem}.py", f"{stem}/__init__.py") if each in self._members), "")

    def _code(self, member: str) -> CodeType:
        if f"{member}c" in self._members and (bytecode := self._archive.read(f"{member}c")).startswith(_UNCHECKED):
            code: CodeType = marshal.loads(bytecode[_HEADER:])
            return code
        return _compiled(self._archive.read(member), member)

    def _with_bytecode(self) -> bytes:
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as copy:
            for member in sorted(each for each in self._members if each.endswith(".py")):
                source = self._archive.read(member)
                bytecode = _UNCHECKED + importlib.util.source_hash(source) + marshal.dumps(self._code(member))
                copy.writestr(zipfile.ZipInfo(member), source)
                copy.writestr(zipfile.ZipInfo(f"{member}c"), bytecode)
            copy.comment = self.digests[CORE].encode() + bytes(_DIGEST)
        content = buffer.getvalue()[:-_DIGEST]
        return content + hashlib.sha256(content).hexdigest().encode()


@functools.cache
def _compiled(source: bytes, member: str) -> CodeType:
    return compile(source, _path_of(member), "exec", dont_inherit=True, optimize=0)


def _path_of(member: str) -> str:
    return f"{RUNTIME_FOLDER}/{CORE}/{member}"
