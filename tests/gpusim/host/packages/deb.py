"""Write .deb files in this process: hundreds of dpkg-deb runs would dominate a cold build."""

import io
import tarfile
from pathlib import Path, PurePosixPath

from gpusim.host.packages.model import Files, Link, Package, as_bytes, file_mode

MODIFIED = 1_700_000_000


def write_deb(package: Package, folder: Path, architecture: str = "amd64") -> None:
    architecture = "all" if package.any_architecture else architecture
    members = {
        "debian-binary": b"2.0\n",
        "control.tar.gz": _tar(_control_files(package, architecture)),
        "data.tar.gz": _tar(package.payload.files),
    }
    archive = b"!<arch>\n"
    for name, content in members.items():
        header = f"{name:<16}{MODIFIED:<12}{0:<6}{0:<6}{100644:<8}{len(content):<10}`\n"
        archive += header.encode() + content + b"\n" * (len(content) % 2)
    (folder / f"{package.name}_{package.version.split(':')[-1]}_{architecture}.deb").write_bytes(archive)


def _control_files(package: Package, architecture: str) -> Files:
    fields = {
        "Package": package.name,
        "Source": package.source,
        "Version": package.version,
        "Architecture": architecture,
        "Maintainer": package.maintainer,
        "Installed-Size": "1",
        "Depends": ", ".join(package.depends),
        "Recommends": ", ".join(package.recommends),
        "Provides": ", ".join(name for name in package.provides + package.exclusive if name != package.name),
        "Conflicts": ", ".join(package.conflicts + package.exclusive),
        "Breaks": ", ".join(package.takes_files_of),
        "Replaces": ", ".join(package.replaces + package.exclusive + package.takes_files_of),
        "Description": f"stand-in for {package.name}",
    }
    payload = package.payload
    files: Files = {"control": "".join(f"{key}: {value}\n" for key, value in fields.items() if value)}
    for script, actions, body in (
        ("postinst", "configure", payload.after_install),
        ("prerm", "remove|upgrade|deconfigure", payload.before_removal),
        ("postrm", "remove", payload.after_removal),
    ):
        if body:
            files[script] = f'#!/bin/sh\nset -e\ncase "$1" in {actions}) ;; *) exit 0 ;; esac\n{body}'
    if settings := [path for path in payload.files if path.startswith("/etc/") and "nvidia-driver-pin" not in path]:
        files["conffiles"] = "".join(f"{path}\n" for path in settings)
    return files


def _tar(files: Files) -> bytes:
    buffer = io.BytesIO()
    folders = {str(parent) for path in files for parent in PurePosixPath(path.lstrip("/")).parents} | {"."}
    with tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=1, format=tarfile.GNU_FORMAT) as tar:
        for folder in sorted(folders):
            entry = _entry("" if folder == "." else folder)
            entry.type, entry.mode = tarfile.DIRTYPE, 0o755
            tar.addfile(entry)
        for path, content in files.items():
            entry = _entry(path.lstrip("/"))
            if isinstance(content, Link):
                entry.type, entry.linkname = tarfile.SYMTYPE, content.target
                tar.addfile(entry)
            else:
                data = as_bytes(content)
                entry.size, entry.mode = len(data), file_mode(data)
                tar.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()


def _entry(path: str) -> tarfile.TarInfo:
    entry = tarfile.TarInfo(f"./{path}")
    entry.mtime, entry.uname, entry.gname = MODIFIED, "root", "root"
    return entry
