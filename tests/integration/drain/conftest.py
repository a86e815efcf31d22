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

    `before` maps a stage to what happens just before it. `cut_at` ends the run there. `then` is a stage to take after
    the host's `recall`, in place of the others. With `hurried`, the time for the node's agent is already up.
    """

    def run(host, state, drain, *, before=None, cut_at=None, then=None, hurried=False, hold=None, **options):
        arguments = {"state": state, "drain": drain, "inventory_name": host.name, "busy_timeout": 0, **options}
        stage, progress, result, warnings = "recall", {"hold": hold}, None, []
        while stage not in (None, cut_at):
            (before or {}).get(stage, lambda: None)()
            if hurried and progress.get("names"):
                progress["waits"] = {f"{name} is not fit to take work": 0 for name in progress["names"]}
            result = run_module(host, "drain", stage=stage, progress=progress, **arguments)
            progress, warnings = result["progress"], warnings + list(result.get("warnings", ()))
            following = stage if progress["waiting_for"] else then if then and stage == "recall" else progress["next"]
            stage = None if result["failed"] else following
        return result | {"did": [step["summary"] for step in result["steps"]], "warnings": warnings}

    return run
