"""The end of each history: the world is cured, and the commands of the manual must bring every node back."""

from support.lifecycle.moves import hosts, scheduler

_CONSENT = {"allow_reboot": True, "allow_reload": True, "retry_reboot": True}
_RELEASE = {"hold": False, "accept_waive": True}
_WELL = ("ok", "changed", "skipped")


def end_history(world):
    world.tell("The world is cured.")
    # A fault of this kind is taken for a false alarm, which gpu_health_ignore must be able to end.
    alarmed = [node for node in world.gpu_nodes if node.failing_checks == {"sram"}]
    world.inventory = {"health_ignore": ["sram"]} if alarmed else {}
    for node in world.gpu_nodes:
        _cure(world, node, keeps_fault=node in alarmed)
    for run in world.active:
        world.advance(run)
    for node in world.gpu_nodes:
        _tidy(world, node)
        if world.ghost.known[node].is_unrecorded:
            world.advance(world.start("monitor", limit=[node.name]))
    seen = world.advance(world.start("audit")).outcomes
    for node in world.gpu_nodes:
        if not (_is_in_service(world, node) and seen[node.name]["status"] == "ok" and node not in alarmed):
            _bring_back(world, node)
    for node in alarmed * world.site.has_slurm:
        was_back = _is_in_service(world, node)
        world.advance(world.start("monitor", limit=[node.name]))
        if was_back and not _is_in_service(world, node):
            world.judge.report(4, "gpu_health_ignore does not reach a node's monitor", node=node)


def _cure(world, node, *, keeps_fault):
    node.hangs_in_next_boot = node.loses_slurmd_in_next_boot = False
    hosts.end_jobs(world, node)
    hosts.mend_disk(world, node)
    hosts.mend_gpus(world, node)
    if keeps_fault:
        hosts.fall_sick(world, node, "sram", 0)
    hosts.bring_back(world, node)


def _tidy(world, node):
    """What is the administrator's to do."""
    if not node.is_up:
        world.boot(node)
    if at_slurm := world.at_slurm(node):
        if at_slurm.reboot == "REBOOT_REQUESTED":
            scheduler.let_slurm_reboot(world, node)
            world.boot(node)
        if scheduler.needs_slurmd(world, node):
            scheduler.restart_slurmd(world, node)
        if scheduler.is_theirs(at_slurm):
            scheduler.resume(world, node, "its owner")


def _is_in_service(world, node):
    return not world.site.has_slurm or world.at_slurm(node).takes_jobs


def _bring_back(world, node):
    """A setup comes after each other command, since it shows whether anything is left."""
    setup = "setup", _CONSENT | _RELEASE | world.task_files
    commands = [
        ("maintain", _CONSENT | _RELEASE | world.task_files),
        ("repair", _CONSENT | _RELEASE),
        *[("gpu_drain", {"drain_state": "resumed"})] * world.site.has_slurm,
        ("rollback", _CONSENT | _RELEASE),
    ]
    for kind, variables in (setup, setup, *(each for command in commands for each in (command, setup))):
        outcome = world.advance(world.start(kind, variables, limit=[node.name])).outcomes.get(node.name)
        _tidy(world, node)
        if kind == "setup" and outcome and outcome["status"] in _WELL and _is_in_service(world, node):
            return
    world.judge.report(4, "no command of the manual brings a well node back", node=node)
