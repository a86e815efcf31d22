"""These hold after the first run, and again after the new driver, the new layout and the reboot."""

import re
from collections import Counter

import pytest
import yaml
from support.modules import PROJECT
from support.workloads import usable_devices

SLURM_CONF = """\
ClusterName=test
SlurmctldHost=node-01(127.0.0.1)
SlurmUser=slurm
StateSaveLocation=/var/lib/slurm/slurmctld
SlurmdSpoolDir=/var/lib/slurm/slurmd
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
GresTypes=gpu
NodeName=node-01 NodeAddr=127.0.0.1 Gres={}
PartitionName=all Nodes=ALL Default=yes
"""


@pytest.fixture(scope="module")
def devices(host):
    found = usable_devices(host.check_output("nvidia-smi -L"))
    assert len(found) == {"570.172.08": 3, "580.178.04": 5}[host.query("driver_version")[0]]
    return found


def test_the_documented_service_gets_each_device_from_its_environment_file(host, devices):
    unit = re.search(r"```ini\n(.*?)```", (PROJECT / "docs/reference/recipes.md").read_text(), re.S)[1]
    unit = unit.replace("/opt/worker/serve", "/bin/sleep 600\nType=exec")
    host.check_output("printf %%s %s >/etc/systemd/system/worker@.service", unit)

    def visible(name):
        service = f"worker@{name}.service"
        pid = host.check_output("systemctl start %s && systemctl show --value --property=MainPID %s", service, service)
        variables = host.check_output("cat /proc/%s/environ && systemctl stop %s", pid, service)
        return re.search(r"CUDA_VISIBLE_DEVICES=([^\0]*)", variables)[1]

    names = {name.removesuffix(".env") for name in host.file("/etc/gpufleet/env").listdir()}
    assert sorted(map(visible, names - {"all"})) == sorted(visible("all").split(",")) == sorted(devices.values())


def test_the_cdi_specification_names_the_live_devices_and_files_that_exist(host, devices):
    text = host.file("/var/run/cdi/nvidia.yaml").content_string
    assert {device["name"] for device in yaml.safe_load(text)["devices"]} == {"all", *devices, *devices.values()}
    host.check_output("ls " + " ".join(re.findall(r"(?:path|hostPath): (\S+)", text)))


def test_slurm_accepts_the_node_and_schedules_onto_a_slice(host, devices):
    text = host.file("/etc/slurm/gres.conf").content_string
    host.check_output("ls " + " ".join(re.findall(r"/dev/[^,\s]+", text)))
    gres = re.search(r"Gres=(\S+)", text)[1]
    counts = {name: int(count) for name, count in re.findall(r"gpu:([^:]+):(\d+)", gres)}
    assert counts == Counter(["h100", *(f"h100_{profile}" for profile in host.mig_devices()[1])])

    host.check_output("systemctl stop slurmd slurmctld; rm -rf /var/lib/slurm/slurmctld/*")
    host.check_output("printf %%s %s >/etc/slurm/slurm.conf", SLURM_CONF.format(gres))
    listing = host.check_output("slurmd -G 2>&1")
    assert (listing.count("Gres Name=gpu"), "error" in listing) == (len(devices), False), listing
    host.check_output("systemctl start munge slurmctld slurmd")
    job = host.run("timeout 90 srun --chdir=/ --gres=gpu:%s:1 printenv SLURM_GPUS_ON_NODE", max(counts))
    assert job.stdout == "1\n", job.stderr + host.run("scontrol show node").stdout


def test_the_restore_comes_before_slurmd_and_never_reloads_systemd(host):
    unit = host.file("/etc/systemd/system/gpufleet-restore.service").content_string
    assert re.search(r"^Before=.*\bslurmd\.service", unit, re.M)
    # Only the driver's packages reload it.
    if not host.writes("package"):
        assert "daemon-reload" not in [entry["action"] for entry in host.writes("service")]
