import os
import sys

import pytest
from support.driver_hosts import DriverHost
from support.modules import run_module
from support.workloads import hand_over, make_environment, torch_source, turned_down, write

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root has privilege to give up")


def test_an_old_build_fails_on_an_h100_and_passes_on_an_a10(fleet):
    host = fleet.light("a=generic,gpus=h100-80gb-pcie+a10")
    make_environment(host, "/opt/my env")
    for path in ("/opt/my env", "/opt/my env/bin/python"):
        result = hand_over(host, "pytorch_info", path=path)
        assert [(gpu["can_run"], gpu["cause"]) for gpu in result["gpus"]] == [(False, "architecture"), (True, None)]
    assert (result["can_run"], result["changed"]) == (False, False)
    assert result["pip_install"].startswith("'/opt/my env/bin/python' -m pip install torch==2.14.1+cu130 ")


@pytest.mark.parametrize(
    ("source", "reason"),
    [(None, "No module named 'torch'"), ("print('noise'); raise OSError('libcudnn.so.9: not found')", "libcudnn.so.9")],
)
def test_a_torch_that_cannot_be_imported_is_a_finding(fleet, source, reason):
    host = fleet.light("a=aws-g4dn")
    module = make_environment(host, "/opt/v")
    module.write_text(source) if source else module.unlink()
    result = hand_over(host, "pytorch_info", path="/opt/v")
    assert (result["can_run"], result["torch"]) == (False, None)
    assert reason in result["msg"]


@pytest.mark.parametrize(
    ("source", "message"),
    [("import os; os._exit(3)", "ended with 3"), ("import time; time.sleep(60)", "did not import torch within 1 s")],
)
def test_an_interpreter_that_dies_or_hangs_is_named(fleet, source, message):
    host = fleet.light("a=aws-g4dn")
    make_environment(host, "/opt/v").write_text(source)
    timeout = 1 if "sleep" in source else 60
    assert message in turned_down(host, module="pytorch_info", path="/opt/v", timeout=timeout)


def test_a_path_that_is_no_environment_is_named(fleet):
    host = fleet.light("a=aws-g4dn")
    write(host, "/opt/notes.txt")
    assert "neither a Python interpreter" in turned_down(host, module="pytorch_info", path="/opt")
    assert "cannot be run" in turned_down(host, module="pytorch_info", path="/opt/notes.txt")


def test_the_plan_refuses_a_build_that_cannot_run(fleet):
    host = fleet.light("a=lambda-h100-pcie")
    make_environment(host, "/opt/old")
    make_environment(host, "/opt/new", "2.14.1+cu126", "12.6", "sm_80 sm_90")
    assert run_module(host, "plan_info", handover={"pytorch_environments": "/opt/new"})["status"] == "ok"
    plan = run_module(host, "plan_info", handover={"pytorch_environments": "/opt/new,/opt/old"})
    assert plan["status"] == "refused"
    assert "/opt/old/bin/python -m pip install" in plan["msg"]


@as_root
@pytest.mark.parametrize(("owned", "user"), [(None, 65534), ("site-packages", 65534), ("v", 4321)])
def test_an_environments_code_never_runs_as_root(fleet, owned, user):
    host = fleet.light("a=aws-g4dn")
    module = make_environment(host, "/opt/v")
    module.write_text("import os; raise OSError(f'ran as {os.getresuid()} in {[*os.getresgid(), *os.getgroups()]}')")
    for folder in module.parents:
        if folder.name == owned:
            os.chown(folder, 4321, 0)
    reasons = (
        hand_over(host, "pytorch_info", path="/opt/v", check=True)["msg"],
        run_module(host, "plan_info", handover={"pytorch_environments": "/opt/v"})["msg"],
    )
    for reason in reasons:
        assert f"ran as {(user,) * 3} in [65534, 65534, 65534" in reason
        assert ", 0" not in reason


@as_root
@pytest.mark.parametrize("closed", ["", "pyvenv.cfg", "lib", "lib/*/site-packages", "lib/*/site-packages/torch.py"])
def test_an_environment_that_only_root_can_read_is_named_and_does_not_refuse_the_host(fleet, closed):
    host = fleet.light("a=aws-g4dn")
    make_environment(host, "/opt/v")
    (path,) = host.root.glob(f"opt/v/{closed}".rstrip("/"))
    path.chmod(0o700)
    message = turned_down(host, module="pytorch_info", path="/opt/v")
    assert "PyTorch in /opt/v was not checked: the user nobody cannot read " in message
    plan = run_module(host, "plan_info", handover={"pytorch_environments": "/opt/v"})
    assert (plan["status"], plan["warnings"]) == ("ok", [message])


@as_root
def test_a_torch_in_roots_own_site_packages_does_not_refuse_the_host(fleet):
    host = fleet.light("a=aws-g4dn")
    make_environment(host, "/opt/v").unlink()
    version = "{}.{}".format(*sys.version_info)
    write(host, f"/root/.local/lib/python{version}/site-packages/torch/__init__.py", torch_source())
    request = {"handover": {"pytorch_environments": "/opt/v"}}
    assert run_module(host, "plan_info", **request)["status"] == "refused"

    settings = host.root / "opt/v/pyvenv.cfg"
    settings.write_text(settings.read_text().replace("site-packages = false", "site-packages = true"))
    plan = run_module(host, "plan_info", **request)
    assert (plan["status"], "cannot read /root/.local/" in plan["warnings"][0]) == ("ok", True)


@pytest.mark.booted
def test_an_environment_runs_as_its_owner_and_does_not_block_the_driver_that_it_needs(fleet):
    host = DriverHost(fleet, "a=aws-g4dn,driver=570.172.08")
    host.sh("runuser -u ubuntu -- python3 -m venv --without-pip /home/ubuntu/v")
    source = torch_source("2.14.1+cu130", "13.0", "sm_75") + "import getpass\nassert getpass.getuser() == 'ubuntu'\n"
    host.run("sh", "-c", "cd /home/ubuntu/v/lib/*/site-packages && cat >torch.py", input=source, check=True)
    request = {"handover": {"pytorch_environments": "/home/ubuntu/v"}, "allow_reboot": True}
    plan = host.module("plan_info", **request)
    assert plan["status"] == "refused"
    assert "needs driver 580 or later" in plan["msg"]
    plan = host.module("plan_info", driver={"version": "580.178.04"}, **request)
    assert plan["status"] == "would_change"
    assert "needs driver 580 or later" in " ".join(plan["warnings"])
