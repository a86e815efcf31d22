"""The copies that a host keeps for boot, as made from this controller. Private to this collection."""

from __future__ import annotations

import base64
import functools
import hashlib
import importlib.util
import io
import zipfile
from pathlib import Path
from typing import Any

from ansible.plugins.action import ActionBase
from ansible.utils.vars import merge_hash

from ..module_utils._host.model.errors import Refused
from ..module_utils._host.model.runtime import BINDING, CORE
from ..module_utils._host.model.values import switch

_PACKAGE = "gpufleet_core"
_MAIN = f"from {_PACKAGE}._resources.boot.entry import main\n\nraise SystemExit(main())\n"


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
    sources = {f"{_PACKAGE}/{path.relative_to(core)}": path.read_bytes() for path in core.glob("_*/**/*.py")}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in sorted({**sources, f"{_PACKAGE}/__init__.py": b"", "__main__.py": _MAIN.encode()}.items()):
            archive.writestr(zipfile.ZipInfo(name), content)
    return buffer.getvalue()


# Ansible imports an action once and then forks for each host, so this is worked out once a run.
_DIGESTS = {name: hashlib.sha256(content).hexdigest() for name, content in runtime_files().items()}


class RuntimeAction(ActionBase):  # type: ignore[misc]
    """Runs the module of the task's name, telling it what the controller's copies are."""

    module_name: str
    _supports_async = False

    def sends_contents(self) -> bool:
        return False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result = super().run(tmp, task_vars)
        arguments = dict(self._task.args)
        arguments["runtime"] = _DIGESTS
        if self.sends_contents() and not self._task.check_mode:
            arguments["runtime_contents"] = {
                name: base64.b64encode(content).decode() for name, content in runtime_files().items()
            }
        unrebootable = self._connection.transport == "local" and _is_on(arguments.get("allow_reboot"))
        if unrebootable:
            arguments["allow_reboot"] = False
        result = merge_hash(result, self._execute_module(self.module_name, arguments, task_vars=task_vars))
        if unrebootable and result.get("msg"):
            result["msg"] += " Ansible cannot reboot a host over a local connection, so gpu_allow_reboot has no effect."
        return dict(result)


def _is_on(value: object) -> bool:
    try:
        return bool(switch(value, "allow_reboot"))
    except Refused:  # The module says what is wrong with it.
        return False
