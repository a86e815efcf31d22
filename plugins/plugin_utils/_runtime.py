"""The core and nvidia-ml-py, as this controller gives them to hosts. Private to this collection."""

from __future__ import annotations

import base64
import functools
import hashlib
import importlib.util
import io
import os
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..module_utils._host.model.core_names import BINDING, CORE, PACKAGE

_MAIN = f"from {PACKAGE}._resources.boot.entry import main\n\nraise SystemExit(main())\n"
_INIT = f"""\
import os

# zipimport opens the archive for each module, and a setup may replace it. This path stays with the one in use.
__path__ = [f"/proc/self/fd/{{os.open(os.path.dirname(each), os.O_RDONLY)}}/{PACKAGE}" for each in __path__]
"""
_ONLY_FOR_ANSIBLE = ("_ansible.py", "_module.py", "_lambda_api.py", "_lambda_records.py")


def _read_sources() -> dict[str, bytes]:
    core = str(Path(__file__).parent.parent / "module_utils")
    sources = {"__main__.py": _MAIN.encode(), f"{PACKAGE}/__init__.py": _INIT.encode()}
    for folder, folders, names in os.walk(core):
        folders[:] = (each for each in folders if each != "__pycache__")
        for name in filter(_is_of_core, names):
            with open(f"{folder}/{name}", "rb") as file:
                sources.setdefault(f"{PACKAGE}{folder.removeprefix(core)}/{name}", file.read())
    return dict(sorted(sources.items()))


def _is_of_core(name: str) -> bool:
    """Editors and macOS leave files such as `._x.py`, which a host could not compile."""
    stem, suffix = os.path.splitext(name)
    return suffix == ".py" and stem.isidentifier() and name not in _ONLY_FOR_ANSIBLE


def _read_binding() -> dict[str, bytes]:
    found = importlib.util.find_spec("pynvml")
    # A folder of that name is PyPI's old `pynvml` package, not NVIDIA's binding.
    if found and found.origin and Path(found.origin).name == BINDING:
        return {BINDING: Path(found.origin).read_bytes()}
    return {}


# Ansible imports an action once and then forks for each host, so these are worked out once a run.
_SOURCES, _BINDING = _read_sources(), _read_binding()
_JOINED = b"\0".join(part for name, source in _SOURCES.items() for part in (name.encode(), source))
DIGESTS = {name: hashlib.sha256(content).hexdigest() for name, content in {CORE: _JOINED, **_BINDING}.items()}


def runtime_files() -> dict[str, bytes]:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, source in _SOURCES.items():
            archive.writestr(zipfile.ZipInfo(name), source)
    return {CORE: buffer.getvalue(), **_BINDING}


@functools.cache
def packed_runtime() -> dict[str, str]:
    return {name: base64.b64encode(zlib.compress(content, 1)).decode() for name, content in runtime_files().items()}


def with_runtime(arguments: Mapping[str, Any], *, check_mode: bool) -> dict[str, Any]:
    """The arguments of the boot_restore module."""
    may_install = not check_mode and arguments.get("state") != "absent"
    return {**arguments, "runtime": DIGESTS, "runtime_contents": packed_runtime() if may_install else {}}
