"""A node goes back into a real Slurm only with the GPUs that it has."""

import pytest
from support.modules import PROJECT, run_playbook
from support.slurm import SlurmNode
from support.sweeps import further
from support.turns import converge

pytestmark = [pytest.mark.booted, pytest.mark.slow]
RECIPE = (
    (PROJECT / "docs/reference/recipes.md")
    .read_text()
    .partition("## Change MIG layouts under Slurm")[2]
    .split("```")[1]
)
TWO, ONE = ({"mig_layout": [{"profiles": {"3g": count}}], "slurm_enabled": True} for count in (2, 1))
DRAIN = {"drain_method": "slurm"}


def with_recipe(fleet, node, wanted):
    (fleet.folder / "slurm_gres.yml").write_text(RECIPE.removeprefix("yaml"))
    variables = {f"gpu_{name}": value for name, value in (wanted | DRAIN).items()}
    return run_playbook(fleet, "-i", node.groups, gpu_tasks_after=str(fleet.folder / "slurm_gres.yml"), **variables)


@pytest.mark.parametrize("version", ["22.05", further("24.11")])
def test_a_new_layout_keeps_the_node_ours_and_drained_until_slurm_has_it(fleet, version):
    node = SlurmNode(fleet, "generic,gpus=h100-80gb-sxm", version)
    node.host.run("truncate", "--size=0", "/etc/slurm/gres.conf", check=True)
    assert "Slurm runs on this host" in converge(node.host, TWO)["msg"]

    run = with_recipe(fleet, node, TWO)
    assert (run.statuses, node.shown("%T %G")) == ({"n1": "changed"}, "idle gpu:h100_3g.40gb:2"), run.output

    ended = converge(node.host, ONE | DRAIN)
    assert (ended["status"], ended["halts"], "Gres=gpu:h100_3g.40gb:1." in ended["msg"]) == ("failed", True, True)

    # After the reboot, slurmd registers with fewer GPUs than slurm.conf has.
    node.host.run("pkill", "sshd-session")  # Debian 13's would hold up the shutdown for 90 s.
    wanted = ONE | {"ecc_enabled": False, "allow_reboot": True}
    ended = converge(node.host, wanted | DRAIN)
    assert (ended["status"], "Gres=gpu:h100_3g.40gb:1." in ended["msg"]) == ("failed", True), ended
    assert ("gres/gpu count" in node.shown()) == (version == "24.11"), node.shown()

    run = with_recipe(fleet, node, wanted)
    assert (run.statuses, node.shown("%T %G")) == ({"n1": "changed"}, "idle gpu:h100_3g.40gb:1"), run.output
    job = node.host.run("timeout", 60, "srun", "--gres=gpu:h100_3g.40gb:1", "true")
    assert job.returncode == 0, job.stderr


@pytest.mark.exhaustive
def test_like_devices_in_other_places_need_a_restart_of_slurmd(fleet):
    node = SlurmNode(fleet, "generic,gpus=h100-80gb-sxm")
    node.host.run("sleep", 1)  # Slurm gives the start of slurmd in whole seconds.
    ended = converge(node.host, {"mig_layout": [{"profiles": {"7g": 1}}]} | DRAIN)
    assert (ended["status"], "slurmd has not been restarted" in ended["msg"]) == ("failed", True), ended
