"""What must hold of how a run ends on a host. It is judged only if nobody else has touched the host meanwhile."""

import json
import re

from support.lifecycle.playbooks import CHANGING

_MET = ("ok", "changed")


def at_outcome(scene, outcome):
    if scene.at_slurm and scene.node.answers and not scene.run.check:
        yield from _left_in_service(scene, outcome)
    if scene.is_readable and scene.run.kind in (*CHANGING, "audit"):
        yield from _reasons(scene, outcome)
    if scene.run.kind == "rollback" and scene.run.limit and not scene.run.check and outcome["status"] in _MET:
        yield from _rollback(scene)


def _left_in_service(scene, outcome):
    run, node, known, status = scene.run, scene.node, scene.known, outcome["status"]
    # A run that is refused its approval, or is stopped by another host, does nothing at all.
    if not scene.at_slurm.takes_jobs or status == "not_started" or (run.plan and status == "refused"):
        return
    # A playbook makes no drain that it cannot record, since no later run would end it. It fails instead.
    if node.can_record_nothing and run.kind != "monitor" and status == "failed":
        return
    unfit = set(known.faults) - known.monitor_may_ignore
    reported = {each["check"] for each in outcome.get("findings") or () if each["status"] == "failure"}
    was_found = (status == "unhealthy" or unfit) if run.kind == "monitor" else run.kind in CHANGING and reported & unfit
    why = ", whose disk is full" * node.has_full_disk + ", one of whose files is damaged" * bool(node.damaged)
    if was_found and _has_room(scene):
        yield 3, f"{run.kind} leaves an unfit node in service{why}"
    is_to_be_held = known.holds and run.variables.get("hold") is not False and status != "refused"
    if is_to_be_held and run.kind in (*CHANGING, "monitor") and scene.is_readable and status != "unknown":
        yield 3, f"{run.kind} leaves a held node in service{why}"


def _has_room(scene):
    """However the budget is counted: no other node is out, or may have been."""
    world, ghost = scene.world, scene.world.ghost

    def is_free(node):
        known = ghost.known[node]
        may_go_out = known.may_be_held or (known.faults and scene.run.kind != "monitor") or known.found
        is_in = world.at_slurm(node).takes_jobs and node not in scene.course.out_before
        return is_in and ghost.is_alone(scene.run, node) and not may_go_out

    return all(is_free(node) for node in world.gpu_nodes if node is not scene.node)


def _reasons(scene, outcome):
    run, known, status = scene.run, scene.known, outcome["status"]
    if (status == "held" or run.kind == "audit") and any(each not in json.dumps(outcome) for each in known.holds):
        yield 4, f"{run.kind} does not show one of a host's holds"
    shows_why = outcome.get("claims") or re.search("drain|hold|held", json.dumps([outcome["msg"], outcome["findings"]]))
    if known.taken_out_by and status in _MET and not (shows_why or known.is_unrecorded):
        yield 4, f"{run.kind} shows no reason why a node is out"
    if status == "unhealthy" and known.faults and not scene.failing_checks:
        yield 4, "an audit disregards gpu_health_ignore"


def _rollback(scene):
    if (undo := scene.known.undo) and undo.parts and not scene.known.faults:
        scene.world.counts["rollbacks compared"] += 1
        for part, gpu in sorted(undo.parts):
            before = undo.settings[part, gpu]
            was_staged = part == "ecc" and before[0] != before[1]
            if scene.node.settings[part, gpu] != before and not was_staged:
                yield 7, f"a rollback leaves another {part} than there was before the change"


def if_it_exits_with_0(scene, outcome):
    run, known, at_slurm, status = scene.run, scene.known, scene.at_slurm, outcome["status"]
    # The plan of a repair passes, so that it can be approved.
    if run.kind in (*CHANGING, "audit") and not known.may_be_held and not (run.check and status == "would_change"):
        if scene.failing_checks and run.kind in ("audit", "repair"):
            yield 8, f"{run.kind} exits with 0 though a host is sick and no operator holds it"
        elif scene.failing_checks & known.found:
            yield 8, f"{run.kind} exits with 0 though a host was found sick and no operator holds it"
    if run.check or run.kind not in CHANGING:
        return
    if status == "held" and at_slurm and at_slurm.takes_jobs:
        yield 8, f"{run.kind} reports a node as held that takes jobs"
    if status == "changed" and at_slurm and at_slurm.silent_since and "reboot" in scene.visit.acts:
        yield 8, f"{run.kind} reports a node as changed whose slurmd has not come back"
    if run.kind == "setup" and status in _MET and "gpu_count" not in known.faults:
        for (part, _gpu), value in scene.node.settings.items():
            if not _is_as_declared(part, value, run.variables):
                yield 8, f"setup reports a host as {status} whose {part} is not as declared"


def _is_as_declared(part, value, variables):
    if part == "ecc":
        return value == (variables["ecc_enabled"],) * 2 if "ecc_enabled" in variables else True
    if part == "power":
        return all(value == entry["power_limit"] for entry in variables.get("settings", ()))
    if "mig_layout" not in variables:
        return True
    counts = variables["mig_layout"][0].get("profiles")
    wanted = counts and sorted(name for name, count in counts.items() for _each in range(count))
    return wanted == (None if value is None else sorted(name for _start, name in value))
