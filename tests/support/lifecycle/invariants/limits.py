"""What must hold under the fleet's limits. All of it belongs to the invariant of the budget."""

from datetime import datetime

from support.lifecycle.ghost import PARTS
from support.lifecycle.site import RACKS

# The controller looks at the clock just before an execution starts.
_STARTING = 2


def at_taking_out(scene):
    """Nobody can see a drain that comes between a host's census and its own drain."""
    run, visit, ghost = scene.run, scene.visit, scene.world.ghost
    seen_at = visit.counted_at or visit.engine_began_at
    out = [
        node
        for node, known in ghost.known.items()
        if node is not scene.node and known.out_since and (known.out_since < seen_at or known.taken_out_by is run)
    ]
    if len(out) >= run.variables.get("max_unavailable", 99):
        yield 5, f"{run.kind} takes more hosts out than gpu_max_unavailable allows"
    if sum(int(RACKS[node.name]) == int(RACKS[scene.node.name]) for node in out) >= run.variables.get(
        "domain_batch_size", 99
    ):
        yield 5, f"{run.kind} takes more hosts of a rack out than gpu_domain_batch_size allows"


def at_first_act(scene, action):
    run, course = scene.run, scene.course
    if "deadline" in run.variables and scene.visit.engine_time > _deadline(run) + _STARTING:
        yield 5, f"{run.kind} begins to change a host after gpu_deadline"
    # A host with a record of its own may have to go first.
    followers = [each for each in scene.others if each.node not in course.on_record_before and each.is_alone]
    if _is_chosen(scene) and any(each.visit.acts and not _is_chosen(each) for each in followers):
        yield 5, "a host has changed before the one that has gpu_canary"
    if run.kind == "setup" and not (_is_chosen(scene) or scene.node in course.on_record_before) and scene.is_alone:
        trials = (each.known.trial for each in scene.others if each.is_alone and each.is_readable)
        times = [each.time for each in trials if each and each.is_of(run, PARTS.get(action))]
        if times and scene.world.now - min(times) < run.variables.get("soak_seconds", 0):
            yield 5, "a host makes a change before its canary has soaked"


def at_outcome(scene, outcome):
    is_late = outcome["status"] == "deferred" and "gpu_deadline" in outcome["msg"]
    was_free = not (scene.node in scene.course.on_record_before or scene.node.has_full_disk or scene.known.faults)
    if is_late and was_free and not scene.visit.acts:
        if scene.at_slurm and scene.at_slurm.is_out_for_us:
            yield 5, "a host that only waited at gpu_deadline is not given back"
        if scene.node.has_record:
            yield 5, "a host that only waited at gpu_deadline keeps a record"


def _is_chosen(scene):
    return scene.run.variables.get("canary", {}).get(scene.node.name)


def _deadline(run):
    return datetime.fromisoformat(run.variables["deadline"]).timestamp()
