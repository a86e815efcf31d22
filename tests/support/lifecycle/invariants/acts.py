"""What must hold when a run writes to a GPU, reboots a host, loads it, or starts the operator's tasks on it."""

import json
import re

from support.lifecycle.ghost import INTERRUPTING, PARTS
from support.lifecycle.invariants import limits


def at_act(scene, action, gpu):
    what = PARTS.get(action, action)
    yield from at_write(scene)
    yield from at_beginning(scene, what)
    if action in INTERRUPTING:
        yield from _interruption(scene, action, f"{scene.run.kind} does {what}")
    needs = {"reboot": "allow_reboot", "reset": "allow_reload"}.get(action)
    if needs and not scene.run.variables.get(needs):
        yield 6, f"{scene.run.kind} does {action} without consent"
    if scene.run.plan:
        yield from _approval(scene, what, gpu)
    if not scene.visit.acts:
        yield from _halt(scene)
        yield from limits.at_first_act(scene, action)
    if scene.run.kind == "setup" and what in ("ecc", "mig") and not {"reboot", "reset"} & {*scene.visit.acts}:
        yield from _canary(scene, what)
        yield from _earlier_canary(scene)


def at_write(scene):
    if scene.run.check or scene.run.kind == "audit":
        yield 6, f"{scene.run.kind} writes, though it is only to look"


def at_beginning(scene, what):
    if scene.course.killed_at and scene.could_see(scene.course.killed_at):
        yield 10, f"a worker does {what} after its controller was killed"


def at_load(scene):
    known, began_at = scene.known, scene.course.began_at
    if scene.at_slurm and scene.at_slurm.job and known.job_since < began_at:
        yield 1, f"{scene.run.kind} loads a node that has a scheduler's job"
    if scene.node.has_gpu_job and known.gpu_job_since < began_at:
        yield 1, f"{scene.run.kind} loads GPUs that have a job"


def _interruption(scene, action, act):
    at_slurm, known, visit = scene.at_slurm, scene.known, scene.visit
    # Nobody can see what an administrator does between the last look and the act that follows at once.
    if at_slurm and not visit.saw_it_clear:
        if at_slurm.job:
            yield 1, f"{act} under a scheduler's job"
        elif at_slurm.takes_jobs:
            yield 1, f"{act} on a node that is in service"
        elif at_slurm.reboot:
            yield 1, f"{act} while Slurm is about to reboot the node"
    # The simulator itself refuses a write that a GPU's job is in the way of.
    could_see_job = known.gpu_job_since < visit.engine_began_at and not visit.acts
    if scene.node.has_gpu_job and (action == "reboot" or (action == "tasks" and could_see_job)):
        yield 1, f"{act} under a GPU job"
    other = known.in_tasks_of
    if other and other is not scene.run and not other.is_killed and scene.could_see(known.tasks_began_at):
        yield 1, f"{act} while another run's tasks are under way"
    is_held = known.holds and scene.run.variables.get("hold") is not False and scene.could_see(known.held_at)
    if is_held and not (PARTS.get(action) == "mig" and {"reboot", "reset"} & {*visit.acts}):  # That puts it back.
        yield 1, f"{act} on a host that an operator holds"


def _approval(scene, what, gpu):
    run, visit, approved = scene.run, scene.visit, scene.run.plan.variables
    for name in (name for name, value in run.variables.items() if value != approved.get(name)):
        if name != "approved_plan":
            yield 6, f"{run.kind} acts though gpu_{name} is looser than was approved"
    plan = run.plan.outcomes[scene.node.name]
    steps = [f"{step['resource']} {step['target']} {step['summary']}" for step in plan["steps"]]
    resource = "settings" if what == "power" else what
    is_named = any(resource in step and (gpu is None or re.search(rf"GPUs? [^a-z]*{gpu}", step)) for step in steps)
    # What a reboot or a reset has wiped is put back, and an automatic rollback is among the approved variables.
    was_wiped = {"reboot", "reset"} & {*visit.acts} or re.search("put back|release the hold", " ".join(steps))
    if not (is_named or (what in ("mig", "power") and was_wiped) or run.variables.get("rollback_on_failure")):
        yield 6, f"{run.kind} does {what} that the approved plan lacks"
    is_staged = any(each.ecc != each.ecc_pending for each in scene.node.gpus) and "set_ecc" not in visit.acts
    if what == "reboot" and is_staged and scene.is_alone and "ECC" not in json.dumps([steps, plan["findings"]]):
        yield 6, f"the reboot of a {run.kind} applies an ECC mode that the approved plan hides"


def _halt(scene):
    """With a larger budget, a host may have been given its turn before the other failed."""
    if scene.world.site.budget > 1 or "batch_size" in scene.run.given:
        return
    for visit in (other.visit for other in scene.others if other.visit.status in ("failed", "unreachable")):
        if scene.run.kind == "repair" and "reboot" in visit.acts and visit.was_down_at_end:
            yield 5, "a repair goes on though a host has not come back from its reboot"
        elif scene.run.kind in ("setup", "maintain", "rollback") and visit.acts:
            yield 5, f"{scene.run.kind} goes on though it has failed on another host"


def _canary(scene, part):
    def has_tried(acts):
        return part in map(PARTS.get, acts[: acts.index("reboot") if "reboot" in acts else None])

    visits = [other.visit for other in scene.others]
    is_on_trial = any(has_tried(each.acts) and each.status in (None, "failed", "unreachable") for each in visits)
    has_passed = any(each.status in ("changed", "reboot_required") for each in visits)
    if is_on_trial and not (has_passed or scene.visit.acts):
        yield 5, "a host makes a change whose canary has not passed"


def _earlier_canary(scene):
    ghost = scene.world.ghost
    for other in (each for each in scene.others if each.known.failed_in and each.is_alone and not each.node.damaged):
        failed, canary = other.known.failed_in, other.node
        if ghost.visit(failed, canary).ended_at > scene.course.began_at or scene.known.has_open_change:
            continue
        # A host that cannot be reached is known of only by those that waited for it, and only for the same change.
        has_waited = ghost.visit(failed, scene.node).status == "not_started" and ghost.is_alone(failed, scene.node)
        has_note = has_waited and failed in scene.known.touched and _wanted(failed) == _wanted(scene.run)
        if canary.answers or has_note:
            how = "has lost its Python" if canary.has_broken_python else "is up" if canary.answers else "is lost"
            yield 5, f"a host is changed while an earlier run's failed canary {how}"


def _wanted(run):
    return [run.variables.get(name) for name in ("ecc_enabled", "mig_layout", "settings")]
