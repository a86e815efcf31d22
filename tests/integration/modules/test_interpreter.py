"""The Python that the boot unit and the gpufleet command name."""

import os
import sys

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.machine import Machine
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.boot.interpreter import find_interpreter
from support.cores import require_python
from support.data import skip_or_fail
from support.driver_hosts import DriverHost
from support.mig import placed
from support.turns import converge

LAYOUT = {"mig_layout": [{"profiles": {"7g": 1}}]}
TOO_OLD = "#!/bin/sh\necho 'it is Python 3.6' >&2\nexit 1\n"
WORKING = f'#!/bin/sh\nexec {os.path.realpath(sys.executable)} "$@"\n'


def install(root, path, text):
    file = root / path[1:]
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    file.chmod(0o755)
    return file


def named(host):
    return (host.root / "usr/local/bin/gpufleet").read_text().split()[0].removeprefix("#!")


@pytest.fixture
def root(tmp_path, monkeypatch):
    """A host on which Ansible's own Python is in a temporary folder."""
    monkeypatch.setenv("GPUFLEET_ROOT", str(tmp_path))
    monkeypatch.setattr(sys, "executable", str(install(tmp_path, "/tmp/bin/python", WORKING)))
    return tmp_path


def test_a_real_python_that_is_too_old_is_passed_over_for_the_newest_beside_it(root):
    install(root, "/usr/bin/python3", f'#!/bin/sh\nexec {require_python("3.8")} "$@"\n')
    problem = find_interpreter(Machine()).problem
    assert "/usr/bin/python3: it is Python 3.8; " in problem
    assert "bin/python: it is not on a disk that is there at boot" in problem
    for name in ("python3.9", "python3.12", "python3.13-config"):
        install(root, f"/usr/bin/{name}", WORKING)
    assert find_interpreter(Machine()).path == "/usr/bin/python3.12"


@pytest.mark.parametrize("theirs", ["usr/local/bin/python3", "usr/local"])
def test_one_that_another_user_can_change_is_not_even_run(root, theirs):
    if os.geteuid():
        skip_or_fail("giving files to another user needs root")
    install(root, "/usr/local/bin/python3", f"#!/bin/sh\n: >{root}/ran\n")
    os.chown(root / theirs, 4321, 4321)
    assert "another user can change or replace" in find_interpreter(Machine()).problem
    assert not (root / "ran").exists()


def test_one_that_needs_ansibles_environment_is_not_taken(root, monkeypatch):
    monkeypatch.setenv("MODULE_LOADED", "yes")
    install(root, "/usr/bin/python3", WORKING.replace("exec", '[ "$MODULE_LOADED" ] && exec'))
    assert "/usr/bin/python3: it exited with 1" in find_interpreter(Machine()).problem


@pytest.mark.parametrize(("kind", "is_taken"), [("nfs4", False), ("tmpfs", False), ("xfs", True)])
def test_one_on_another_file_system_is_taken_only_from_a_disk(root, kind, is_taken):
    install(root, "/proc/self/mounts", f"/dev/sda / ext4 rw 0 0\nsource /opt {kind} rw 0 0\n")
    (root / "usr/bin").mkdir(parents=True)
    (root / "usr/bin/python3").symlink_to(install(root, "/opt/python", WORKING))
    assert bool(find_interpreter(Machine()).path) == is_taken


def test_the_one_in_use_stays_while_it_works(fleet):
    host = fleet.light("h=lambda-h100-pcie")
    install(host.root, "/usr/bin/python3", TOO_OLD)
    install(host.root, "/usr/bin/python3.9", WORKING)
    assert (converge(host, LAYOUT)["status"], named(host)) == ("changed", "/usr/bin/python3.9")
    install(host.root, "/usr/bin/python3", WORKING)
    again = converge(host, LAYOUT)
    assert (again["status"], again.get("changed"), named(host)) == ("ok", None, "/usr/bin/python3.9")
    (host.root / "usr/bin/python3.9").unlink()
    assert (converge(host, LAYOUT)["changed"], named(host)) == (True, "/usr/bin/python3")


def test_one_that_fails_on_the_core_itself_stops_the_change_before_any_gpu(fleet):
    host = fleet.light("h=lambda-h100-pcie")
    install(host.root, "/usr/bin/python3", WORKING.replace("exec", 'case "$*" in *core.zip) exit 1; esac; exec'))
    outcome = converge(host, LAYOUT)
    assert (outcome["status"], "/usr/bin/python3 cannot run" in outcome["msg"], host.log()) == ("failed", True, [])


@pytest.mark.exhaustive
@pytest.mark.booted
def test_a_unit_whose_python_cannot_run_the_core_is_drift_and_is_mended(fleet):
    host = DriverHost(fleet, "h=lambda-h100-pcie")
    assert converge(host.host, LAYOUT)["status"] == "changed"
    layout, unit = placed(host), "/etc/systemd/system/gpufleet-restore.service"
    # The simulator itself needs /usr/bin/python3, so the old one has another name.
    host.host.run("sh", "-c", "cat >/usr/bin/python3.6; chmod +x /usr/bin/python3.6", input=TOO_OLD, check=True)
    host.sh(f"sed -i 's,/usr/bin/python3 ,/usr/bin/python3.6 ,' {unit} /usr/local/bin/gpufleet")
    assert converge(host.host, LAYOUT, verb="audit")["status"] == "would_change"
    assert [converge(host.host, LAYOUT)["status"] for _ in range(2)] == ["changed", "ok"]
    host.host.reboot()
    assert (placed(host), "7g" in host.sh("gpufleet status")) == (layout, True)

    host.sh("chown nobody $(realpath /usr/bin/python3)")
    writes = host.host.log()
    for wanted in ({"mig_layout": [{"profiles": {"3g": 2}}]}, {"monitor_enabled": True}):
        outcome = converge(host.host, wanted)
        assert (outcome["status"], "has no Python that can run" in outcome["msg"]) == ("refused", True)
    assert host.host.log() == writes
