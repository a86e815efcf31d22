"""Runs gpu_accept.yml, and single steps of it on one host."""

import json
import secrets
from pathlib import Path

from gpusim.host.guest.paths import MACHINE
from support.modules import HostLink, run_playbook
from support.workloads import make_environment


def accept(fleet, *options, playbook="gpu_accept.yml", **variables):
    """The run, and the hosts of its report.json."""
    folder = fleet.folder / "report"
    run = run_playbook(fleet, *options, playbook=playbook, gpu_report_dir=str(folder), **variables)
    assert (folder / "report.json").exists(), run.output
    return run, json.loads((folder / "report.json").read_text())["hosts"]


def stages(outcome):
    return {each["name"]: each["status"] for each in outcome["acceptance"]["stages"]}


def failed_checks(outcome):
    return {each["check"] for each in outcome["findings"] if each["status"] == "failure"}


def install_stand_in(host):
    source = Path(__file__).with_name("stand_in_torch.py").read_text()
    state = f"{host.machine.folder if host.light else MACHINE}/state.json"
    make_environment(host, "/opt/torch").write_text(source.replace("STATE = None", f"STATE = {state!r}"))


class Steps:
    """`faults` are for the stand-in."""

    def __init__(self, host, faults=None, **declared):
        self._token = secrets.token_hex(8)
        self._declared = {"accept_pytorch": "/opt/torch", "accept_burn_seconds": 2, **declared}
        self._declared["accept_environment"] = {
            "STAND_IN": json.dumps(faults or {}),
            **declared.get("accept_environment", {}),
        }
        self._link = HostLink(host, self._declared)
        self._link.part = "_accept.operations"

    def ask(self, operation, **details):
        return self._link.call(operation, **details)

    def start(self, *stages):
        reply = self.ask("examine")
        assert "state" in reply, reply
        state = reply["state"]
        order = {"stages": stages, "mib": state["mib"], "floor": state["floors"]["within_host"]}
        assert not self.ask("start", token=self._token, order=order).get("failed")

    def collect(self, seconds=60):
        return self.ask("collect", token=self._token, seconds=seconds)

    def run(self, stage):
        self.start(stage)
        return self.collect()["stages"][stage]
