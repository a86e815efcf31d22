"""Build RPM files, many to each run of rpmbuild."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

from gpusim.host.commands import run
from gpusim.host.packages.model import Files, Package
from gpusim.host.tree import write_tree

FILE_NAME = "%%{NAME}-%%{VERSION}-%%{RELEASE}.%%{ARCH}.rpm"
PREAMBLE = """\
%global _build_id_links none
%global _binary_payload w1.gzdio
%global __check_files %{nil}
Name: gpusim
Version: 0
Release: 0
Summary: stand-ins
License: GPL-3.0-or-later
%description
"""


def write_rpms(packages: Iterable[Package], folder: Path) -> None:
    for batch in _batches(packages):
        with tempfile.TemporaryDirectory() as scratch:
            top = Path(scratch)
            for package in batch:
                write_tree(top / "root", _files(package))
            (top / "batch.spec").write_text(PREAMBLE + "".join(map(_section, batch)))
            macros = (f"_topdir {top}", f"_rpmdir {folder}", f"_dbpath {top}/db", f"_rpmfilename {FILE_NAME}")
            defines = [f"--define={macro}" for macro in macros]
            run("rpmbuild", "-bb", "--quiet", "--nodeps", "--buildroot", top / "root", *defines, top / "batch.spec")


def nevra(package: Package) -> str:
    version = package.version if ":" in package.version else f"0:{package.version}"
    return f"{package.name}-{version}.{'noarch' if package.any_architecture else 'x86_64'}"


def _files(package: Package) -> Files:
    # Every package owns one such file, by which the trigger that keeps the write log names it.
    return package.payload.files | {f"/usr/share/gpusim-packages/{package.name}-{package.version}": ""}


def _batches(packages: Iterable[Package]) -> list[list[Package]]:
    """One spec file can hold a name or a path only once."""
    batches: list[tuple[set[str], list[Package]]] = []
    for package in packages:
        claims = {package.name, *package.payload.files}
        for taken, batch in batches:
            if not taken & claims:
                taken |= claims
                batch.append(package)
                break
        else:
            batches.append((claims, [package]))
    return [batch for _, batch in batches]


def _section(package: Package) -> str:
    epoch, _, rest = package.version.rpartition(":")
    version, release = rest.split("-")
    tags = {
        "Epoch": epoch,
        "Version": version,
        "Release": release,
        "Summary": f"stand-in for {package.name}",
        "BuildArch": "noarch" if package.any_architecture else "",
        "AutoReqProv": "no",
        "Requires": ", ".join(package.depends),
        "Recommends": ", ".join(package.recommends),
        "Provides": ", ".join(package.provides),
        "Conflicts": ", ".join(package.conflicts),
        "Obsoletes": ", ".join(package.replaces),
    }
    name, payload = f"-n {package.name}", package.payload
    lines = [f"%package {name}", *(f"{tag}: {value}" for tag, value in tags.items() if value), f"%description {name}"]
    lines += [f"%files {name}", *_files(package)]
    # A failed script does not fail an RPM transaction.
    if payload.after_install:
        lines += [f"%posttrans {name}", payload.after_install, ":"]
    if payload.before_removal:
        lines += [f"%preun {name}", payload.before_removal, ":"]
    if payload.after_removal:
        lines += [f"%postun {name}", '[ "$1" = 0 ] || exit 0', payload.after_removal, ":"]
    return "\n".join([*lines, package.rpm_sections.replace("{name}", name), ""])
