import re

import pytest
import yaml
from support.mig import split
from support.modules import PROJECT, run_playbook
from support.turns import converge
from support.workloads import files_of, live, make_environment, sourced

pytestmark = pytest.mark.slow


def test_a_run_hands_over_and_the_next_runs_one_module(fleet):
    host = fleet.light("a=lambda-h100-pcie")
    make_environment(host, "/opt/v", "2.14.1+cu126", "12.6", "sm_90")
    wanted = {
        "gpu_mig_layout": [{"profiles": {"3g.40gb": 2}}],
        "gpu_environment_enabled": "yes",
        "gpu_containers_enabled": True,
        "gpu_containers_runtimes": "",
        "gpu_slurm_types": {"h100_3g.40gb": "half"},
        "gpu_pytorch_environments": ["/opt/v"],
    }
    run = run_playbook(fleet, **wanted)
    assert (run.rc, run.statuses) == (0, {"a": "changed"}), run.output
    assert sourced(host.root / "etc/gpufleet/env/all.env")["CUDA_VISIBLE_DEVICES"].count("MIG-") == 2
    assert "Gres=gpu:half:2" in (host.root / "etc/slurm/gres.conf").read_text()
    before = files_of(host)
    run = run_playbook(fleet, "-vvv", **wanted)
    assert (run.statuses, run.modules_run_on("a"), files_of(host)) == ({"a": "ok"}, 1, before)

    # What was set up is repaired though no variable names it any more, and false takes a part away.
    (host.root / "var/run/cdi/nvidia.yaml").unlink()
    run = run_playbook(fleet, "-e", "gpu_slurm_enabled=false")
    assert run.statuses == {"a": "changed"}, run.output
    assert live(host)["0:1"] in (host.root / "var/run/cdi/nvidia.yaml").read_text()
    assert not (host.root / "etc/slurm/gres.conf").exists()


def test_pytorch_is_imported_once_for_the_plan_and_once_for_the_turn(fleet):
    host = fleet.light("a=lambda-h100-pcie")
    torch, imports = make_environment(host, "/opt/v", "2.14.1+cu126", "12.6", "sm_90"), fleet.folder / "imports"
    imports.touch()
    imports.chmod(0o666)
    torch.write_text(f"{torch.read_text()}\nopen({str(imports)!r}, 'a').write('x')\n")
    wanted = {"mig_layout": [{"profiles": {"3g.40gb": 2}}], "environment_enabled": True}
    assert converge(host, wanted | {"pytorch_environments": ["/opt/v"]})["status"] == "changed"
    assert imports.read_text() == "xx"


def test_the_roles_work_alone_and_the_recipes_give_the_documented_values(fleet):
    host = fleet.light("a=generic,gpus=a100-80gb*3")
    split(host, 2, "4g.40gb@0", "3g.40gb@4")
    recipes = re.findall(r"```yaml\n(- name.*?)```", (PROJECT / "docs/reference/recipes.md").read_text(), re.S)
    variables = [task["vars"] for recipe in recipes for task in yaml.safe_load(recipe) if "vars" in task]
    shown = [
        {"ansible.builtin.debug": {"msg": " ".join(f"{name}=<{{{{ {name} }}}}>" for name in each)}, "vars": each}
        for each in variables
    ]
    play = {
        "hosts": "all",
        "gather_facts": False,
        "roles": [f"gpufleet.nvidia.gpu_{name}" for name in ("environment", "containers", "slurm")],
        "tasks": [
            {"gpufleet.nvidia.gpu_facts": {}},
            *shown,
            {"ansible.builtin.debug": {"var": "gpu_slurm_result.gres"}},
        ],
    }
    (fleet.folder / "play.yml").write_text(yaml.safe_dump([play], width=1000))
    run = run_playbook(fleet, playbook=fleet.folder / "play.yml")
    assert run.rc == 0, run.output
    output, uuids = " ".join(run.output.split()), live(host)
    assert "gpu:a100:2,gpu:a100_3g.40gb:1,gpu:a100_4g.40gb:1" in output
    assert "tgi_shards=<2>" in output
    assert f"<--device nvidia.com/gpu={uuids['0']} --device nvidia.com/gpu={uuids['1']}>" in output
    assert re.search(r"slice_uuid=<MIG-\S+>", output)
    assert (host.root / "usr/local/lib/gpufleet/core.zip").exists()
