"""The machine that the tests run on, through modules that only read, or in check mode."""

import subprocess
import sys

import pytest
from support.modules import PROJECT, run_module

READS = ("gpu_facts", "health_info", "plan_info")


class ThisMachine:
    name = "localhost"
    light = False
    code = PROJECT / "collections"
    python = sys.executable

    def run(self, *argv, **options):
        return subprocess.run(argv, capture_output=True, text=True, check=False, **options)

    def read(self, module, **arguments):
        result = run_module(self, module, check=module not in READS, **arguments)
        assert not result["failed"], result["msg"]
        return result

    def facts(self, **arguments):
        return self.read("gpu_facts", **arguments)["ansible_facts"]["nvidia"]

    def benchmark(self):
        return run_module(self, "benchmark", baseline="ignore")


def settings_of(facts):
    return [{key: gpu[key] for key in ("pci_address", "ecc", "settings")} for gpu in facts["gpus"]], facts["devices"]


@pytest.fixture(scope="session")
def machine():
    machine = ThisMachine()
    before = machine.facts()
    if not before["gpus"]:
        pytest.skip("this machine has no NVIDIA GPU")
    yield machine
    assert settings_of(machine.facts()) == settings_of(before), "a setting changed while the tests ran"


@pytest.fixture(scope="session")
def facts(machine):
    return machine.facts()
