"""A host that shows no GPU: one rule for the modules, the roles and the playbooks."""

import json

import pytest
import yaml
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._roles import ROLES
from support.fleet import open_fleet
from support.modules import run_module, run_playbook
from support.turns import converge
from support.workloads import make_environment

fleet = pytest.fixture(open_fleet)

MODULES = {
    "benchmark": {},
    "boot_restore": {},
    "cdi": {},
    "driver": {"version": "580"},
    "ecc": {"enabled": True},
    "handover": {"environment_enabled": True},
    "mig": {"layout": [{"profiles": {"7g": 1}}]},
    "pytorch_info": {"path": "/opt/train"},
    "settings": {"settings": [{"persistence_mode": True}]},
    "stack": {"dcgm_enabled": True},
}
MISSING, ONLY_SOFTWARE = "GPUs on its PCI bus.", "has nvidia-smi, and no NVIDIA GPU"


def write(host, path, text, mode=0o644):
    (host.root / path).parent.mkdir(parents=True, exist_ok=True)
    (host.root / path).write_text(text)
    (host.root / path).chmod(mode)


def bare(fleet, name="h"):
    host = fleet.light(f"{name}=cpu-only")
    make_environment(host, "/opt/train")
    return host


def as_instance(host):
    write(host, "sys/class/dmi/id/sys_vendor", "Amazon EC2\n")
    write(host, "sys/class/dmi/id/product_name", "g4dn.xlarge\n")
    return {}


def with_record(host):
    product = (host.root / "sys/class/dmi/id/product_name").read_text().strip()
    write(host, "var/lib/gpufleet/hardware.json", json.dumps({"format": 1, "gpus": 2, "product": product}))
    return {}


EXPECTING = {
    "count": lambda _host: {"expected_gpus": 8},
    "declared type": lambda _host: {"platform": "lambda", "instance_type": "gpu_1x_a10"},
    "platform": as_instance,
    "record": with_record,
}


@pytest.mark.parametrize("why", EXPECTING)
def test_every_module_fails_where_gpus_are_expected(fleet, why):
    host = bare(fleet)
    expecting = EXPECTING[why](host)
    for name, options in MODULES.items():
        result = run_module(host, name, **options, **expecting)
        assert (result["failed"], result["changed"], MISSING in result["msg"]) == (True, False, True), result
    assert MISSING in " ".join(run_module(host, "gpu_facts", **expecting)["warnings"])
    assert run_module(host, "health_info", **expecting)["healthy"] is False
    for verb in ("setup", "audit", "benchmark", "maintain"):
        outcome = converge(host, expecting, verb=verb)
        assert (outcome["status"], MISSING in outcome["msg"]) == ("refused", True), verb
    assert not run_module(host, "ecc", enabled=True, **expecting | {"expected_gpus": 0})["failed"]


def test_nvidia_smi_without_a_gpu_is_said_and_a_plain_host_is_left_in_peace(fleet):
    host = bare(fleet)

    def saying(**expecting):
        modules = {**MODULES, "gpu_facts": {}, "health_info": {}}
        results = {name: run_module(host, name, **options, **expecting) for name, options in modules.items()}
        results |= {verb: converge(host, expecting, verb=verb) for verb in ("setup", "audit", "benchmark", "repair")}
        assert [name for name, result in results.items() if result.get("failed")] == []
        assert results["setup"]["status"] == "skipped"
        return {ONLY_SOFTWARE in str(result) for result in results.values()}

    assert saying() == {False}
    write(host, "usr/bin/nvidia-smi", "#!/bin/sh\nexit 9\n", 0o755)
    assert (saying(), saying(expected_gpus=0)) == ({True}, {False})


@pytest.mark.exhaustive
@pytest.mark.slow
def test_every_role_that_looks_at_gpus_fails_where_they_are_expected(fleet):
    bare(fleet)
    # A drain must work on such a host, and the platforms' roles begin with gpu_platform.
    roles = sorted(set(ROLES) - {"gpu_drain", "gpu_aws", "gpu_lambda", "gpu_xe9680"})
    tasks = [
        {
            "block": [{"ansible.builtin.include_role": {"name": f"gpufleet.nvidia.{role}"}}],
            "rescue": [{"ansible.builtin.debug": {"msg": f"{role} says: {{{{ ansible_failed_result.msg }}}}"}}],
        }
        for role in roles
    ]
    playbook = fleet.folder / "play.yml"
    playbook.write_text(yaml.safe_dump([{"hosts": "all", "gather_facts": False, "tasks": tasks}]))
    # The roles for the driver and the settings have nothing to set.
    wanted = {"gpu_ecc_enabled": True, "gpu_mig_layout": MODULES["mig"]["layout"], "gpu_expected_gpus": "8"}
    output = " ".join(run_playbook(fleet, playbook=playbook, **wanted).output.split())
    said = {role: "The PCI bus has 0" if role == "gpu_health" else "This host has 0 of 8" for role in roles}
    assert [role for role in roles if f"{role} says: {said[role]}" not in output] == [], output
