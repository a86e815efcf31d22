"""What a vendor gets: the GPUs' state, their serial numbers, and one archive on the controller."""

import gzip
import json
import tarfile
from pathlib import Path

import pytest
from support.mig import query
from support.modules import run_playbook
from support.turns import Scheduler, converge
from support.upkeep import REPAIRING, remedies_made, repair, stored

pytestmark = pytest.mark.slow
TWO = "h=generic,gpus=h100-80gb-pcie*2"
SETTINGS = {"settings": {"power_limit": 300}}
each_backend = pytest.mark.parametrize("backend", ["nvml", "nvidia-smi"])


def evidence(host, outcome):
    return Path(f"{host.root}{outcome['case']['evidence']}")


def bug_report(host, outcome):
    return gzip.decompress((evidence(host, outcome) / "nvidia-bug-report.log.gz").read_bytes()).decode()


def put_in(host, uuids):
    """The simulator's serial numbers follow from the UUIDs."""
    with host.machine.change() as state:
        for gpu, uuid in zip(state.gpus, uuids, strict=True):
            gpu.uuid = uuid


@each_backend
def test_the_gpus_state_is_saved_without_the_bug_report_and_beside_a_lost_gpu(fleet, backend):
    host = fleet.light(TWO)
    uuids, serial = query(host, "uuid"), query(host, "serial")[0]
    (host.root / "usr/bin/nvidia-bug-report.sh").unlink()
    host.inject("lost", gpu=1)
    folder = evidence(host, repair(host, {"backend": backend}))
    gpus = json.loads((folder / "gpus.json").read_text())["gpus"]
    assert (gpus[0]["uuid"], gpus[0]["error"], bool(gpus[1]["error"])) == (uuids[0], None, True)
    assert [f"<serial>{serial}</serial>" in file.read_text() for file in folder.glob("nvidia-smi-*.xml")] == [True]


@each_backend
def test_the_bug_report_is_in_safe_mode_only_while_the_driver_hangs(fleet, backend):
    hanging, answering = fleet.light("a=aws-g4dn", "b=aws-g4dn")
    hanging.inject("hang")
    answering.inject("ecc-errors", gpu=0)
    report = bug_report(hanging, repair(hanging, {"backend": backend, "timeout": 2}))
    assert ("--safe-mode --extra-system-data" in report, "End of NVIDIA bug report" in report) == (True, True)
    assert "--safe-mode" not in bug_report(answering, repair(answering, {"backend": backend}))


@pytest.mark.exhaustive
def test_a_bug_report_that_hangs_even_so_is_ended_and_its_start_is_kept(fleet):
    host = fleet.light("h=aws-g4dn")
    host.inject("hang")
    (host.root / "usr/bin/nvidia-bug-report.sh").write_text("#!/bin/sh\necho start >nvidia-bug-report.log.gz; sleep 60")
    outcome = repair(host, {"timeout": 1})
    assert (evidence(host, outcome) / "nvidia-bug-report.log.gz").read_text() == "start\n"
    assert any("did not finish within 3 s" in finding["message"] for finding in outcome["findings"])


@each_backend
@pytest.mark.parametrize("fault", ["off-bus", pytest.param("lost", marks=pytest.mark.exhaustive)])
def test_a_gpu_that_has_logged_nothing_is_named_by_its_own_serial_number(fleet, backend, fault):
    host, declared = fleet.light(TWO), SETTINGS | {"backend": backend}
    converge(host, declared)
    first, _second = query(host, "uuid")
    put_in(host, [first, first[:-6] + "abcdef"])
    outcome = converge(host, declared)
    assert (outcome["status"], outcome["changed"]) == ("ok", False)
    serial, address = query(host, "serial")[1], query(host, "pci.bus_id")[1][4:].lower()

    requests = []
    converge(host, declared, before=requests.append)
    assert [each["operation"] for each in requests] == ["plan"]

    host.inject(fault, gpu=1)
    outcome = repair(host, {"backend": backend})
    assert [(gpu["pci_address"], gpu["serial"]) for gpu in outcome["case"]["gpus"]] == [(address, serial)]
    assert serial in outcome["msg"]


@pytest.mark.parametrize("backend", ["nvml", pytest.param("nvidia-smi", marks=pytest.mark.exhaustive)])
def test_a_repeat_offender_is_known_in_another_slot_and_its_old_slot_is_not_blamed(fleet, backend):
    host, declared = fleet.light(f"{TWO},driver=550.54.15"), REPAIRING | {"backend": backend}
    serial = query(host, "serial")[0]
    for _ in range(2):
        host.inject("xid", gpu=0, code=119)
        assert repair(host, declared)["status"] == "changed"
    assert {each["faults"][0]["serial"] for each in stored(host, "repairs")["attempts"]} == {serial}
    put_in(host, query(host, "uuid")[::-1])
    host.inject("xid", gpu=0, code=119)
    assert repair(host, declared)["status"] == "changed"
    host.inject("xid", gpu=1, code=119)
    outcome = repair(host, declared)
    assert (outcome["status"], remedies_made(host)) == ("held", ["reset"] * 3)
    assert ("come back after two repairs" in outcome["msg"], serial in outcome["msg"]) == (True, True)


def test_the_evidence_comes_to_the_controller_also_in_a_later_run(fleet):
    sick, drained, _well = fleet.light("sick=aws-g4dn", "drained=aws-g4dn", "well=aws-g4dn")
    how = {"playbook": "gpu_repair.yml", "hosts": {"drained": Scheduler(drained).variables}}
    secret, folder = "s3cr3t-0f-the-mirror", fleet.folder / "report"
    for host in (sick, drained):
        host.inject("slowdown", gpu=0, cause="thermal")
    outcome = repair(sick, {})
    (evidence(sick, outcome) / "processes.log").write_text(f"apt-get https://me:{secret}@127.0.0.1/\n")

    wanted = {"gpu_report_dir": str(folder), "gpu_driver_repository_url": f"https://me:{secret}@127.0.0.1/"}
    run = run_playbook(fleet, **how, **wanted, gpu_batch_size=2)

    assert run.statuses == {"sick": "held", "drained": "held", "well": "ok"}, run.output
    report = json.loads((folder / "report.json").read_text())["hosts"]
    archives = [Path(report[name]["case"]["archive"]) for name in ("drained", "sick")]
    assert sorted(folder.glob("*.tar.gz")) == archives
    assert {each.stat().st_mode & 0o777 for each in archives} == {0o600}
    with tarfile.open(archives[1]) as archive:
        files = {Path(each.name).name: archive.extractfile(each).read() for each in archive}
    assert files.keys() == {each.name for each in evidence(sick, outcome).iterdir()}
    assert gzip.decompress(files["nvidia-bug-report.log.gz"]).decode() == bug_report(sick, outcome)
    assert files["processes.log"] == b"apt-get https://me:********@127.0.0.1/\n"
