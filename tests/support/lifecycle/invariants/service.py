"""What must hold when a node leaves Slurm's service, and when it comes back."""

from support.lifecycle.ghost import HEIRS
from support.lifecycle.invariants import limits
from support.lifecycle.playbooks import CHANGING


def at_taking_out(scene):
    """For a node that was in service."""
    run, course, budget = scene.run, scene.course, scene.world.site.budget
    has_failed_soak = "soak_seconds" in run.variables and scene.known.faults and run.kind != "repair"
    if _has_claim_already(scene) or has_failed_soak:
        return
    if run.kind in CHANGING and not run.variables.get("hold"):
        yield from limits.at_taking_out(scene)
    budget = int(run.given.get("batch_size") or budget)
    if run.kind == "monitor":
        known = scene.world.ghost.known
        if sum(each.is_out_sick and each.taken_out_by.kind == "monitor" for each in known.values()) >= budget:
            yield 5, "more nodes drain themselves than the budget allows"
        return
    own = [each for each in scene.others if each.known.taken_out_by is run and not _had_claim(each)]
    # One that took no jobs before the run has not been taken out by it, whoever's drain it has now.
    own = [each for each in own if not (each.known.out_since and each.known.out_since < course.began_at)]
    earlier = [each for each in scene.others if each.node in course.out_before and each.known.taken_out_by]
    # A run counts the hosts that it could read.
    earlier = [each for each in earlier if each.is_alone and each.is_readable and not each.known.is_unrecorded]
    if run.variables.get("hold"):
        if not run.limit and len(own + earlier) >= budget:
            yield 5, "a hold that is not aimed takes more hosts out than the budget allows"
    # Those that were out before always leave room for one host at a time.
    elif run.kind in CHANGING and own and len(own + earlier) >= budget:
        yield 5, f"{run.kind} takes more hosts out than the budget allows"
    elif run.kind == "repair" and sum(map(_is_unattended, earlier)) >= budget:
        yield 5, "a repair takes a host out though sick hosts use the budget up"


def _is_unattended(scene):
    return scene.node in scene.course.sick_before and not scene.known.may_be_held


def _has_claim_already(scene):
    """Such a node is only drained again, after somebody has resumed it."""
    return _had_claim(scene) or scene.known.found or scene.known.is_rejected or scene.known.has_open_change


def _had_claim(scene):
    if scene.run.variables.get("hold"):
        return scene.node in scene.course.out_before | scene.course.held_before or not scene.is_alone
    is_held = scene.known.may_be_held or (scene.visit.status == "held" and scene.run.kind != "repair")
    return is_held or scene.node in scene.course.out_before


def at_return(scene):
    """The collection has ended its own drain, whether or not somebody else's is left."""
    run, node, known, at_slurm = scene.run, scene.node, scene.known, scene.at_slurm
    is_in_tasks = known.in_tasks_of not in (None, run)
    failed = known.failed_in and known.failed_in.kind
    is_release = run.variables.get("hold") is False and (node in scene.course.held_before or _had_claim(scene))
    # A fault that came after the last disturbance may have come after the health check too.
    has_checked = run.kind in ("repair", "gpu_drain") or is_release
    checked_since = max(known.disturbed_at, scene.course.began_at * has_checked)
    is_sick = any(known.faults[check] < checked_since or check in known.found for check in scene.failing_checks)
    # A host that goes down just before its return cannot be told from one that goes down just after.
    could_be_heard = node.is_up or known.rebooted_by is run or known.touched[None] < scene.visit.planned_at
    has_other_devices = node.runs_slurmd and at_slurm.gres != node.gres
    wrongs = {
        "an operator holds it": known.holds,
        "it has failed its acceptance": known.is_rejected,
        "the gpu_drain role has drained it": known.has_operators_drain and run.kind != "gpu_drain",
        "another run's tasks are under way": is_in_tasks,
        "the operator's tasks are owed": known.owed_tasks and not is_in_tasks,
        f"a {failed} has failed on it": failed and run.kind not in HEIRS[failed],
        "it is sick": is_sick,
        "its slurmd is dead": at_slurm.silent_since and could_be_heard,
        "Slurm has its old devices": has_other_devices
        and not (known.has_devices_by_hand or "gpu_count" in known.faults),
    }
    yield from ((2, f"{run.kind} returns a node though {wrong}") for wrong, holds in wrongs.items() if holds)


def at_end_of_drain(scene):
    """A run has left the node with no drain at all."""
    if scene.known.has_their_drain:
        yield 2, f"{scene.run.kind} ends somebody else's drain"


def at_end_by_itself(scene, how):
    if scene.known.is_kept_out and not (scene.at_slurm.drain or scene.at_slurm.is_out_for_us):
        yield 3, f"a held node goes back into service when {how}"
