"""Brings a case's evidence to the controller, as one archive for the vendor.

The host is not trusted: it chooses no path here, and cannot make the archive as large as it likes.
"""

from __future__ import annotations

import base64
import contextlib
import gzip
import hashlib
import io
import os
import re
import secrets
import tarfile
import tempfile
import time
import zlib
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import IO

from ...module_utils._engine.repair.sending import EVIDENCE_FOLDER, MOST_MIB
from ...module_utils._host.model.errors import GpufleetError
from ...module_utils._host.model.secrecy import hidden
from ...module_utils._secrets import every_secret
from .._link import Link, Reply
from .folders import made
from .outcomes import notices

MOST_UNPACKED_MIB = 512
_MOST_FILES = 100
_PLAIN_NAME = re.compile(r"\w[\w.-]{0,99}", re.ASCII)


def with_archive(link: Link, outcome: Reply) -> Reply:
    """The outcome, with the archive's path in its case. One that cannot be had costs only a warning."""
    case, directory = outcome.get("case") or {}, str(link.declared.get("report_dir") or "").strip()
    if not (directory and (folder := EVIDENCE_FOLDER.fullmatch(str(case.get("evidence"))))):
        return outcome
    title, place = f"evidence-{_file_name(link.name)}-{folder[1]}", Path(directory).expanduser().absolute()
    path, lacking = place / f"{title}.tar.gz", []
    try:
        if not path.is_file():
            if (reply := link.call("evidence", folder=folder[0])).get("failed"):
                raise GpufleetError(reply["msg"])
            lacking = [*reply["left_out"], *write_archive(place, title, reply["files"], every_secret(link.declared))]
    except (GpufleetError, OSError) as error:
        return _warned(outcome, f"The evidence was not brought to {place}: {error}")
    outcome = {**outcome, "case": {**case, "archive": str(path)}}
    outcome["msg"] = f"{outcome['msg']} The archive for the vendor is {path}.".strip()
    names = ", ".join(map(repr, lacking[:_MOST_FILES]))
    return _warned(outcome, f"The archive lacks all or part of {names}. See {folder[0]}.") if lacking else outcome


def write_archive(place: Path, title: str, files: Mapping[str, str], masked: Collection[str]) -> list[str]:
    """Only its owner can read it. Returns the names of the files that it does not have whole. Raises OSError."""
    with made(place) as folder:
        draft = folder / f".{title}.{secrets.token_hex(8)}"
        try:
            private = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            with open(private, "wb") as file, tarfile.open(fileobj=file, mode="w:gz", compresslevel=3) as archive:
                lacking = _fill(archive, title, files, masked)
            draft.replace(folder / f"{title}.tar.gz")
        finally:
            with contextlib.suppress(OSError):
                draft.unlink()
    return lacking


def _fill(archive: tarfile.TarFile, title: str, files: Mapping[str, str], masked: Collection[str]) -> list[str]:
    lacking, packed_room, room = [], MOST_MIB * 2**20, MOST_UNPACKED_MIB * 2**20
    for number, (name, content) in enumerate(files.items()):
        packed_room -= len(content) * 3 // 4 - 2
        if number >= _MOST_FILES or packed_room < 0 or not _PLAIN_NAME.fullmatch(name):
            lacking.append(name)
            continue
        with tempfile.TemporaryFile() as member:
            size, is_whole = _unpack(content, member, masked, room, compress=name.endswith(".gz"))
            entry = tarfile.TarInfo(f"{title}/{name}")
            entry.size, entry.mode, entry.mtime = member.tell(), 0o600, int(time.time())
            member.seek(0)
            archive.addfile(entry, member)
        room -= size
        lacking += [] if is_whole else [name]
    return lacking


def _unpack(content: str, target: IO[bytes], masked: Collection[str], room: int, *, compress: bool) -> tuple[int, bool]:
    """The size of the text, and whether that is all of it. A bug report that was cut off keeps its start."""
    size = 0
    with contextlib.ExitStack() as stack:
        out = stack.enter_context(gzip.GzipFile("", "wb", 3, target)) if compress else target
        try:
            for block in _blocks(gzip.GzipFile(fileobj=io.BytesIO(base64.b64decode(content)))):
                if size + len(block) > room:
                    return size, False
                size += len(block)
                out.write(hidden(block.decode(errors="surrogateescape"), masked).encode(errors="surrogateescape"))
        except (EOFError, ValueError, gzip.BadGzipFile, zlib.error):
            return size, False
    return size, True


def _blocks(source: gzip.GzipFile) -> Iterator[bytes]:
    """Of whole lines, so that no secret lies across two. What came before a damaged part is given first."""
    rest = b""
    try:
        while chunk := source.read1(2**18):
            lines, newline, rest = (rest + chunk).rpartition(b"\n")
            yield lines + newline
            if len(rest) > 2**24:
                raise ValueError("This is no text.")
    except EOFError:
        yield rest
        raise
    yield rest


def _file_name(host: str) -> str:
    """Two names that come to the same get different ones."""
    plain = re.sub(r"[^\w.-]", "_", host, flags=re.ASCII)[:64]
    return plain if plain == host else f"{plain}-{hashlib.sha256(host.encode(errors='replace')).hexdigest()[:8]}"


def _warned(outcome: Reply, warning: str) -> Reply:
    return {**outcome, "findings": [*outcome.get("findings", ()), *notices([warning])]}
