"""Does once for all tests what Ansible and the hosts would repeat with the same result: packing and compiling the core.

The scenarios, the demo and the benchmarks use none of this.
"""

import atexit
import compileall
import hashlib
import marshal
import os
import shutil
import sys
import tempfile
from functools import cache
from importlib.machinery import SourceFileLoader
from pathlib import Path

import ansible
import pynvml
from gpusim.host.guest.paths import SHARED
from support.pythons import PROJECT

HERE = Path(__file__).parent


@cache
def _scratch():
    folder = Path(tempfile.mkdtemp(prefix="reuse-"))
    folder.chmod(0o755)
    atexit.register(shutil.rmtree, folder)
    return folder


def _link(source, target):
    try:
        os.link(source, target)
    except OSError:  # another file system
        shutil.copy2(source, target)


@cache
def _code():
    core, code = Path(ansible.__file__).parent, _scratch() / "code"
    shutil.copytree(core / "module_utils", code / "ansible/module_utils")
    shutil.copy(core / "release.py", code / "ansible")
    (code / "ansible/__init__.py").touch()
    shutil.copytree(PROJECT / "plugins", code / "ansible_collections/gpufleet/nvidia/plugins")
    shutil.copytree(HERE.with_name("watched"), code / "support/watched")
    shutil.copy(HERE / "fork_server.py", code)
    compileall.compile_dir(code, quiet=2)
    return code


def place_code(folder):
    """The collection and Ansible's module_utils, with bytecode. Hosts share the files, so none may be edited."""
    shutil.copytree(_code(), folder, copy_function=_link)


@cache
def _bytecode():
    file = _scratch() / f"bytecode.{sys.implementation.cache_tag}"
    sources = (*_code().rglob("*.py"), Path(pynvml.__file__))
    compiled = {path.read_bytes(): marshal.dumps(SourceFileLoader("", str(path)).get_code("")) for path in sources}
    file.write_bytes(marshal.dumps(compiled))
    file.chmod(0o644)
    return file


def spare_compiling(host):
    """Has the host's Python look up the bytecode of what it imports from a zip file, as every module's code is."""
    folder = Path(host.environment["PYTHONPATH"]) if host.light else host.shared / "python-path"
    folder.mkdir(exist_ok=True)
    _link(_bytecode(), folder / _bytecode().name)
    shutil.copy(HERE / "zip_bytecode.py", folder / ("sitecustomize.py" if host.light else "zip_bytecode.py"))
    if host.booted:
        lines = f"{SHARED}/{folder.name}\nimport zip_bytecode\n"
        host.run("tee", "/usr/lib/python3/dist-packages/zip_bytecode.pth", input=lines, check=True)


def spare_packing(core):
    """The environment in which this ansible-core takes the collection's modules as an earlier run packed them."""
    folder = _scratch() / f"packed-{hashlib.sha256(bytes(core)).hexdigest()[:10]}"
    folder.mkdir(exist_ok=True)
    return {"ANSIBLE_CALLBACK_PLUGINS": str(HERE / "callback_plugins"), "PACKED_MODULES": str(folder)}
