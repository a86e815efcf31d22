"""The collection's own readers on what a live H100 printed, and on the simulator beside it."""

import shlex

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host import smi_output
from support.modules import facts, run_module


def play_back(host, live, report):
    """Put the live answers in the place of the host's nvidia-smi and dmesg."""
    lists = live.sections("mig.txt", "$ nvidia-smi ")
    fields = dict(line.split("\t") for line in live.text("query-gpu.tsv").splitlines())
    query = ["pci.bus_id", "index", "compute_cap"]
    answers = {
        '"-q -x"': live.text(report),
        '""': "",  # Its table was not recorded, and the InfoROM was valid.
        f"--query-gpu={','.join(query)}*": ", ".join(map(fields.get, query)) + "\n",
        **{command.replace(" ", "*"): text for command, text in lists.items()},
    }
    cases = "".join(f"{pattern}) printf %s {shlex.quote(text)};;\n" for pattern, text in answers.items())
    (host.root / "usr/bin/nvidia-smi").write_text(f'#!/bin/sh\ncase "$*" in\n{cases}*) exit 2;;\nesac\n')
    (host.root / "usr/bin/dmesg").write_text(f"#!/bin/sh\nprintf %s {shlex.quote(live.text('dmesg.txt'))}\n")


@pytest.fixture
def twin(twin):
    with twin.machine.change() as state:
        state.gpus[0].uuid = "GPU-00000000-0000-0000-0000-000000000001"
    return twin


@pytest.mark.parametrize("report", ["q-x.xml", "q-x-busy.xml"])
def test_the_facts_are_the_same_from_the_live_output_and_from_both_simulated_back_ends(twin, live, report):
    if "busy" in report:
        twin.inject("busy", gpu=0, pid=2073)
    simulated = [facts(twin, backend=backend)["gpus"] for backend in ("nvml", "nvidia-smi")]
    play_back(twin, live, report)
    (gpu,) = facts(twin, backend="nvidia-smi")["gpus"]
    assert simulated == [[gpu], [gpu]]
    assert (gpu["busy"], gpu["mig"]["current"], len(gpu["mig"]["profiles"])) == ("busy" in report, False, 7)


def test_the_host_is_healthy_with_a_warning_for_the_jobs_xid(twin, live):
    twin.inject("xid", gpu=0, code=43)
    simulated = [run_module(twin, "health_info", backend=backend) for backend in ("nvml", "nvidia-smi")]
    play_back(twin, live, "q-x.xml")
    results = [run_module(twin, "health_info", backend="nvidia-smi"), *simulated]
    statuses = [[(each["check"], each["status"]) for each in result["findings"]] for result in results]
    assert statuses[1:] == [statuses[0]] * 2
    assert results[0]["healthy"]
    assert [each for each in statuses[0] if each[1] == "warning"] == [("xid", "warning")]


def test_no_instance_is_read_into_the_answer_with_mig_off(live):
    assert smi_output.parse_instances(live.sections("mig.txt", "$ nvidia-smi ")["mig -lgi"]) == {}
