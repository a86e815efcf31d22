"""The machine that the tests run on, through modules that only read, or in check mode.

The hardware kit carries this folder to hosts that have only Python 3.9, so it imports nothing else of the tests.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._runtime import DIGESTS, packed_runtime

MODULES = "ansible_collections.gpufleet.nvidia.plugins.modules"


class ThisMachine:
    python = sys.executable

    def __init__(self):
        # The first result of each call, for the kit's evidence.
        self.results = {}

    def run(self, *argv, **options):
        return subprocess.run(argv, capture_output=True, text=True, check=False, **options)

    def module(self, name, *, check=True, **arguments):
        core = {"digests": DIGESTS, "contents": packed_runtime()} if name == "_core" else {}
        request = json.dumps({"ANSIBLE_MODULE_ARGS": {**arguments, **core, "_ansible_check_mode": check}})
        code = Path(__file__).resolve().parents[2] / "collections"
        done = self.run(self.python, "-m", f"{MODULES}.{name}", input=request, cwd=code)
        assert done.stdout.strip().startswith("{"), done.stdout + done.stderr
        result = json.loads(done.stdout)
        result.pop("invocation", None)
        result = json.loads(result["reply"]) if core else result
        self.results.setdefault(f"{name} {json.dumps(arguments)}", result)
        return {"failed": False, **result}

    def read(self, name, **arguments):
        result = self.module(name, **arguments)
        assert not result["failed"], result["msg"]
        return result

    def plan(self, **declared):
        request = {"part": "_operations", "operation": "plan", "declared": declared, "details": {}}
        return self.read("_core", request=json.dumps(request))

    def facts(self, **arguments):
        return self.read("gpu_facts", **arguments)["ansible_facts"]["nvidia"]

    def benchmark(self):
        return self.module("benchmark", check=False, baseline="ignore")


def settings_of(facts):
    return [{key: gpu[key] for key in ("pci_address", "ecc", "settings")} for gpu in facts["gpus"]], facts["devices"]


@pytest.fixture(scope="session")
def machine():
    machine = ThisMachine()
    before = machine.facts()
    if not before["gpus"]:
        pytest.skip("this machine has no NVIDIA GPU")
    yield machine
    if path := os.environ.get("GPUFLEET_READINGS"):
        Path(path).write_text(json.dumps(machine.results), encoding="utf-8")
    assert settings_of(machine.facts()) == settings_of(before), "a setting changed while the tests ran"


@pytest.fixture(scope="session")
def facts(machine):
    return machine.facts()
