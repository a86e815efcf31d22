"""Kernel module files: the least ELF that the real modinfo and depmod accept."""

import struct
from pathlib import Path

LICENCES = {"open": "Dual MIT/GPL", "proprietary": "NVIDIA"}
COMPANIONS = {
    "nvidia-uvm": "nvidia",
    "nvidia-modeset": "nvidia",
    "nvidia-drm": "nvidia-modeset",
    "nvidia-peermem": "nvidia",
}
HEADER_SIZE = 64


def write_modules(
    folder: Path, version: str, flavour: str, kernel: str, signer: str = "", *, has_peer_memory: bool = True
) -> None:
    """Where the RDMA core has no interface for peer memory, nvidia-peermem is built empty, and needs no module."""
    empty = {} if has_peer_memory else {"nvidia-peermem": ""}
    for name, depends in {"nvidia": "", **COMPANIONS, **empty}.items():
        fields = {"version": version, "license": LICENCES[flavour], "depends": depends}
        write_module(folder, name, fields | ({"signer": signer} if signer else {}), kernel)


def write_module(folder: Path, name: str, fields: dict[str, str], kernel: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    fields = fields | {"name": name.replace("-", "_"), "vermagic": f"{kernel} SMP preempt mod_unload modversions "}
    (folder / f"{name}.ko").write_bytes(_elf("".join(f"{key}={value}\0" for key, value in fields.items())))


def read_module(path: Path) -> tuple[str, str]:
    """Return the version and the flavour."""
    modinfo = path.read_bytes()[HEADER_SIZE:].split(b"\0\0")[0].decode()
    fields = dict(field.split("=", 1) for field in modinfo.split("\0"))
    return fields["version"], "open" if fields["license"] == LICENCES["open"] else "proprietary"


def _elf(modinfo: str) -> bytes:
    info, names = modinfo.encode(), b"\0.modinfo\0.shstrtab\0.symtab\0.strtab\0"
    body, table = b"", bytes(64)
    # Name, type and content of each section. depmod wants a symbol table, even one with only the null symbol.
    for name, kind, content in (
        (b".modinfo", 1, info),
        (b".shstrtab", 3, names),
        (b".symtab", 2, bytes(24)),
        (b".strtab", 3, b"\0"),
    ):
        link, entry_size = (4, 24) if kind == 2 else (0, 0)
        place = (HEADER_SIZE + len(body), len(content))
        table += struct.pack("<IIQQQQIIQQ", names.index(name), kind, 0, 0, *place, link, bool(link), 1, entry_size)
        body += content + bytes(8 - len(content) % 8)
    header = struct.pack("<HHIQQQIHHHHHH", 1, 62, 1, 0, 0, HEADER_SIZE + len(body), 0, HEADER_SIZE, 0, 0, 64, 5, 2)
    return b"\x7fELF\x02\x01\x01".ljust(16, b"\0") + header + body + table
