"""What Slurm does, and what others do through it."""

from support.lifecycle.moves.choosing import happen, mishap, move, pick
from support.lifecycle.moves.hosts import start_job, takes_job

THEIR_REASONS = ("bad DIMM", "gres/gpu under test", "NHC: check_fs_mount: /scratch not mounted")


def _scontrol(world, node, who, *words):
    assert world.slurm.run(["scontrol", *words], world.now)[0] == 0
    happen(world, node, f"{who} runs scontrol {' '.join(words)}")
    # Whoever does that to a node has overruled the drain that it had.
    world.ghost.known[node].has_operators_drain = False
    if who != "NHC":
        world.ghost.known[node].is_kept_out = False
    world.judge.drain_ended_by_itself(node, "NHC lifts its own drain")


def _in_slurm(world, dice, condition):
    return pick(world, dice, lambda node: world.at_slurm(node) and condition(world.at_slurm(node)))


@mishap(1.5)
def somebody_drains(world, dice):
    """NHC leaves a node alone that is drained for another reason. An administrator may not."""
    reason = dice.choice([*THEIR_REASONS, THEIR_REASONS[-1]])
    is_nhc = reason.startswith("NHC")
    if not (node := _in_slurm(world, dice, lambda each: not (each.reboot or (is_nhc and (each.drain or each.down))))):
        return False
    return drain(world, node, reason)


def drain(world, node, reason):
    _scontrol(world, node, "somebody", "update", f"NodeName={node.name}", "State=DRAIN", f"Reason={reason}")
    world.ghost.known[node].has_their_drain = True


def is_theirs(at_slurm):
    return (at_slurm.drain or at_slurm.down) and not at_slurm.reason.startswith("gpufleet") and not at_slurm.reboot


@move(lambda world: 4 * sum(is_theirs(each) for each in world.slurm.nodes.values()))
def their_drain_ends(world, dice):
    node = _in_slurm(world, dice, is_theirs)
    resume(world, node, "NHC" if world.at_slurm(node).reason.startswith("NHC:") else "its owner")


@mishap(2.5)
def administrator_resumes(world, dice):
    if not (node := _in_slurm(world, dice, lambda each: each.drain and each.reboot != "REBOOT_ISSUED")):
        return False
    resume(world, node, "an administrator")
    if takes_job(world, node) and dice.random() < 0.5:  # One has been waiting in the queue.
        start_job(world, node, under_slurm=True, on_gpu=dice.random() < 0.4)
    return None


def resume(world, node, who):
    _scontrol(world, node, who, "update", f"NodeName={node.name}", "State=RESUME")


@move(0.7)
def reboot_through_slurm(world, dice):
    if not (node := _in_slurm(world, dice, lambda each: each.takes_jobs and not each.silent_since)):
        return False
    _scontrol(world, node, "an administrator", "reboot", "ASAP", "nextstate=RESUME", node.name)
    world.ghost.known[node].has_their_drain = True
    return None


def _awaits_reboot(world, node):
    at_slurm = world.at_slurm(node)
    return at_slurm and at_slurm.reboot == "REBOOT_REQUESTED" and node.runs_slurmd and not at_slurm.job


@move(lambda world: 4 * any(_awaits_reboot(world, node) for node in world.gpu_nodes))
def slurm_reboots(world, dice):
    let_slurm_reboot(world, pick(world, dice, lambda node: _awaits_reboot(world, node)))


def let_slurm_reboot(world, node):
    world.tell(f"{node.name}: Slurm reboots it")
    world.slurm.issue_reboot(node.name)
    world.reboot(node)


@move(lambda world: 2 * world.site.saves_power)
def slurm_saves_power(world, dice):
    def is_idle(node):
        at_slurm = world.at_slurm(node)
        return at_slurm and node.runs_slurmd and not (at_slurm.job or at_slurm.reboot)

    if not (node := pick(world, dice, is_idle)):
        return False
    return power_down(world, node)


def power_down(world, node):
    world.tell(f"{node.name}: Slurm powers it down, and up again for a job")
    world.slurm.suspend(node.name)
    world.judge.drain_ended_by_itself(node, "Slurm powers it down")
    world.reboot(node)


@mishap(lambda world: 1.2 * world.site.has_slurm)
def slurmd_will_not_come_back(world, dice):
    node = pick(world, dice)
    node.loses_slurmd_in_next_boot = True
    world.tell(f"{node.name}: slurmd is not to start at its next boot")


def needs_slurmd(world, node):
    at_slurm = world.at_slurm(node)
    return at_slurm and node.is_up and (not node.runs_slurmd or at_slurm.gres != node.gres)


@move(lambda world: 3 * any(needs_slurmd(world, node) for node in world.gpu_nodes))
def slurmd_is_restarted(world, dice):
    restart_slurmd(world, pick(world, dice, lambda node: needs_slurmd(world, node)))


def restart_slurmd(world, node):
    happen(world, node, "an administrator restarts slurmd")
    world.start_slurmd(node)
