"""Just enough of OpenPGP (RFC 4880) to tell whose key a file holds. Hosts need not have gpg."""

from __future__ import annotations

import base64
import hashlib
import re
from collections.abc import Iterator

_PUBLIC_KEY = 6
_BLOCK = re.compile(rb"-----BEGIN PGP PUBLIC KEY BLOCK-----(.*?)-----END PGP PUBLIC KEY BLOCK-----", re.S)


def dearmor(key: bytes) -> bytes:
    """The packets of a key file, whether it is text or binary. Raises ValueError."""
    blocks = _BLOCK.findall(key)
    if not blocks:
        return key
    lines = ([line for line in block.splitlines() if b":" not in line and line[:1] != b"="] for block in blocks)
    return b"".join(base64.b64decode(b"".join(block)) for block in lines)


def armor(packets: bytes) -> str:
    checksum = 0xB704CE
    for byte in packets:
        checksum ^= byte << 16
        for _bit in range(8):
            checksum = (checksum << 1) ^ (0x1864CFB if checksum & 0x800000 else 0)
    text = base64.b64encode(packets).decode()
    lines = [*re.findall(r".{1,64}", text), f"={base64.b64encode(checksum.to_bytes(3, 'big')).decode()}"]
    return "-----BEGIN PGP PUBLIC KEY BLOCK-----\n\n" + "\n".join(lines) + "\n-----END PGP PUBLIC KEY BLOCK-----\n"


def fingerprints(packets: bytes) -> list[str]:
    """Of every primary key, since a package manager would trust them all. Raises ValueError."""
    return [
        # SHA-1 is how the format names a key. The flag lets that work on a host in FIPS mode.
        hashlib.sha1(b"\x99" + len(body).to_bytes(2, "big") + body, usedforsecurity=False).hexdigest().upper()
        for tag, body in _packets(packets)
        if tag == _PUBLIC_KEY
    ]


def _packets(data: bytes) -> Iterator[tuple[int, bytes]]:
    while data:
        if len(data) < 3 or not data[0] & 0x80:
            raise ValueError("not a packet")
        if not data[0] & 0x40:
            tag, start = data[0] >> 2 & 0x0F, 1 + (1 << (data[0] & 3))
            length = int.from_bytes(data[1:start], "big")
        elif data[1] < 192:
            tag, start, length = data[0] & 0x3F, 2, data[1]
        elif data[1] < 224:
            tag, start, length = data[0] & 0x3F, 3, ((data[1] - 192) << 8) + data[2] + 192
        else:
            tag, start, length = data[0] & 0x3F, 6, int.from_bytes(data[2:6], "big")
        streamed = 224 <= data[1] < 255 if data[0] & 0x40 else data[0] & 3 == 3
        if streamed or start + length > len(data) or length > 0xFFFF:
            raise ValueError("not a packet of a key")
        yield tag, data[start : start + length]
        data = data[start + length :]
