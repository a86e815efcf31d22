"""Folders that another user can swap for a link. tests/unit/core/test_links.py has the rule."""

import os

import pytest
from support.data import skip_or_fail
from support.turns import converge
from support.upkeep import gpufleet, repair

OTHER = 4321
FOLDER = "/var/lib/prometheus/node-exporter"


@pytest.fixture
def host(fleet):
    if os.geteuid():
        skip_or_fail("giving files to another user needs root")
    host = fleet.light("h=aws-g4dn")
    (host.root / "vault").mkdir()
    return host


def plant(host, path, target="vault"):
    link = host.root / path[1:]
    link.parent.mkdir(parents=True, exist_ok=True)
    if link.exists():
        link.rename(link.with_name("moved"))
    link.symlink_to(host.root / target)
    os.lchown(link, OTHER, OTHER)


@pytest.mark.booted
def test_metrics_go_to_debians_folder_and_never_through_a_link_in_its_place(fleet):
    host, wanted = fleet.boot("h=aws-g4dn"), {"monitor_enabled": True, "monitor_textfile_dir": FOLDER}
    host.run("sh", "-c", f"mkdir -p {FOLDER} /vault; chown nobody {FOLDER}/..", check=True)
    assert converge(host, wanted)["status"] == "changed"
    assert "gpufleet_" in host.run("cat", f"{FOLDER}/gpufleet.prom").stdout

    host.run("sh", "-c", "echo kept >/vault/gpufleet.prom", check=True)
    host.run("setpriv", "--reuid=nobody", "sh", "-c", f"mv {FOLDER} {FOLDER}.old; ln -s /vault {FOLDER}", check=True)
    checked, again = gpufleet(host, "monitor"), converge(host, wanted)
    why = f"{FOLDER} is a link that another user controls"
    assert (checked.returncode, why in checked.stderr) == (3, True)
    assert (again["status"], why in again["msg"]) == ("refused", True)
    assert converge(host, {"monitor_enabled": False})["status"] == "changed"
    assert host.run("sh", "-c", "ls -A /vault; cat /vault/*").stdout == "gpufleet.prom\nkept\n"


@pytest.mark.parametrize(
    ("path", "wanted"),
    [
        ("/etc/slurm", {"slurm_enabled": True, "slurm_gres_conf": "/etc/slurm/gres.conf"}),
        ("/etc/gpufleet/env", {"environment_enabled": True}),
        ("/usr/local/lib/gpufleet", {}),
        ("/var/lib/gpufleet", {}),
    ],
)
def test_a_setup_is_refused_before_it_changes_anything(host, path, wanted):
    plant(host, path)
    outcome = converge(host, {**wanted, "settings": [{"persistence_mode": True}]})
    assert (outcome["status"], f"{path} is a link that another user controls" in outcome["msg"]) == ("refused", True)
    assert (host.log(), list((host.root / "vault").iterdir())) == ([], [])


def test_evidence_is_neither_taken_from_nor_saved_behind_such_a_link(host):
    (host.root / "shadow").write_text("root's own")
    plant(host, "/var/log/fabricmanager.log", "shadow")
    plant(host, "/var/log/gpufleet")
    host.inject("lost", gpu=0)
    assert "/var/log/gpufleet is a link that another user controls" in repair(host)["msg"]
    assert list((host.root / "vault").iterdir()) == []

    (host.root / "var/log/gpufleet").unlink()
    assert "The evidence lacks /var/log/fabricmanager.log" in str(repair(host)["findings"])
    saved = {path.name for path in host.root.glob("var/log/gpufleet/*/*")}
    assert ("findings.json" in saved, "fabricmanager.log" in saved) == (True, False)
