"""The record of a change: its transitions, and its file."""

import json
from dataclasses import replace

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._engine.model.codec import decode, encode
from ansible_collections.gpufleet.nvidia.plugins.module_utils._engine.model.record import ChangeRecord
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.host import Host
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.plan import HarmlessStep, Step
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.status import Status
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.verb import Verb

OLD_BOOT, NEW_BOOT = Host(boot_id="old"), Host(boot_id="new")
POWER = Step("settings", "GPU 0", "set power limit to 60 W")


def opened(verb=Verb.SETUP):
    return ChangeRecord(boot_id="old", saved_in_boot="old").taken_by("first", verb, ["ecc"], 1.0, is_whole=False)


def stored(record):
    return decode(json.loads(json.dumps(encode(record))))


def test_keys_of_a_later_version_survive_a_change_at_every_depth():
    content = encode(opened().with_steps([POWER]).reboot_coming("old", ["ecc"], Verb.SETUP))
    for part in (content, content["turn"], content["steps"][0], content["reboots"][0]):
        part["later"] = 1
    again = encode(decode(content).reboot_ordered(2.0).with_messages(["hot"], []).fail())
    assert [part["later"] for part in (again, again["turn"], again["steps"][0], again["reboots"][0])] == [1] * 4
    assert (again["failed"], again["reboots"][0]["ordered"], again["turn"]["warnings"]) == (True, 2.0, ["hot"])


def test_a_flag_that_was_stored_is_stored_again_when_it_is_cleared():
    assert stored(stored(opened().fail()).proved()).failed is False


def test_a_new_resources_step_is_stored_with_what_it_declares():
    assert not stored(opened().with_steps([HarmlessStep("toy", "host", "wind it up")])).has_disturbed
    assert stored(opened().with_steps([Step("toy", "host", "wind it up")])).has_disturbed


def test_a_run_that_is_cut_off_within_a_step_leaves_the_change_unfinished():
    assert not opened().is_unfinished
    assert stored(opened().proved().begin_step()).is_unfinished


@pytest.mark.parametrize("disturbed", [False, True])
def test_a_step_ends_a_proof_only_if_it_has_disturbed_the_host(disturbed):
    proved = opened().with_steps([POWER]).proved()
    assert proved.begin_step().end_step(proved, disturbed=disturbed).is_unfinished is disturbed


def test_only_a_proof_ends_a_failure():
    failed = opened().fail()
    assert (failed.is_unfinished, failed.interrupted().is_unfinished, failed.proved().is_unfinished) == (
        True,
        True,
        False,
    )
    assert not opened().with_steps([POWER]).interrupted().is_unfinished


def test_a_reboot_counts_once_the_host_is_in_another_boot():
    record = stored(opened().reboot_coming("old", ["ecc off"], Verb.SETUP).reboot_ordered(2.0))
    assert (record.rebooted_for(OLD_BOOT), record.owes_restore(OLD_BOOT)) == (set(), False)
    assert (record.rebooted_for(NEW_BOOT), record.owes_restore(NEW_BOOT)) == ({"ecc off"}, True)
    assert not record.restored().owes_restore(NEW_BOOT)
    assert record.reboots_worked(OLD_BOOT).rebooted_for(NEW_BOOT) == {"ecc off"}
    assert record.reboots_worked(NEW_BOOT).rebooted_for(NEW_BOOT) == set()
    assert record.allowing_reboots_again().rebooted_for(NEW_BOOT) == set()


def test_a_reboot_that_was_called_off_leaves_no_trace():
    assert encode(opened().reboot_coming("old", ["ecc off"], Verb.SETUP).reboot_called_off()) == encode(opened())


@pytest.mark.parametrize("verb", [Verb.SETUP, Verb.MAINTAIN, Verb.REPAIR])
def test_a_maintenance_remembers_its_own_reboot(verb):
    assert stored(opened().reboot_coming("old", [], verb)).has_had_upkeep_reboot("new") is (verb is Verb.MAINTAIN)


def test_a_later_run_keeps_the_beginning_and_starts_a_turn_of_its_own():
    first = opened().with_steps([POWER]).ended(Status.FAILED, "It broke.", resume=False)
    second = stored(first).taken_by("second", Verb.SETUP, ["mig"], 9.0, is_whole=False)
    assert (second.times, second.tags, second.superseded_runs) == ([1.0], ["ecc", "mig"], ["first"])
    assert (second.latest_steps, second.run_notes.ending, second.has_disturbed) == ((), None, True)


@pytest.mark.parametrize("is_whole", [False, True])
def test_only_a_rollback_of_everything_undoes_a_finished_change(is_whole):
    finished = replace(opened(), finished=True)
    rollback = finished.taken_by("second", Verb.ROLLBACK, ["ecc"], 2.0, is_whole=is_whole)
    assert (rollback.finished, rollback.undone, rollback.run_notes.rollback) == (True, is_whole, True)
    assert not finished.taken_by("second", Verb.SETUP, ["ecc"], 2.0, is_whole=True).finished
