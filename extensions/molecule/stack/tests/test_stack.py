import json

import pytest


@pytest.fixture(params=["ubuntu-01", "rocky-01"])
def server(request, hosts):
    return hosts[request.param]


def test_the_whole_driver_is_at_the_wanted_version(server):
    assert server.driver_versions() == {"580.178.04"}


def test_a_login_finds_the_toolkit_and_its_nccl(server):
    assert "release 13.0," in server.check_output("bash -lc 'nvcc --version'")
    assert "2.28.3-1+cuda13.0" in server.check_output("cat /usr/include/nccl.h")


def test_the_wanted_dcgm_runs(server):
    assert "4.6.1" in server.check_output("dcgmi --version")
    assert server.is_active("nvidia-dcgm")


def test_an_acceptance_runs_dcgm(play, tmp_path):
    run = play("gpu_accept.yml", "-e", json.dumps({"gpu_accept_dcgm_level": 1, "gpu_report_dir": str(tmp_path)}))
    assert run.rc == 0, run.output
    report = json.loads((tmp_path / "report.json").read_text())["hosts"]
    stages = [stage for host in report.values() for stage in host["acceptance"]["stages"]]
    assert [stage["status"] for stage in stages if stage["name"] == "dcgm"] == ["pass"] * 2
