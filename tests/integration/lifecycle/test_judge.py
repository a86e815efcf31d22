"""The judge notices when a safeguard is taken away."""

import pytest
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils import _controller, _link
from support.lifecycle.site import Site

pytestmark = pytest.mark.slow


def power_limit(watts):
    return {"settings": [{"gpus": "all", "persistence_mode": True, "power_limit": watts}]}


def broken(stage):
    return {violation.invariant for violation in stage.world.judge.violations}


def test_a_reboot_of_a_node_in_service(stage):
    undrained = {"drain_method": "none", "drain_environment": None, "maintain_reboot": "always", "allow_reboot": True}

    stage.world.advance(stage.start("maintain", undrained))

    assert broken(stage) == {1}


def test_the_return_of_a_node_whose_hold_was_lost(stage):
    stage.run("setup", {"hold": "new fan"})
    (stage.node.root / "var/lib/gpufleet/hold.json").unlink()

    stage.world.advance(stage.start("setup"))

    assert broken(stage) == {2, 3}


def test_a_rollback_to_another_state(stage):
    stage.run("setup", power_limit(250))
    stage.run("setup", power_limit(300))
    record = stage.node.root / "var/lib/gpufleet/last_change.json"
    record.write_text(record.read_text().replace('"power_limit": 250', '"power_limit": 260'))

    stage.world.advance(stage.start("rollback"))

    assert broken(stage) == {7}


@pytest.mark.parametrize("stage", [Site(delegates=True)], ids=["delegate"], indirect=True)
def test_a_secret_that_is_not_withheld(stage, monkeypatch):
    monkeypatch.setattr(_link, "withholding", lambda declared, but: declared)

    stage.world.advance(stage.start("audit"))

    assert broken(stage) == {9}


def test_a_worker_that_outlives_its_controller(stage, monkeypatch):
    monkeypatch.setattr(_controller, "is_gone", lambda _own: False)
    run = stage.world.advance(stage.start("maintain", stage.world.task_files), to="drained: recall")
    stage.world.ghost.run_was_killed(run)
    run.kill(workers_too=False)

    stage.world.advance(run)

    assert broken(stage) == {10}
