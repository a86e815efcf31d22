"""The one address on which the ranks of a host listen."""

from __future__ import annotations

import contextlib
import fcntl
import socket
import struct

from ..._host.model.errors import Refused

_SIOCGIFADDR = 0x8915


def interface_of(address: str | None) -> str | None:
    """NCCL and gloo are told an interface, and listen on its first address."""
    with socket.socket() as probe:
        for _index, name in socket.if_nameindex():
            with contextlib.suppress(OSError):
                reply = fcntl.ioctl(probe, _SIOCGIFADDR, struct.pack("40s", name.encode()))
                if socket.inet_ntoa(reply[20:24]) == address:
                    return name
    return None


def listen(address: str, port: int) -> socket.socket:
    try:
        return socket.create_server((address, port), backlog=socket.SOMAXCONN)
    except OSError as error:
        raise Refused(f"Nothing can listen for the other hosts: {error.strerror}. Set gpu_accept_port.") from None
