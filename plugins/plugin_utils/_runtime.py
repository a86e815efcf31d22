"""The copies that a host keeps for boot, as made from this controller. Private to this collection."""

from __future__ import annotations

import base64
import functools
import hashlib
import importlib.util
import io
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..module_utils._host.model.runtime import BINDING, CORE, PACKAGE

_MAIN = f"from {PACKAGE}._resources.boot.entry import main\n\nraise SystemExit(main())\n"


@functools.cache
def runtime_files() -> dict[str, bytes]:
    files = {CORE: _core_archive()}
    binding = importlib.util.find_spec("pynvml")
    # A folder of that name is PyPI's old `pynvml` package, not NVIDIA's binding.
    if binding and binding.origin and Path(binding.origin).name == BINDING:
        files[BINDING] = Path(binding.origin).read_bytes()
    return files


def _core_archive() -> bytes:
    """Uncompressed and undated, so that equal sources give equal bytes on every controller."""
    core = Path(__file__).parent.parent / "module_utils"
    sources = {f"{PACKAGE}/{path.relative_to(core)}": path.read_bytes() for path in core.rglob("*.py")}
    only_for_ansible = (f"{PACKAGE}/_ansible.py", f"{PACKAGE}/_accept/")
    sources = {name: content for name, content in sources.items() if not name.startswith(only_for_ansible)}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in sorted({**sources, f"{PACKAGE}/__init__.py": b"", "__main__.py": _MAIN.encode()}.items()):
            archive.writestr(zipfile.ZipInfo(name), content)
    return buffer.getvalue()


# Ansible imports an action once and then forks for each host, so this is worked out once a run.
_DIGESTS = {name: hashlib.sha256(content).hexdigest() for name, content in runtime_files().items()}


@functools.cache
def _packed() -> dict[str, str]:
    return {name: base64.b64encode(zlib.compress(content, 1)).decode() for name, content in runtime_files().items()}


def runtime_to_ship(*, contents: bool = False) -> dict[str, dict[str, str]]:
    """What the core must be told to compare a host's copies and, with `contents`, to replace them."""
    return {"digests": _DIGESTS, "contents": _packed() if contents else {}}


def with_runtime(arguments: Mapping[str, Any], *, check_mode: bool) -> dict[str, Any]:
    """The arguments of the boot_restore module."""
    digests, contents = runtime_to_ship(contents=not check_mode and arguments.get("state") != "absent").values()
    return {**arguments, "runtime": digests, "runtime_contents": contents}
