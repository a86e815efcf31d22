import base64
import json
import re
from pathlib import Path

import pytest
from support.modules import run_module, run_playbook


@pytest.fixture
def role(fleet):
    """Runs the role in a play of its own, and returns gpu_drain_result by host."""

    def run(state, *options, **variables):
        playbook = Path(__file__).with_name("drain.yml")
        done = run_playbook(fleet, *options, playbook=playbook, gpu_drain_state=state, **variables)
        found = re.findall(r"RESULT (\S+)\s+([\w+/=]+)", done.output)
        assert found, done.output
        assert "DEPRECATION" not in done.output
        return {
            name: json.loads(base64.b64decode(text)) | {"rc": done.rc, "output": done.output} for name, text in found
        }

    return run


@pytest.fixture
def stages():
    """Takes the role's stages on a host without Ansible, and returns the last result.

    `before` maps a stage to what happens just before it. `cut_at` ends the run there.
    """

    def run(host, state, drain, *, before=None, cut_at=None, busy_timeout=0, check=False):
        arguments = {"state": state, "drain": drain, "inventory_name": host.name, "busy_timeout": busy_timeout}
        stage, progress, result = "recall", {}, None
        while stage not in (None, cut_at):
            (before or {}).get(stage, lambda: None)()
            result = run_module(host, "drain", check=check, stage=stage, progress=progress, **arguments)
            progress = result["progress"]
            stage = None if result["failed"] else stage if progress["waiting_for"] else progress["next"]
        return result | {"did": [step["summary"] for step in result["steps"]]}

    return run
