"""Three GPU nodes and a head node under one Slurm and one clock. It tells the judge of all that happens there."""

import copy
import math
import os
import re
from collections import Counter

from support.fleet import FleetFixture
from support.lifecycle.executions import Execution
from support.lifecycle.ghost import Ghost
from support.lifecycle.judge import Judge
from support.lifecycle.nodes import Node
from support.lifecycle.runs import Run
from support.lifecycle.site import GPU_COUNTS, HEAD
from support.lifecycle.slurm import Slurm, node_named_in

# Before any file's time, since the ledger compares those with the clock.
_EPOCH = 1_750_000_000.0
_BOOT_SECONDS = 60
# A sleep may always last longer, and fewer of them cost less.
_SHORTEST_SLEEP = 4
# No run takes so many moves.
_MOST_MOVES = 3000


class World:
    def __init__(self, folder, site, counts):
        self.folder, self.site, self.now, self.counts = folder, site, _EPOCH, counts
        self.story, self.runs = [str(site)], []
        # What the inventory declares, beside the site's own variables.
        self.inventory = {}
        # Runs with --check, whose plan somebody may approve.
        self.plans = []
        self._fleet = FleetFixture(folder / "fleet")
        specs = [f"{name}=generic,gpus=h100-80gb-pcie*{count}" for name, count in GPU_COUNTS.items()]
        self.nodes = {host.name: Node(host, self.now) for host in self._fleet.light(*specs, f"{HEAD}=cpu-only")}
        self.gpu_nodes = [self.nodes[name] for name in GPU_COUNTS]
        self.slurm = Slurm(return_to_service=site.return_to_service, saves_power=site.saves_power)
        self.ghost = Ghost(self)
        self.judge = Judge(self)
        self.task_files = {f"tasks_{which}": str(folder / f"{which}.yml") for which in ("before", "after")}
        for which in ("before", "after"):
            (folder / f"{which}.yml").write_text("- ansible.builtin.ping:\n")
        for node in self.gpu_nodes:
            self.start_slurmd(node)
        # How often in a row each run has slept on each node.
        self._sleeping = Counter()

    @property
    def active(self):
        return [run for run in self.runs if not run.is_over]

    def at_slurm(self, node):
        """None at a site without it, and for the head node."""
        return self.slurm.nodes.get(node.name)

    def tell(self, line, who=None):
        self.story.append(f"    {who.name}: {line}" if who else line)

    def close(self):
        for node in self.nodes.values():
            for execution in node.executions:
                if not execution.was_killed:
                    execution.kill()
        for run in self.active:
            run.kill(workers_too=True)
            for _move in range(_MOST_MOVES):
                if not run.is_over:
                    run.move()
        self._fleet.down()

    # Runs

    def start(self, kind, variables=None, *, plan=None, **how):
        """`variables` are given with -e, and None unsets one."""
        given = {} if kind == "monitor" else self.inventory | (variables or {})
        variables = {name: value for name, value in (self.site.variables | given).items() if value is not None}
        run = Run(self, kind, variables, **how)
        run.plan, run.given = plan, given
        self.runs.append(run)
        self.counts["runs"] += 1
        options = ([f"--limit {','.join(run.limit)}"] if run.limit else []) + ["--check"] * run.check
        options += [f"under the plan of {plan.name}"] if plan else []
        shown = (
            f"{name}={_brief(name, value)}"
            for name, value in given.items()
            if name != "approved_plan" and value is not None
        )
        self.tell(" ".join((f"{run.name} starts", *options, *shown)))
        self.ghost.run_began(run)
        return run

    def advance(self, run, *, moves=math.inf, events=math.inf, to=None):
        """Until it has made so many moves, has added so many lines to the story, has come `to` that, or is over."""
        told, run.passed = len(self.story), set()
        for made in range(_MOST_MOVES):
            if run.is_over or made >= moves or len(self.story) - told >= events or to in run.passed:
                return run
            (self._holding_up(run) or run).move()
        self.judge.report(4, "a run never ends", run)
        run.kill(workers_too=True)
        return run

    def _holding_up(self, run):
        """The run that is at work on a host for whose lock this one waits. A monitor gives up soon."""
        for node in self.nodes.values():
            if run.kind != "monitor" and self._sleeping[run, node] > 1:
                others = (each.run for each in node.executions if each.run is not run)
                if other := next((each for each in others if each and not self._sleeping[each, node]), None):
                    return other
        return None

    def end_host(self, run, node, outcome):
        said = re.sub(r"serial number \d+", "its serial number", outcome.get("msg") or "")  # That is new each time.
        self.tell(f"{node.name} ends as {outcome['status']}. {said}"[:330], run)
        self.judge.host_ended(run, node, outcome)

    def end(self, run):
        if run.has_finished:
            for name, outcome in run.outcomes.items():
                self.counts[f"{run.kind} {outcome['status']}"] += 1
                if outcome["status"] != "skipped" and not self.ghost.visit(run, self.nodes[name]).outcome:
                    self.end_host(run, self.nodes[name], outcome)
            self.plans += [run] * (run.check and any(each.get("fingerprint") for each in run.outcomes.values()))
        if run.kind != "monitor":
            self.tell(f"exits with {2 if run.failing else 0}" if run.has_finished else "is gone", run)
        self.judge.run_ended(run)

    def begin_tasks(self, run, node, which):
        self.tell(f"the operator's tasks {which} begin on {node.name}", run)
        self.judge.acted(run, node, "tasks")
        self.ghost.tasks_began(run, node, which)

    def end_tasks(self, run, node, which, *, succeeded):
        self.tell(f"the operator's tasks {which} {'succeed' if succeeded else 'fail'} on {node.name}", run)
        self.counts[f"tasks {'succeed' if succeeded else 'fail'}"] += 1
        self.ghost.tasks_ended(run, node, which, succeeded=succeeded)
        if succeeded and which == "after" and node.runs_slurmd:  # The manual's recipe for MIG under Slurm.
            self.start_slurmd(node)

    # Executions

    def execute(self, run, node, subject, module, arguments, text, pause):
        """On `node`, for the host `subject`. Returns its exit status and output, or None if the host went down."""
        self.now += 1
        self.counts["executions"] += 1
        environment = {"SLURMD_NODENAME": node.name} if arguments else {}
        execution = Execution(run, node.host, module, arguments, text, environment, self.now, node.booted_at)
        node.executions.append(execution)
        if run:
            self.judge.execution_began(run, node, subject, text)
        try:
            while (question := self._next_question(execution, run, node))[0] != "done":
                answer = self._answer(run, node, subject, pause, execution, *question)
                if execution.was_killed:
                    return None
                execution.answer(self.now, answer)
        finally:
            node.executions.remove(execution)
            del self._sleeping[run, node]
            execution.close()
        _done, rc, out, err = question
        assert "Traceback" not in err, err
        if node.reboot_is_ordered:
            self.reboot(node, by=run)
        return rc, out, err

    def _next_question(self, execution, run, node):
        question = execution.question()
        for action, gpu in node.new_writes():
            if run:
                self._act(run, node, action, gpu)
        if question[0] != "sleep":
            del self._sleeping[run, node]
        return question

    def _act(self, run, node, action, gpu=None):
        if not action.endswith("compute_instance"):
            self.tell(f"{action} on {node.name}" + f" GPU {gpu}" * (gpu is not None), run)
        self.counts[action] += 1
        self.judge.acted(run, node, action, gpu)

    def _answer(self, run, node, subject, pause, execution, kind, *details):
        if kind == "program":
            return self._run_program(run, node, pause, *details)
        if kind == "sleep":
            self._sleeping[run, node] += 1
            pause(until=self.now + max(details[0], _SHORTEST_SLEEP))
            return run and self.ghost.waited(run, subject)
        if run and kind != "gpu":
            run.passed.add(os.path.basename(details[0]))
        pause()
        if kind != "gpu" and not node.make_room(details[0], is_removed=kind == "remove"):
            self.counts["failed writes"] += 1
            return False
        if kind != "gpu" and run and not execution.was_killed:
            node.damaged.pop(details[0], None)
            self.judge.stored(run, node, details[0], is_removed=kind == "remove")
        return True

    def _run_program(self, run, node, pause, argv, time_format):
        if argv[0] == "systemctl":
            return node.systemctl(*argv[1:])
        if argv[0] == "shutdown":
            node.reboot_is_ordered = True
            self._act(run, node, "reboot")
            return 0, "", ""
        assert time_format == "%s" or "node" not in argv, argv
        named = self.nodes.get(node_named_in(argv))
        if not (at_slurm := named and self.at_slurm(named)):
            return self.slurm.run(argv, self.now)
        if argv[1] not in ("update", "create", "delete"):
            self.ghost.looked(run, named)
            return self.slurm.run(argv, self.now)
        before = copy.deepcopy(at_slurm)
        answer = self.slurm.run(argv, self.now)
        self.tell(" ".join(argv[:4] if argv[1] == "create" else argv) + " is refused" * answer[0], run)
        self.judge.told_slurm(run, named, before)
        pause()
        return answer

    # What happens by itself

    def pass_time(self, seconds):
        self.now += max(seconds, 1)
        self.slurm.let_time_pass(self.now)
        for node in self.gpu_nodes:
            if not node.is_up and node.back_at <= self.now:
                self.boot(node)

    def reboot(self, node, *, by=None, stays_down=False):
        stays_down, node.hangs_in_next_boot = stays_down or node.hangs_in_next_boot, False
        node.power_off(math.inf if stays_down else self.now + _BOOT_SECONDS)
        self.tell(f"    {node.name} goes down" + ", and stays down" * stays_down)
        if self.at_slurm(node):
            self.slurm.lose_slurmd(node.name, self.now)
        self.ghost.went_down(node, by)

    def boot(self, node):
        def wait(until=0):
            self.now = max(self.now, until)

        self.now += 1
        node.back_at, node.booted_at = None, self.now
        if node.is_enabled("gpufleet-restore.service") and not node.has_broken_python:
            self.execute(None, node, node, "module_utils._resources.boot.entry", [], "", wait)
        loses_slurmd, node.loses_slurmd_in_next_boot = node.loses_slurmd_in_next_boot, False
        self.tell(f"    {node.name} is up" + ", without slurmd" * loses_slurmd)
        if not loses_slurmd:
            self.start_slurmd(node)
        self.ghost.came_up(node)

    def start_slurmd(self, node):
        """Slurm takes the node's devices from it, as for a dynamic node."""
        if self.site.has_slurm:
            self.now += 1
            node.set_slurmd(running=True)
            self.ghost.known[node].has_devices_by_hand = False
            was_drained = self.at_slurm(node) and self.at_slurm(node).drain
            self.slurm.register(node.name, node.gres, node.booted_at, self.now)
            if was_drained and not self.at_slurm(node).drain:
                self.judge.drain_ended_by_itself(node, "Slurm has rebooted it")


def _brief(name, value):
    if name == "mig_layout" and value:
        return value[0].get("profiles", "off")
    if name == "settings" and value:
        return f"{value[0]['power_limit']}W"
    return "file" if name.startswith("tasks_") and value else value
