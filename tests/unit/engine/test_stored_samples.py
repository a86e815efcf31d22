"""Each file that an earlier version stored is the same after this one has read it and written it again."""

import json
from dataclasses import replace

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._benchmark.system import baselines
from ansible_collections.gpufleet.nvidia.plugins.module_utils._drain.system.record import load_record, save_record
from ansible_collections.gpufleet.nvidia.plugins.module_utils._engine.lifecycle.hold_file import load_holds, save_holds
from ansible_collections.gpufleet.nvidia.plugins.module_utils._engine.model.codec import decode, encode
from ansible_collections.gpufleet.nvidia.plugins.module_utils._engine.records import load_change, load_last_change
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host import store
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.machine import Machine
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.workloads.system.record import (
    load_tracked,
    track,
)
from ansible_collections.gpufleet.nvidia.plugins.module_utils._saved.parts import without
from support.modules import PROJECT

SAMPLES = sorted((PROJECT / "tests/integration/faults").rglob("*.json"))


def write_clocks_again(machine):
    boot_id = store.load(machine, store.CLOCKS)["boot_id"]
    store.save_clocks(machine, boot_id, store.load_clocks(machine, boot_id))


def write_handover_again(machine):
    for resource, settings in load_tracked(machine).items():
        track(machine, resource, settings)


def write_baselines_again(machine):
    for workload, entries in store.load(machine, store.BASELINES)["workloads"].items():
        for key, median in baselines.load_baselines(machine, workload).items():
            baselines.save_baselines(machine, workload, {key: median}, entries[key]["driver"])


WRITE_AGAIN = {
    store.CHANGE: lambda machine: store.save(machine, store.CHANGE, encode(load_change(machine))),
    store.LAST_CHANGE: lambda machine: store.save(machine, store.LAST_CHANGE, encode(load_last_change(machine))),
    store.HOLD: lambda machine: save_holds(machine, load_holds(machine)),
    store.DRAIN: lambda machine: save_record(machine, load_record(machine)),
    store.STATE: lambda machine: store.save(machine, store.STATE, {"gpus": without(store.load_saved(machine), {})}),
    store.CLOCKS: write_clocks_again,
    store.HANDOVER: write_handover_again,
    store.BASELINES: write_baselines_again,
}


@pytest.fixture
def machine(tmp_path, monkeypatch):
    monkeypatch.setenv("GPUFLEET_ROOT", str(tmp_path))
    return Machine()


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_sample_survives_its_codec_unchanged(machine, sample):
    [path] = (path for path in WRITE_AGAIN if path.endswith(f"/{sample.name}"))
    content = json.loads(sample.read_text())
    machine.write(path, json.dumps(content))
    WRITE_AGAIN[path](machine)
    assert machine.read(path) != json.dumps(content), "nothing was written"
    assert json.loads(machine.read(path)) == content


def test_fields_that_have_other_names_are_read_from_their_old_keys():
    """A key that the codec took for unknown would survive too, and mean nothing."""
    content = json.loads((PROJECT / "tests/integration/faults/format1/change.json").read_text())
    gpus, notes = {"0000:06:00.0": {"device_id": "x"}}, {"rollback": True, "warnings": []}
    old_keys = {"sound": True, "ousted": ["a"], "keep": gpus, "kept_in": "b", "unkept": True, "turn": notes}
    change = decode(content | old_keys)
    assert (change.was_left_healthy, change.superseded_runs, change.run_notes.rollback) == (True, ["a"], True)
    assert (change.saved_gpus, change.saved_in_boot, change.has_failed_to_restore) == (gpus, "b", True)


def test_a_drain_keeps_the_keys_of_a_later_version_when_it_changes(machine):
    content = {"format": 1, "method": "slurm", "node": "n1", "later": 1}
    store.save(machine, store.DRAIN, content)
    save_record(machine, replace(load_record(machine), is_operators=True))
    assert store.load(machine, store.DRAIN) == {**content, "kept": True}
