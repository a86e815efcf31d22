"""Ways to do only once the work that Ansible and Python repeat at every run."""

import os
from pathlib import Path

FOLDER = Path(__file__).parent


def caching_in(folder):
    """The environment for Ansible. The collection must not change while the folder is in use."""
    return {"ANSIBLE_CALLBACK_PLUGINS": str(FOLDER / "callbacks"), "GPUFLEET_TEST_CACHE": str(folder)}


def add_to(light_host):
    if "GPUFLEET_TEST_CACHE" in os.environ:
        imports = Path(light_host.environment["PYTHONPATH"])
        imports.mkdir(exist_ok=True)
        (imports / "sitecustomize.py").symlink_to(FOLDER / "sitecustomize.py")
