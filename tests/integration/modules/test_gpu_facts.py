import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.session import DEFAULT_TIMEOUT
from support.mig import query, split
from support.modules import facts, run_module
from support.workloads import write


@pytest.mark.parametrize(
    "spec",
    [
        "xe9680-h100,driver=525.60.13",
        "aws-g4dn",
        "aws-g4dn,driver=450.80.02",
        "aws-g4dn,driver=470.82.01",
        "aws-p4d,driver=535.104.12",
        "generic,gpus=t4+a30+rubin-vr-nvl72,driver=620.70.06",
    ],
)
def test_both_back_ends_give_equal_facts(fleet, spec):
    host = fleet.light(f"h={spec}")
    host.inject("busy", gpu=0)
    assert facts(host, backend="nvml") == facts(host, backend="nvidia-smi") | {"backend": "nvml"}


def test_a_split_host(fleet):
    host = fleet.light("h=xe9680-h100")
    split(host, 1, "3g.40gb@4", "1g.10gb@0")
    host.inject("busy", gpu=1, start=4, name="train")
    found = facts(host, backend="nvml")
    assert found == facts(host, backend="nvidia-smi") | {"backend": "nvml"}
    assert (found["platform"]["name"], found["driver"]["status"], found["fabric"]["nvswitches"]) == ("xe9680", "ok", 4)
    assert [gpu["uuid"] for gpu in found["gpus"]] == query(host, "uuid")
    assert [gpu["minor"] for gpu in found["gpus"]] != list(range(8))
    instances = found["gpus"][1]["mig"]["instances"]
    assert [(each["profile"], each["start"], each["size"], each["busy"]) for each in instances] == [
        ("1g.10gb", 0, 1, False),
        ("3g.40gb", 4, 4, True),
    ]
    assert [device["cdi_name"].partition("=")[2] for device in found["devices"]] == ["0", "1:0", "1:1", *"234567"]
    assert {device["uuid"] for device in found["devices"] if device["profile"]} == {
        each["devices"][0] for each in instances
    }


def test_a_refusal_to_list_profiles_with_mig_off_does_not_cost_the_gpus_that_have_it_on(fleet):
    host = fleet.light("h=generic,gpus=a100-40gb*2")
    split(host, 1, "3g.20gb@4")
    program = host.root / "usr/bin/nvidia-smi"
    simulated = program.rename(program.with_name("simulated"))
    program.write_text(f'#!/bin/sh\ncase "$*" in mig*,*) echo Not Supported; exit 3;; esac\nexec {simulated} "$@"\n')
    program.chmod(0o755)
    assert facts(host, backend="nvml") == facts(host, backend="nvidia-smi") | {"backend": "nvml"}


@pytest.mark.parametrize("spec", ["xe9680-h100", "aws-p4d,driver=470.82.01"])
def test_a_full_host_takes_one_initialisation_or_six_processes(fleet, spec):
    host = fleet.light(f"h={spec}")
    host.run("nvidia-smi", "-mig", 1)
    host.reboot()  # An A100 in a virtual machine needs one.
    assert run_module(host, "mig", layout=[{"profiles": {"1g": "max"}}])["changed"]
    costs = []
    for backend in ("nvml", "nvidia-smi"):
        before = host.calls()
        assert len(facts(host, backend=backend)["devices"]) == 56
        costs.append({name: count - before[name] for name, count in host.calls().items() if count != before[name]})
    assert [list(cost.values()) for cost in costs] == [[1], [6]]


def test_mig_with_no_instances_has_no_device_and_a_warning(fleet):
    host = fleet.light("h=generic")
    split(host, 0)
    result = run_module(host, "gpu_facts")
    assert result["ansible_facts"]["nvidia"]["devices"] == []
    assert result["warnings"] == ["MIG is on with no instances, so CUDA cannot use GPU 0."]


def test_a_host_without_a_gpu(fleet, backend):
    found = facts(fleet.light("h=cpu-only"), backend=backend)
    assert (found["gpus"], found["devices"], found["driver"]["status"], found["backend"]) == ([], [], "absent", None)


def test_without_a_driver_the_bus_tells_what_it_can(fleet, backend):
    found = facts(fleet.light("h=aws-g4dn,driver=none"), backend=backend)
    (gpu,) = found["gpus"]
    assert (found["driver"]["status"], found["platform"]["instance_type"][:5]) == ("absent", "g4dn.")
    assert (gpu["name"], gpu["index"], gpu["ecc"]["current"], gpu["busy"]) == ("Tesla T4", None, None, False)
    assert gpu["unavailable"]["ecc.current"] == "no driver is installed"


def test_a_card_with_four_functions_is_one_gpu(fleet):
    host = fleet.light("h=cpu-only")
    for bus in ("a1", "a2"):
        for function, kind in enumerate(("030000", "040300", "0c0330", "0c8000")):
            for name, value in {"class": kind, "vendor": "10de", "device": f"1e0{function}"}.items():
                write(host, f"/sys/bus/pci/devices/0000:{bus}:00.{function}/{name}", f"0x{value}\n")
    found = facts(host)
    assert [gpu["pci_address"] for gpu in found["gpus"]] == ["0000:a1:00.0", "0000:a2:00.0"]
    assert found["fabric"]["nvswitches"] == 0


def test_a_mismatch_shows_both_versions_in_full_and_finds_the_job(fleet, backend):
    host = fleet.light("h=xe9680-h100,driver=570.124.06")
    host.inject("busy", gpu=2)
    host.inject("mismatch", library="570.124.04")
    found = facts(host, backend=backend)
    assert [found["driver"][key] for key in ("status", "loaded", "library")] == ["mismatch", "570.124.06", "570.124.04"]
    assert [gpu["busy"] for gpu in found["gpus"]] == [False, False, True, *[False] * 5]


@pytest.mark.parametrize("fault", ["lost", "missing"])
def test_one_silent_gpu_leaves_the_other_seven(fleet, fault):
    host = fleet.light("h=xe9680-h100")
    split(host, 5, "7g.80gb@0")
    host.inject(fault, gpu=3)
    found = facts(host, backend="nvml")
    assert [gpu["pci_address"] for gpu in found["gpus"] if gpu["error"]] == ["0000:5d:00.0"]
    assert [device["profile"] for device in found["devices"]] == [None] * 4 + ["7g.80gb", None, None]
    assert found == facts(host, backend="nvidia-smi") | {"backend": "nvml"}


def test_without_root_what_is_hidden_is_null_with_a_reason(fleet, backend):
    host = fleet.light("h=lambda-h100-pcie")
    split(host, 0, "3g.40gb@4")
    host.inject("unprivileged")
    found = facts(host, backend=backend)
    (gpu,) = found["gpus"]
    assert (gpu["mig"]["current"], gpu["mig"]["instances"]) == (True, None)
    assert gpu["unavailable"]["mig.instances"] == "insufficient permissions"
    assert [device["profile"] for device in found["devices"]] == ["3g.40gb"]


@pytest.mark.parametrize(
    ("code", "reason"), [(3, "not supported"), (4, "insufficient permissions"), (999, "unknown error")]
)
def test_a_field_that_fails_costs_only_itself(fleet, backend, code, reason):
    host = fleet.light("h=aws-g4dn")
    host.inject("field-error", field="memory", code=code)
    (gpu,) = facts(host, backend=backend)["gpus"]
    assert (gpu["memory_mib"], gpu["unavailable"]["memory_mib"], gpu["ecc"]["current"]) == (None, reason, True)


@pytest.mark.parametrize("code", [3, 13], ids=["not supported", "no such symbol"])
def test_a_driver_that_cannot_list_processes_is_read_through_open_files(fleet, code):
    host = fleet.light("h=aws-g4dn")
    host.inject("busy", gpu=0, name="train")
    host.inject("field-error", field="processes", code=code)
    (gpu,) = facts(host, backend="nvml")["gpus"]
    assert ([process["name"] for process in gpu["processes"]], gpu["memory_mib"]) == (["train"], 15360)


def test_a_hung_driver_is_abandoned(fleet, backend):
    host = fleet.light("h=aws-g4dn")
    host.inject("hang", seconds=20)
    driver = facts(host, backend=backend, timeout=1)["driver"]
    assert driver["status"] == "unresponsive"
    assert "within 1 s" in driver["error"]


@pytest.mark.slow
def test_a_slow_driver_is_waited_for(fleet, backend):
    host = fleet.light("h=aws-g4dn")
    host.inject("hang", seconds=2)
    assert facts(host, backend=backend)["driver"]["status"] == "ok"
    # Calls of 30 s have been seen without persistence mode.
    assert DEFAULT_TIMEOUT >= 60


def test_a_library_that_crashes_its_caller_is_reported(fleet):
    host = fleet.light("h=aws-g4dn")
    host.inject("crash")
    assert "crashed" in facts(host, backend="nvml")["driver"]["error"]


def test_without_a_binding_auto_uses_nvidia_smi_and_nvml_is_refused(fleet):
    host = fleet.light("h=aws-g4dn,binding=none")
    assert facts(host)["backend"] == "nvidia-smi"
    assert "has no nvidia-ml-py" in run_module(host, "gpu_facts", backend="nvml")["msg"]


def test_lambdas_private_address_is_not_the_container_bridges(fleet):
    platform = facts(fleet.light("h=lambda-h100-pcie"))["platform"]
    assert (platform["name"], platform["private_ip"][:7]) == ("lambda", "172.26.")
