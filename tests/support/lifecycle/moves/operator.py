"""What the operator runs, and the monitor."""

import math
from datetime import UTC, datetime

from support.lifecycle.moves.choosing import move, pick
from support.lifecycle.moves.hosts import fall_sick
from support.lifecycle.site import RACKS, ByHost

REASONS = ("new fan", "technician has the lid off", "case 4711")
WANTED = {
    "ecc_enabled": [True, False],
    "mig_layout": [
        [{"gpus": "all", "enabled": False}],
        [{"gpus": "all", "profiles": {"3g.40gb": 2}}],
        [{"gpus": "all", "profiles": {"7g.80gb": 1}}],
    ],
    "settings": [[{"gpus": "all", "persistence_mode": True, "power_limit": watts}] for watts in (250, 300)],
}
_LOOSER = {"health_ignore": ["sram", "ecc"], "batch_size": "3", "stop_services": ["nvidia-dcgm"]}
_MOST_AT_ONCE = 2
# Where a run has looked, and has yet to act on what it saw.
_LANDMARKS = (
    *("plan", "hold.json", "drain.json"),
    *(f"drained: {stage}" for stage in ("recall", "record", "drain", "wait", "confirm")),
    *(f"resumed: {stage}" for stage in ("recall", "recall", "resume")),
)


def _when_free(weight):
    return lambda world: weight * (1, 0.7, 0)[min(sum(run.kind != "monitor" for run in world.active), _MOST_AT_ONCE)]


def _start(world, dice, kind, variables, *, aimed=0.5, node=None, **how):
    """A second run is mostly for the node that the first is at, and mostly gets through before that goes on."""
    is_second = bool(world.active) and dice.random() < 0.6
    limit = [(node or pick(world, dice)).name] if dice.random() < aimed or is_second else None
    if limit and not node and dice.random() < 0.15:
        limit = sorted({*limit, dice.choice(world.gpu_nodes).name})
    failing = [which for which in ("before", "after") if dice.random() < 0.2]
    run = world.start(kind, variables, limit=limit, failing_tasks=failing, luck=dice.getrandbits(32), **how)
    world.advance(run) if is_second else _go_on(world, dice, run)


def _go_on(world, dice, run):
    match dice.choices(["moves", "events", "landmark", "end"], [2, 5, 5, 1])[0]:
        case "moves":
            world.advance(run, moves=dice.randint(1, 8))
        case "events":
            world.advance(run, events=dice.randint(1, 2))
            world.advance(run, moves=dice.choice([0, 0, 1, 2, 3]))
        case "landmark":
            world.advance(run, to=dice.choice(_LANDMARKS), events=6)
        case _:
            world.advance(run)


def _options(world, dice, *, tasks=0.3):
    options = {name: True for name in ("allow_reboot", "allow_reload") if dice.random() < 0.85}
    if dice.random() < tasks:
        options |= dice.choice([world.task_files] * 3 + [{name: file} for name, file in world.task_files.items()])
    chances = {"retry_reboot": 0.3, "rollback_on_failure": 0.08, "drain_keep": 0.08 * world.site.has_slurm}
    return options | {name: True for name, chance in chances.items() if dice.random() < chance}


@move(lambda world: 35 * len(world.active))
def run_goes_on(world, dice):
    _go_on(world, dice, dice.choice(world.active))


@move(_when_free(9))
def setup(world, dice):
    if dice.random() < 0.75:
        name = dice.choice(list(WANTED))
        world.inventory[name] = dice.choice([each for each in WANTED[name] if each != world.inventory.get(name)])
        # A host that has all three to change costs more, and shows no more.
        world.inventory.pop(dice.choice([other for other in WANTED if other != name]), None)
    tasks = 0.75 if "mig_layout" in world.inventory else 0.25
    _start(world, dice, "setup", _options(world, dice, tasks=tasks), check=dice.random() < 0.15)


@move(_when_free(5))
def maintain(world, dice):
    options = _options(world, dice, tasks=0.8) | {"maintain_reboot": dice.choice(["needed", "always"])}
    _start(world, dice, "maintain", options, aimed=0.7, check=dice.random() < 0.15)


@move(lambda world: _when_free(7 if (world.ghost.any("has_open_change") or world.ghost.any("undo")) else 1)(world))
def rollback(world, dice):
    node = pick(world, dice, lambda node: world.ghost.known[node].undo) if dice.random() < 0.7 else None
    _start(world, dice, "rollback", _options(world, dice), aimed=0.8, node=node, check=dice.random() < 0.1)


@move(lambda world: _when_free(7 if world.ghost.any("faults") else 1.5)(world))
def repair(world, dice):
    node = pick(world, dice, lambda node: node.failing_checks) if dice.random() < 0.7 else None
    _start(world, dice, "repair", _options(world, dice, tasks=0), aimed=0.4, node=node, check=dice.random() < 0.3)


def deadline_in(world, seconds):
    return datetime.fromtimestamp(int(world.now) + seconds, UTC).isoformat()


@move(_when_free(4))
def rollout_under_limits(world, dice):
    """Often it is the last such run again, as after one was cut off."""
    earlier = [run for run in world.runs if run.given.get("soak_seconds") and not run.plan]
    if earlier and dice.random() < 0.4:
        return _start(world, dice, earlier[-1].kind, earlier[-1].given | {"deadline": None}, aimed=0)
    limits = [
        {"max_unavailable": dice.choice([1, 2])},
        {"failure_domain": RACKS, "domain_batch_size": 1},
        {"canary": ByHost({dice.choice(list(RACKS)): True})},
        {"soak_seconds": 150},
        {"deadline": deadline_in(world, dice.choice([20, 60, 250])), "busy_timeout": 100},
    ]
    kind = dice.choices(["setup", "maintain", "repair", "rollback"], [6, 2, 1 + 3 * world.ghost.any("faults"), 1])[0]
    variables = _options(world, dice, tasks=0.3 * (kind != "repair")) | {"batch_size": "3"}
    if kind == "setup":
        name = dice.choice(list(WANTED))
        variables |= dict.fromkeys(WANTED) | {name: dice.choice(WANTED[name])}
    variables |= {"maintain_reboot": "always"} if kind == "maintain" else {}
    for each in dice.sample(limits, dice.randint(1, 3)):
        variables |= each
    return _start(world, dice, kind, variables, aimed=0.15, check=dice.random() < 0.1)


@move(lambda world: _when_free(12)(world) * bool(world.plans))
def approved_plan(world, dice):
    plan = world.plans.pop()
    if plan.kind == "repair" and (node := world.nodes["n1"]).is_up and dice.random() < 0.5:
        fall_sick(world, node, "ecc", dice.randrange(len(node.gpus)))
    fingerprints = {name: outcome["fingerprint"] for name, outcome in plan.outcomes.items() if outcome["fingerprint"]}
    looser = dict([dice.choice(list(_LOOSER.items()))]) if dice.random() < 0.3 else {}
    own = {name: value for name, value in plan.variables.items() if world.site.variables.get(name) != value}
    variables = dict.fromkeys(world.inventory) | own | looser | {"approved_plan": fingerprints}
    _go_on(world, dice, world.start(plan.kind, variables, limit=plan.limit, plan=plan, luck=dice.getrandbits(32)))


@move(_when_free(3.5))
def hold(world, dice):
    kind = dice.choice(["setup", "setup", "repair", "maintain"])
    _start(world, dice, kind, {"hold": dice.choice(REASONS)}, aimed=0.85)


@move(lambda world: _when_free(5)(world) * (world.ghost.any("may_be_held") or world.ghost.any("found")))
def release(world, dice):
    node = pick(world, dice, lambda node: world.ghost.known[node].may_be_held or world.ghost.known[node].found)
    options = _options(world, dice) | {"hold": False} | ({"accept_waive": True} if dice.random() < 0.25 else {})
    _start(world, dice, dice.choice(["setup", "setup", "repair"]), options, aimed=0.6, node=node)


@move(_when_free(2))
def audit(world, dice):
    _start(world, dice, "audit", {})


@move(lambda world: _when_free(3 if world.ghost.any("holds") else 0.7)(world))
def accept(world, dice):
    node = pick(world, dice, lambda node: world.ghost.known[node].holds) or pick(world, dice)
    if world.ghost.known[node].holds and node.is_up and dice.random() < 0.6:
        fall_sick(world, node, "pcie", 0)
    _start(world, dice, "accept", {}, aimed=0.95, node=node)


@move(_when_free(0.5))
def benchmark(world, dice):
    _start(world, dice, "benchmark", {}, aimed=1)


@move(_when_free(3))
def role(world, dice):
    roles = {"gpu_ecc": "ecc_enabled", "gpu_mig": "mig_layout", "gpu_settings": "settings", "gpu_boot_restore": None}
    name = dice.choices(list(roles), [3, 3, 1, 1])[0]
    wanted = {roles[name]: dice.choice(WANTED[roles[name]])} if roles[name] else {}
    _start(world, dice, name, wanted | {"allow_reload": dice.random() < 0.8}, aimed=0.9)


@move(_when_free(4))
def reboot_role(world, dice):
    if not (node := pick(world, dice, lambda node: any(gpu.ecc != gpu.ecc_pending for gpu in node.gpus))):
        return False
    wanted = {"ecc_enabled": node.gpus[0].ecc_pending, "allow_reboot": dice.random() < 0.85}
    return _start(world, dice, "gpu_reboot", wanted, aimed=0.9, node=node)


@move(lambda world: _when_free(1.5)(world) * world.site.has_slurm)
def drain_role(world, dice):
    _start(world, dice, "gpu_drain", {"drain_state": "drained"}, aimed=1)


@move(lambda world: _when_free(3)(world) * world.ghost.any("taken_out_by"))
def resume_role(world, dice):
    node = pick(world, dice, lambda node: world.ghost.known[node].has_operators_drain) if dice.random() < 0.7 else None
    _start(world, dice, "gpu_drain", {"drain_state": "resumed"}, aimed=0.9, node=node)


@move(lambda world: world.site.has_slurm * (6 if world.ghost.any("faults") else 1))
def monitor(world, dice):
    def can_check(node):
        is_checking = any(run.kind == "monitor" and node.name in run.hosts for run in world.active)
        return node.runs_slurmd and not (node.has_broken_python or is_checking)

    sick = pick(world, dice, lambda node: can_check(node) and node.failing_checks) if dice.random() < 0.8 else None
    if not (node := sick or pick(world, dice, can_check)):
        return False
    return world.advance(world.start("monitor", limit=[node.name]), moves=dice.choice([math.inf] * 4 + [3, 4]))


@move(lambda world: 0.5 * world.site.has_slurm * (not world.active))
def check_fails_everywhere(world, dice):
    """As when a new driver makes one check wrong."""
    for node in (nodes := [node for node in world.gpu_nodes if node.runs_slurmd and not node.has_broken_python]):
        fall_sick(world, node, "recovery", 0)
    if dice.random() < 0.5:
        return _start(world, dice, "repair", _options(world, dice, tasks=0), aimed=0)
    checks = [world.start("monitor", limit=[node.name]) for node in nodes]
    while checks := [check for check in checks if not check.is_over]:
        world.advance(dice.choice(checks), moves=dice.randint(1, 4))
    return None


@move(0.4)
def ignore_a_check(world, _dice):
    world.inventory = {name: value for name, value in world.inventory.items() if name != "health_ignore"} | (
        {} if "health_ignore" in world.inventory else {"health_ignore": ["sram"]}
    )
    world.tell(f"gpu_health_ignore is now {world.inventory.get('health_ignore')}")


@move(lambda world: 3 * any(run.kind != "monitor" and not run.is_killed for run in world.active))
def controller_is_killed(world, dice):
    run = dice.choice([run for run in world.active if run.kind != "monitor" and not run.is_killed])
    workers_too = dice.random() < 0.4
    world.tell(f"{run.name} is killed" + (", with its workers" if workers_too else ", and its workers live on"))
    world.ghost.run_was_killed(run)
    run.kill(workers_too=workers_too)
