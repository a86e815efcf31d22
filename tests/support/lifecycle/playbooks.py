"""The order of the tasks in the collection's playbooks and roles. All that a task does is the shipped action's."""

import functools

PLAYBOOKS = ("setup", "rollback", "maintain", "repair", "audit", "benchmark", "accept")
CHANGING = PLAYBOOKS[:4]


def play(run):
    """In the run's main process. It leaves each host's outcome in the run, and which hosts fail it."""
    if run.kind == "monitor":
        run.each_host(lambda name: run.end_host(name, run.check_health(name)))
    elif run.kind in PLAYBOOKS:
        {"accept": _accept, "audit": _look, "benchmark": _benchmark}.get(run.kind, _change)(run)
        _report(run)
    else:
        run.each_host(lambda name: run.end_host(name, _role(run, name)))


def _look(run):
    run.each_host(lambda name: run.task("_plan", name, verb=run.kind))
    if asking := run.ledger.read("asking"):
        run.each_host(functools.partial(_ask_delegate, run), asking.values())


def _ask_delegate(run, name):
    run.task("_plan", name, step="census", delegate_to=run.ledger.read("member", name)["scheduler"]["delegate"])


def _change(run):
    _look(run)
    run.task("_rollout", run.hosts[0], step="queue", verb=run.kind)
    run.each_host(functools.partial(_turn, run), run.ledger.peek().places)


def _turn(run, name):
    while not (result := run.task("_turn", name)).get("ended"):
        if result.get("then") == "operator" and not run.run_operators_tasks(name, result["tasks"]):
            result = run.task("_turn", name, failure="The firmware tool failed.", after_failure_of="tasks")
        elif result.get("then") == "scheduler":
            result = run.task("_turn", name, delegate_to=result["delegate"])
        if result.get("failed"):
            run.task("_turn", name, failure=result["msg"], after_failure_of="turn")
            break
        if result.get("unreachable") or name not in run.playing:
            return
    run.end_host(name, run.ledger.read("outcome", name))


def _benchmark(run):
    _look(run)
    run.task("_rollout", run.hosts[0], step="compare")
    run.each_host(lambda name: run.task("_plan", name, step="record"))


def _accept(run):
    def take(step):
        run.each_host(functools.partial(_with_delegate, run, "_accept", step=step))

    take("examine")
    while run.task("_accept", run.hosts[0], step="arrange")["more"]:
        take("start")
        take("collect")
    take("record")


def _report(run):
    first, title = run.hosts[0], "acceptance" if run.kind == "accept" else run.kind
    if not run.playing:
        run.failing = list(run.hosts)
        return
    run.task("_rollout", first, step="conclude", verb=title)
    verdicts = {name: run.task("_end", name, step="judge") for name in run.hosts}
    run.task("_end", first, step="report", verb=title)
    run.outcomes = {name: run.ledger.read("result", name) for name in run.hosts}
    run.failing = [
        name
        for name, verdict in verdicts.items()
        if verdict.get("failed") or run.outcomes[name]["status"] == "unreachable"
    ]


def _with_delegate(run, action, name, **arguments):
    task = functools.partial(run.task, action, name, **arguments)
    result = task()
    while "draining" in result:
        result = task(delegate_to=result["delegate"], delegated=True, earlier=result["draining"])
        if "draining" in result:
            result = task(earlier=result["draining"])
    return result


def _role(run, name):
    result = _with_delegate(run, "_role", name, role=run.kind)
    if result.get("failed") or result.get("unreachable"):
        run.failing.append(name)
        return {"status": "unreachable" if result.get("unreachable") else "failed", **result}
    return {**result, "status": "changed" if result.get("changed") else "ok"}
