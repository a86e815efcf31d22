"""Packs tests/hardware, and all that it imports, into one archive that Python 3.9 or later can run."""

from __future__ import annotations

import shutil
import subprocess
import sys
import tempfile
import zipapp
from pathlib import Path

import ansible

HERE = Path(__file__).resolve().parent
PROJECT = HERE.parents[1]


def build(archive: Path) -> None:
    sources = shutil.ignore_patterns("__pycache__")
    with tempfile.TemporaryDirectory() as scratch:
        top, core = Path(scratch), Path(ansible.__file__).parent
        code = top / "collections"
        install = [str(Path(sys.executable).with_name("uv")), "pip", "install", "--quiet", "--python", sys.executable]
        pins = PROJECT / "requirements/kit/kit.txt"
        subprocess.run([*install, "--python-version=3.9", f"--target={code}", f"--requirement={pins}"], check=True)
        shutil.rmtree(code / "bin")
        # A module needs only this part of Ansible, which is what Ansible itself sends along with it.
        shutil.copytree(core / "module_utils", code / "ansible/module_utils", ignore=sources)
        shutil.copy(core / "release.py", code / "ansible")
        (code / "ansible/__init__.py").touch()
        for part in ("modules", "module_utils", "plugin_utils"):
            target = code / "ansible_collections/gpufleet/nvidia/plugins" / part
            shutil.copytree(PROJECT / "plugins" / part, target, ignore=sources)
        shutil.copytree(PROJECT / "tests/hardware", top / "tests/hardware", ignore=sources)
        for file in (HERE / "evidence.py", HERE / "anonymous.py", PROJECT / "LICENSE", PROJECT / "galaxy.yml"):
            shutil.copy(file, top)
        zipapp.create_archive(top, archive, "/usr/bin/env python3", "evidence:main", compressed=True)


if __name__ == "__main__":
    built = Path(sys.argv[1] if sys.argv[1:] else "gpufleet-hardware-kit.pyz")
    build(built)
    print(f"Copy {built} to a GPU host, and run there: sudo python3 {built.name}")
