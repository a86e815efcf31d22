"""Chooses the next move by weight. A move takes the world and dice, and returns False if it cannot be made now."""

MOVES = {}


def move(weight):
    """`weight` is a number, or a function of the world. Mending weighs more than breaking, so that histories go on."""

    def register(function):
        MOVES[function.__name__] = function, weight if callable(weight) else lambda _world: weight
        return function

    return register


def mishap(weight):
    """A move that tells most when it comes in the middle of a run's work on a node."""

    def weigh(world):
        is_timely = any(_is_in_hand(world, node) for node in world.gpu_nodes)
        return (weight(world) if callable(weight) else weight) * (1.5 if is_timely else 0.6)

    return move(weigh)


def _is_in_hand(world, node):
    visits = (world.ghost.visit(run, node) for run in world.active)
    return any(
        (visit.took_it_out or visit.execution_began_at > visit.planned_at) and not visit.outcome for visit in visits
    )


def make_move(world, dice):
    """Returns its name."""
    weights = {name: weight(world) for name, (_function, weight) in MOVES.items()}
    while True:
        (name,) = dice.choices(list(weights), list(weights.values()))
        if MOVES[name][0](world, dice) is not False:
            world.pass_time(1)
            return name
        del weights[name]


def pick(world, dice, condition=lambda _node: True):
    """Mostly a node that a run is at work on, since that is where two things meet."""
    nodes = [node for node in world.gpu_nodes if condition(node)]
    weights = [
        (12 if _is_in_hand(world, node) else 2.5 if world.ghost.known[node].taken_out_by else 1)
        / (1 + 5 * node.is_lost)
        for node in nodes
    ]
    return dice.choices(nodes, weights)[0] if nodes else None


def happen(world, node, line):
    world.tell(f"{node.name}: {line}")
    world.ghost.touch(node)
