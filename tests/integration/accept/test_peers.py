"""What only other hosts, the inventory or the course of an acceptance can show. Each host has a twin."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._report.outcomes import outcome_of
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._report.peers import with_peer_findings
from support.acceptance import Steps, accept, failed_checks, install_stand_in
from support.modules import BACKENDS

pytestmark = pytest.mark.slow


def differences(hosts, backend, **declared):
    """`declared` has the variables of some hosts, by name."""
    examined = {}
    for host in hosts:
        own = {"accept_pytorch": None, "backend": backend, "benchmark_samples": 5, **declared.get(host.name, {})}
        examined[host.name] = outcome_of(Steps(host, **own).ask("examine"))
    return {
        name: [each["message"] for each in found]
        for name, outcome in with_peer_findings(examined).items()
        if (found := [each for each in outcome["findings"] if each["status"] != "pass"])
    }


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_host_with_no_nvlink_or_fewer_lanes_is_named_and_the_good_one_is_not(fleet, backend):
    hosts = fleet.light(*(f"{name}=cloud,gpus=h100-nvl-94gb*2" for name in ("good", "unlinked", "narrow")))
    for host in hosts[::2]:
        host.inject("bridge", gpus="0+1")
    for gpu in range(2):
        hosts[2].inject("pcie-width", gpu=gpu, width=8)
    assert differences(hosts, backend) == {
        "unlinked": ["GPUs 0-1 have 0 NVLinks up, and such a GPU has 12 NVLinks up on 2 of 3 similar hosts."],
        "narrow": ["GPUs 0-1 have a PCIe link of x8, and such a GPU has a PCIe link of x16 on 2 of 3 similar hosts."],
    }


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_host_differs_only_where_it_is_not_as_declared(fleet, backend):
    hosts = fleet.light("plain=generic,gpus=h100-80gb-pcie", "own=generic,gpus=h100-80gb-pcie,driver=570.172.08")
    for command in (("-pm", "1"), ("-pl", "300"), ("-mig", "1"), ("mig", "-cgi", "3g.40gb,3g.40gb", "-C")):
        hosts[1].run("nvidia-smi", *command, check=True)
    own = {"driver_version": "570", "settings": [{"power_limit": 300}], "mig_layout": [{"profiles": {"3g.40gb": 2}}]}
    assert differences(hosts, backend, own=own) == {}
    found = differences(hosts, backend, own=own | {"mig_layout": [{"profiles": {"1g.10gb": 7}}]})
    assert [message[:36] for message in found["own"]] == ["The MIG layout is 2 x 3g.40gb here, "]


@pytest.mark.exhaustive
def test_a_port_that_flaps_is_rejected_and_neither_an_old_count_nor_a_declared_layout_is(fleet):
    names = ("flapping", "settled", "sliced")
    hosts = fleet.light(*(f"{name}=generic,gpus=h100-80gb-pcie" for name in names))
    for host in hosts:
        host.inject("rdma-cards")
        host.inject("rdma-errors", card=0, count=37)
    for command in (("-mig", "1"), ("mig", "-cgi", "7g.80gb", "-C")):
        hosts[2].run("nvidia-smi", *command, check=True)
    install_stand_in(hosts[0])
    os.mkfifo(gate := fleet.folder / "gate")
    gate.chmod(0o666)
    own = {
        "flapping": {
            "gpu_accept_pytorch": "/opt/torch",
            "gpu_accept_environment": {"STAND_IN": f'{{"burn_gate": "{gate}"}}'},
        },
        "sliced": {"gpu_mig_layout": [{"profiles": {"7g.80gb": 1}}]},
    }

    def flap_during_the_burn():
        with gate.open("w"):
            hosts[0].inject("rdma-errors", card=0, count=200)

    with ThreadPoolExecutor() as pool:
        pool.submit(flap_during_the_burn)
        try:
            _run, report = accept(fleet, hosts=own, gpu_benchmark_samples=5, gpu_accept_burn_seconds=2)
        finally:
            os.close(os.open(gate, os.O_RDONLY | os.O_NONBLOCK))  # In case no burn has let the writer go.
    assert [(each["status"], failed_checks(each)) for each in report.values()] == [
        ("failed", {"rdma"}),
        *[("ok", set())] * 2,
    ]
    assert "The error counters of mlx5_0 rose" in report["flapping"]["msg"]


def test_a_gpu_whose_partner_is_in_mig_mode_as_declared_lacks_no_links(fleet):
    hosts = fleet.light(*(f"{name}=cloud,gpus=h100-nvl-94gb*2" for name in ("whole", "sliced")))
    for host in hosts:
        host.inject("bridge", gpus="0+1")
    for command in (("-i", "0", "-mig", "1"), ("mig", "-i", "0", "-cgi", "0", "-C")):
        hosts[1].run("nvidia-smi", *command, check=True)
    hosts[1].inject("nvlink-down", gpu=1, link="all")
    sliced = {"mig_layout": [{"gpus": [0], "profiles": {"7g.94gb": 1}}]}
    assert differences(hosts, "nvml", sliced=sliced) == {}
