"""Keeps people's words and paths out of a snapshot, and the names that a reboot changes.

A private text becomes a digest. A preview whose inventory has the same text knows it again by that.
"""

from __future__ import annotations

import contextlib
import hashlib
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from ..._drain.model.wanted import for_the_monitor, parse_drain
from ..._host.model.errors import Refused
from ..._host.model.host import Host
from ..._resources.workloads.model.wanted import parse_environments, parse_path
from ..._variables import Declared, prefixed, value_of

THIS_BOOT = "this boot"
HIDDEN = re.compile(r"/?hidden-[0-9a-f]{16}")
_OF_USERS = r"(?:var/(?:home|tmp)|run/(?:user|media)|usr/home|dev/shm)/"
_SYSTEM_FOLDER = rf"(?!{_OF_USERS})(?:etc|var|usr|run|dev|lib|lib64|boot|bin|sbin|sys|proc)(?![\w-]|\.\w)"
_PRIVATE = re.compile(rf"""(?<![\w./*-])/(?!hidden-|{_SYSTEM_FOLDER})[^\s"',;:()]+""")
_ADDRESS = re.compile(r"""\b[a-z+]+://[^\s"']+""")
_MIG_UUID = re.compile(r"MIG-[0-9a-f-]{36}")


def hidden(text: str) -> str:
    """A path stays one."""
    digest = hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()
    return f"{'/' * text.startswith('/')}hidden-{digest[:16]}"


def private_paths(declared: Declared) -> list[str]:
    """As the planners get them. One that is malformed is left out."""
    paths: list[str] = []
    with contextlib.suppress(Refused):
        paths += parse_environments(declared.get("pytorch_environments", []), "gpu_pytorch_environments")
    with contextlib.suppress(Refused):
        paths.append(parse_path(declared.get("slurm_gres_conf"), "gpu_slurm_gres_conf"))
    with contextlib.suppress(Refused):
        paths += filter(None, [value_of(declared, "monitor_textfile_dir")])
    return [path for path in paths if _PRIVATE.match(path)]


def private_texts(declared: Declared) -> Iterator[str]:
    """Those of an inventory that a snapshot may have hidden."""
    yield from private_paths(declared)
    with contextlib.suppress(Refused):
        yield from filter(None, [value_of(declared, "hold")])
    with contextlib.suppress(Refused):
        drain: Any = for_the_monitor(parse_drain(prefixed(declared, "drain_")))
        yield from drain.get("environment", {}).values()


def lasting_names(host: Host) -> dict[str, str]:
    """A MIG device gets a new UUID whenever it is made again, as at each boot."""
    return {
        device.uuid: f"MIG-{gpu.index}-at{instance.start}-{device.compute_instance_id}"
        for gpu in host.gpus
        for instance in gpu.instances or ()
        for device in gpu.devices_of(instance)
        if device.uuid
    }


def rewritten(text: str, names: Mapping[str, str], paths: Collection[str]) -> str:
    """With the lasting `names`, and with no address and no path outside the system's own folders."""
    for path in sorted(paths, key=len, reverse=True):  # Such a path may have any character in it.
        text = re.sub(rf"(?<![\w./-]){re.escape(path)}(?![\w-]|\.\w)", hidden(path), text)
    text = _MIG_UUID.sub(lambda found: names.get(found[0], found[0]), text)
    text = _ADDRESS.sub(hidden("an address"), text)  # A password in it could be guessed from its own digest.
    return _PRIVATE.sub(lambda found: hidden(found[0]), text)
