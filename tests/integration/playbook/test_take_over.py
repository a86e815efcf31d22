"""An audit of hosts that were set up by hand, and its export."""

import pytest
import yaml
from support.modules import run_playbook
from support.turns import converge

BY_HAND = {
    "counts": ["-i 0 -mig 1", "mig -i 0 -cgi 1g.10gb:6,3g.40gb:0,1g.10gb+me:4 -C"],
    "parts of instances": ["-mig 1", "mig -cgi 3g.40gb,3g.40gb", "mig -cci 1c.3g.40gb"],
    "an instance with no part": ["-i 1 -mig 1", "mig -i 1 -cgi 2g.20gb"],
    "no instances": ["-mig 1"],
    "settings": ["-pm 1", "-i 0 -pl 400", "-i 1 -c 3", "-i 1 -ac 2619,1410"],
    "mixed ECC": ["-i 1 -e 0"],
}


def losses(outcome):
    return [text for text in outcome["warnings"] if "next reboot would lose" in text]


@pytest.mark.parametrize("commands", BY_HAND.values(), ids=BY_HAND)
def test_the_exported_variables_write_to_no_gpu_and_leave_nothing_to_lose(fleet, commands):
    host = fleet.light("a=generic,gpus=h100-80gb-sxm*2")
    for command in commands:
        host.run("nvidia-smi", *command.split(), check=True)
    if "-i 1 -e 0" in commands:
        host.reboot()
    audited, writes = converge(host, {"export_dir": "x"}, verb="audit"), host.log()
    assert bool(losses(audited)) == ("-i 1 -e 0" not in commands)
    declared = {name.removeprefix("gpu_"): value for name, value in audited["export"].items()}
    assert converge(host, declared)["status"] in ("changed", "ok")
    assert host.log() == writes
    assert losses(converge(host, declared, verb="audit")) == []


def test_an_ecc_change_that_only_waits_is_named_and_not_adopted(fleet):
    host = fleet.light("a=generic,gpus=h100-80gb-sxm*2")
    host.run("nvidia-smi", "-i", "1", "-e", "0", check=True)
    audited = converge(host, {"export_dir": "x"}, verb="audit")
    assert "The next reboot would turn ECC off for GPU 1." in " ".join(audited["warnings"])
    assert (audited["export"]["gpu_ecc_enabled"], audited["export"]["gpu_ecc_gpus"]) == (True, "0")


@pytest.mark.exhaustive
@pytest.mark.slow
def test_the_file_is_shared_where_hosts_agree_and_is_never_overwritten(fleet):
    hosts = fleet.light("a=generic", "b=generic", "c=generic", "lost=generic", "cpu=cpu-only")
    hosts[2].run("nvidia-smi", "-pm", "1", check=True)
    hosts[3].inject("lost", gpu=0)
    file = fleet.folder / "out/gpufleet.yml"

    def audit(*options):
        return run_playbook(fleet, *options, playbook="gpu_audit.yml", gpu_export_dir=str(file.parent))

    assert "Nothing is exported for this host" in audit().table["lost"][1]
    assert yaml.safe_load(file.read_text()) == {
        "gpufleet": {
            "vars": {"gpu_ecc_enabled": True, "gpu_mig_layout": [{"gpus": "all", "enabled": False}]},
            "children": {
                "gpufleet_a100": {"hosts": {"a": None, "b": None}},
                "gpufleet_a100_2": {
                    "hosts": {"c": None},
                    "vars": {"gpu_settings": [{"gpus": "all", "persistence_mode": True}]},
                },
            },
        }
    }
    assert audit("--limit=!lost").rc == 0
    file.write_text("# mine\n")
    run = audit("--limit=a")
    assert (run.rc, "is never overwritten" in run.output, file.read_text()) == (2, True, "# mine\n")


def test_a_layout_is_watched_and_exported_once_the_gpu_operator_has_handed_it_over(fleet):
    host = fleet.light("a=generic,gpus=h100-80gb-sxm*2")
    for command in BY_HAND["counts"]:
        host.run("nvidia-smi", *command.split(), check=True)
    (host.root / "run/nvidia/validations").mkdir(parents=True)
    theirs = converge(host, {"export_dir": "x"}, verb="audit")
    assert (losses(theirs), "gpu_mig_layout" in theirs["export"]) == ([], False)
    ours = converge(host, {"export_dir": "x", "mig_ignore_gpu_operator": True}, verb="audit")
    assert "MIG layout" in " ".join(losses(ours))
    declared = {name.removeprefix("gpu_"): value for name, value in ours["export"].items()}
    assert converge(host, declared)["status"] == "changed"
    assert losses(converge(host, declared, verb="audit")) == []
