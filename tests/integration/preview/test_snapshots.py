"""Snapshots suit git: they change only with the host, and tell nothing of its people."""

import json

import pytest
from support.fleet import open_fleet
from support.preview import live_check, preview, summaries, take_snapshot
from support.turns import Scheduler, converge, dying_at, reboot
from support.workloads import make_environment, start_container, write

fleet = pytest.fixture(open_fleet, name="fleet")

SET_UP = {
    "mig_layout": [{"gpus": [0], "profiles": {"1g.10gb": 7}}],
    "settings": [{"gpus": [1], "locked_clocks": [1200, 1300]}],
    "environment_enabled": True,
    "slurm_enabled": True,
    "containers_enabled": True,
}


def test_jobs_heat_and_a_reboot_leave_a_snapshot_as_it_is(fleet, tmp_path):
    host = fleet.light("node=generic,gpus=h100-80gb-sxm*2")
    assert converge(host, SET_UP)["status"] == "changed"
    first = take_snapshot(host, tmp_path).read_text()
    host.inject("busy", gpu=0, name="train-llm")
    host.inject("holder", name="nvtop")
    host.inject("slowdown", gpu=1)
    start_container(host, "system.slice/docker-{}.scope")
    assert take_snapshot(host, tmp_path, SET_UP | {"ecc_enabled": "maybe", "timeout": "soon"}).read_text() == first

    names = host.run("nvidia-smi", "-L").stdout
    assert reboot(host).returncode == 0
    assert host.run("nvidia-smi", "-L").stdout != names
    assert take_snapshot(host, tmp_path).read_text() == first
    assert preview(tmp_path / "node.json", SET_UP)["status"] == "ok"

    host.run("nvidia-smi", "-i", "1", "-pl", "400", check=True)
    assert take_snapshot(host, tmp_path).read_text() != first


def test_a_snapshot_has_no_secret_job_or_user(fleet, tmp_path):
    host = fleet.light("node=lambda-h100-pcie")
    make_environment(host, "/home/marigold/my env")
    declared = Scheduler(host).declared | {
        "slurm_gres_conf": "/data/marigold/gres.conf",
        "environment_enabled": True,
        "driver_proxy": "http://marigold:s3cr3t-t0ken@proxy.example:3128",
    }
    write(host, "/data/marigold/gres.conf", "# Ask marigold.\n")
    assert converge(host, declared)["status"] == "changed"
    converge(host, declared | {"mig_layout": [{"profiles": {"1g": 7}}]}, at_write=dying_at(6))
    change = host.root / "var/lib/gpufleet/change.json"
    record = json.loads(change.read_text())
    record["turn"] |= {"controller": "marigold-laptop", "warnings": ["GPU 0 is busy with train-llm (pid 5)"]}
    change.write_text(json.dumps(record | {"added_later": "marigold"}))
    held = declared | {"hold": "marigold runs train-llm here"}
    assert converge(host, held)["status"] == "held"
    write(host, "/etc/gpufleet/env/marigold.env", "TOKEN=s3cr3t-t0ken\n")
    with (host.root / "etc/gpufleet/env/all.env").open("a") as ours:
        ours.write("TOKEN=s3cr3t-t0ken\n")
    write(host, "/usr/bin/dockerd").chmod(0o755)
    write(host, "/etc/docker/daemon.json", '{"proxies": {"http-proxy": "http://marigold:s3cr3t-t0ken@proxy.example"}}')
    write(host, "/etc/slurm/gres.conf", "Name=gpu File=/dev/nvidia0 # marigold\n")
    host.inject("holder", name="train-llm")

    snapshot = take_snapshot(host, tmp_path, held | {"pytorch_environments": ["/home/marigold/my env"]})
    text = snapshot.read_text()
    assert ("sm_86" in text, '"by": "operator"' in text, '"run": "hidden"' in text) == (True, True, True)
    assert [word for word in ("marigold", "my env", "s3cr3t", "train-llm", "172.") if word in text] == []

    # The inventory's own words are known again.
    same = preview(snapshot, held)
    assert (same["status"], same["steps"], held["hold"] in same["msg"]) == ("held", [], True)
    assert summaries(preview(snapshot, declared | {"hold": "a fan"})) == ["hold it out of service: a fan"]
    assert "(not in the snapshot)" in preview(snapshot, declared)["msg"]


def test_what_only_the_host_can_tell_is_never_ok(fleet, tmp_path):
    host = fleet.light("node=lambda-h100-pcie")
    make_environment(host, "/home/marigold/old")
    known, other = ({"pytorch_environments": [f"/home/marigold/{name}"]} for name in ("old", "new"))
    snapshot = take_snapshot(host, tmp_path, known)
    live = live_check(host, known)
    assert (live["status"], preview(snapshot, known)["msg"]) == ("refused", live["msg"])
    unsure = preview(snapshot, other)
    assert (unsure["status"], unsure["provisional"]) == ("skipped", True)

    converge(host, {"hold": "a fan", "drain_method": "none"})
    release = preview(take_snapshot(host, tmp_path), {"hold": False, "drain_method": "none"})
    assert (release["status"], release["provisional"]) == ("would_change", True)
    assert "release the hold, once the host is healthy: (not in the snapshot)" in summaries(release)
