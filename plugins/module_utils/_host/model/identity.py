"""Which GPU is, or was, in a slot."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from .host import Host


class Identity(NamedTuple):
    uuid: str
    # None if the board has none.
    serial: str | None


# By PCI address.
Identities = Mapping[str, Identity]


def still_true(noted: Identities, host: Host) -> dict[str, Identity]:
    """The notes that the host does not belie. A silent GPU, or an empty slot, is taken to have the noted one."""
    now = {gpu.pci_address: gpu.uuid for gpu in host.gpus if gpu.uuid}
    by_uuid = {each.uuid: each for each in noted.values()}
    present = {address: by_uuid[uuid] for address, uuid in now.items() if uuid in by_uuid}
    if now.keys() & noted.keys() and not present:  # The disk has moved to another machine.
        return {}
    gone = {address: each for address, each in noted.items() if address not in now and each.uuid not in now.values()}
    return {**gone, **present}


def unnoted(noted: Identities, host: Host) -> dict[str, str]:
    """The UUIDs of the GPUs that answer and are new in their slots."""
    answering = {gpu.pci_address: gpu.uuid for gpu in host.gpus if gpu.uuid and not gpu.error}
    return {address: uuid for address, uuid in answering.items() if address not in noted or noted[address].uuid != uuid}
