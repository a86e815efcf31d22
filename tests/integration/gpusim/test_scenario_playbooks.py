"""gpusim_create and gpusim_destroy with an inventory that was written for real hosts, run as molecule runs them."""

import shutil

import pytest
from gpusim.scenario import Scenario
from gpusim.testing import InspectedHost
from support.commands import run
from support.cores import core_bin
from support.fleet import GPUSIM, require_isolation
from support.modules import BIN, PROJECT, Run
from support.sweeps import further

pytestmark = pytest.mark.slow

HOSTS = """
[rack-1]
gpu-01.example.invalid ansible_host=first.invalid ansible_user=admin ansible_port=2222 ansible_become=true
[rack-2]
gpu-02.example.invalid ansible_connection=ssh ansible_python_interpreter=/usr/bin/python3
[gpus:children]
rack-1
rack-2
[web]
web-01 ansible_host=web.invalid
[platforms]
plain
[all:vars]
molecule_yml={"platforms": [{"name": "plain", "gpusim_model": "cpu-only"}]}
ansible_become=true
ansible_connection=ssh
ansible_ssh_common_args=-o ProxyJump=bastion.invalid
"""
WANTED = """
gpusim_model: "aws-g4dn,driver={{ gpu_driver_version }}"
gpu_driver_version: "580.105.08"
gpu_ecc_enabled: false
gpu_allow_reboot: true
"""
CONVERGE = """
- hosts: all
  ignore_unreachable: true
  gather_facts: false
  tasks:
    - copy: {dest: /etc/of-a-role, content: "{{ inventory_hostname }}"}
- hosts: rack-2
  tasks:
    - command: "{{ gpusim_inject }} busy gpu=0"
      delegate_to: localhost
      vars: {ansible_become: false}
    - assert: {that: [ansible_facts.distribution == 'Ubuntu', ansible_facts.hostname.startswith('gpu-02')]}
- import_playbook: gpufleet.nvidia.gpu_setup
  vars: {gpu_hosts: gpus}
- hosts: rack-1
  gather_facts: false
  vars: {gpu_drain_method: kubernetes}
  ignore_errors: true
  roles: [gpufleet.nvidia.gpu_drain]
"""


@pytest.mark.parametrize(
    ("core", "boot"),
    [
        (None, False),
        further("oldest", False),
        pytest.param(None, True, marks=[pytest.mark.booted, pytest.mark.exhaustive]),
    ],
)
def test_a_real_inventory_leads_only_to_simulated_hosts(tmp_path, core, boot):
    require_isolation()
    scenario, own = Scenario(tmp_path / "a scenario"), tmp_path / "inventory"
    scenario.inventory.parent.mkdir(parents=True)
    (own / "group_vars").mkdir(parents=True)
    (own / "hosts").write_text(HOSTS)
    (own / "group_vars/gpus.yml").write_text(f"{WANTED}gpusim_boot: {boot}")
    (tmp_path / "converge.yml").write_text(CONVERGE)
    (tmp_path / "bin").mkdir()
    shutil.copy(GPUSIM, tmp_path / "bin")
    environment = {
        "MOLECULE_EPHEMERAL_DIRECTORY": str(scenario.folder),
        "ANSIBLE_COLLECTIONS_PATH": str(PROJECT / "collections"),
        "PATH": f"{tmp_path}/bin:/usr/bin",
    }

    def play(playbook):
        inventories = ("-i", scenario.inventory.parent, "-i", own)
        options = {"folder": core_bin(core) if core else BIN, "cwd": tmp_path, "environment": environment}
        done = run("ansible-playbook", *inventories, playbook, **options)
        return Run(done.returncode, done.stdout + done.stderr)

    try:
        created = play("gpufleet.nvidia.gpusim_create")
        assert created.rc == 0, created.output
        assert "plain" in scenario.fleet.names()
        converged = play("converge.yml")
        names = [f"gpu-0{number}.example.invalid" for number in (1, 2)]
        assert converged.statuses == dict(zip(names, ("changed", "deferred"), strict=True)), converged.output
        assert "this host was not simulated" in converged.output
        assert "reach the real scheduler" in converged.output
        hosts = [InspectedHost(scenario.fleet.folder, name, sources=scenario.sources()) for name in names]
        assert [host.file("/etc/of-a-role").content_string for host in hosts] == names
        assert (hosts[0].query("ecc.mode.current"), len(hosts[0].writes("reboot"))) == (["Disabled"], 1)
        assert scenario.groups()["gpus"] == names

        (own / "hosts").write_text(HOSTS.replace("ansible_connection=ssh ", "ansible_ssh_host=second.invalid "))
        refused = play("gpufleet.nvidia.gpusim_create")
        assert (refused.rc, "ansible_ssh_host could lead" in refused.output) == (2, True), refused.output
        assert (play("gpufleet.nvidia.gpusim_destroy").rc, scenario.fleet.names()) == (0, [])
    finally:
        scenario.destroy()
