"""gpu_image_for. The job's page is followed in tests/integration/manual."""

import pytest
from support.health import problems
from support.modules import facts, run_module
from support.sweeps import further
from support.turns import converge


@pytest.mark.parametrize(
    ("model", "declared", "words"),
    [
        ("cpu-only", {"image_for": "p9.huge", "driver_version": "580"}, "no instance type or GPU model"),
        ("cpu-only", {"image_for": "g4ad.xlarge", "driver_version": "580"}, "AMD"),
        ("cpu-only", {"image_for": " h100 "}, "An image needs a driver"),
        ("cpu-only", {"image_for": "P5.48xlarge", "driver_version": "525.60.13"}, "older than 530"),
        ("aws-g4dn", {"image_for": "T4", "driver_version": "580"}, "this host has one"),
    ],
)
def test_what_cannot_become_an_image_is_refused(fleet, model, declared, words):
    outcome = converge(fleet.light(f"a={model}"), declared)
    assert (outcome["status"], words in outcome["msg"]) == ("refused", True), outcome["msg"]


@pytest.mark.exhaustive
@pytest.mark.booted
def test_a_build_that_needs_other_steps_by_its_turn_is_refused(fleet):
    host, wanted = fleet.boot("a=cpu-only"), {"image_for": "T4", "driver_version": "580.105.08"}

    def somebody_builds_another(request):
        if request["operation"] == "change":
            converge(host, wanted | {"driver_version": "570.172.08"})

    outcome = converge(host, wanted, approved=True, before=somebody_builds_another)
    assert (outcome["status"], "changed while it waited" in outcome["msg"], outcome["steps"]) == ("refused", True, [])


@pytest.mark.booted
@pytest.mark.parametrize(
    ("system", "target", "model"), [further("rocky", "xe9680", "xe9680-h100"), ("ubuntu", "B200", "hgx-b200")]
)
def test_an_image_stays_pinned_and_works_once_it_boots_with_gpus(fleet, system, target, model):
    host = fleet.boot(f"a=cpu-only,os={system}")
    wanted = {"image_for": target, "driver_version": "580.105.08", "containers_toolkit_version": "1.18.0"}
    wanted["driver_repository_url"] = "http://builder:s3cret-word@127.0.0.1/compute/cuda/repos"
    if target == "B200":
        assert "only with the open" in converge(host, wanted | {"driver_kernel_module": "proprietary"})["msg"]
    else:
        del wanted["driver_repository_url"]
    built = converge(host, wanted)
    assert built["status"] == "changed", built["msg"]
    assert converge(host, wanted)["status"] == "ok"
    traces = (
        "ls -d /sys/module/nvidia /etc/gpufleet /var/*/gpufleet; grep -rl s3cret-word /etc /var/lib /var/log /var/tmp"
    )
    assert host.run("sh", "-c", traces).stdout == ""
    upgrade = "dnf -y upgrade -x 'kernel*'" if system == "rocky" else "apt-get update && apt-get -y upgrade"
    host.run("sh", "-c", upgrade, check=True)
    assert converge(host, wanted)["status"] == "ok"
    if system == "rocky":
        assert converge(host, wanted | {"containers_toolkit_version": "1.20.1"})["status"] == "changed"
        assert "1.18.0" not in host.run("cat", "/etc/dnf/plugins/versionlock.list").stdout
    host.inject("move-disk", model=model)
    host.reboot()
    found = facts(host)
    assert (found["driver"]["loaded"], found["driver"]["kernel_module"], found["fabric"]["ready"]) == (
        "580.105.08",
        "open",
        True,
    )
    assert problems(run_module(host, "health_info")) == set()
