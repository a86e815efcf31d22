"""One ansible-playbook, or one check by a node's monitor. It moves only when it is told to."""

import json
import os
import random
import subprocess
from pathlib import Path

from ansible.errors import AnsibleConnectionFailure
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._rollout.ledger import Ledger
from support.lifecycle import controller, playbooks, strands
from support.lifecycle.site import ByHost

_TASKS_SECONDS = 120


class Run:
    def __init__(self, world, kind, variables, *, limit=None, check=False, failing_tasks=(), luck=0):
        """`kind` is a playbook's verb, a role or "monitor". `variables` have no "gpu_" prefixes."""
        self.world, self.kind, self.variables, self.limit, self.check = world, kind, variables, limit, check
        self.name = f"{kind}#{len(world.runs) + 1}"
        self.hosts = list(limit or world.nodes)
        # Those that Ansible has not dropped.
        self.playing = list(self.hosts)
        self.outcomes, self.failing, self.output = {}, [], []
        self.has_finished = self.is_killed = self._workers_die = False
        # For a run under an approved plan: the run that made the plan.
        self.plan = None
        # The variables that are not the site's own.
        self.given = {}
        # The operations and drain stages that it has lately got through, and the files that it has come to write.
        self.passed = set()
        self.folder = world.folder / self.name
        self.folder.mkdir()
        self.ledger = Ledger(self.folder)
        self.process = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
        self._failing_tasks, self._random = failing_tasks, random.Random(luck)
        self._polled, self._touches = set(), 0
        self.strands = [strands.Strand(self, self._play)]

    @property
    def is_over(self):
        return not self.strands

    def move(self):
        """Lets one of its processes go on to its next pause. Time passes if all of them wait."""
        world = self.world
        controller.enter(self)
        free = [each for each in self.strands if not each.awaits or each.awaits()]
        ready = [each for each in free if each.wakes_at <= world.now and each not in self._polled]
        if not ready:
            world.pass_time(min((each.wakes_at - world.now for each in free if not each.polls), default=30))
            self._polled.clear()
            return
        strand = self._random.choice(ready)
        if strand.polls:
            self._refresh_ledger()
        had_polled = strand.polls
        strand.move()
        self._polled = {*self._polled, strand} if had_polled and strand.polls else set()
        if strand.is_over:
            self.strands.remove(strand)
        if strand.error:
            raise strand.error
        if self.is_over:
            self.end_process()
            world.end(self)

    def kill(self, *, workers_too):
        """From ansible-core 2.19 on, the workers outlive a main process that is killed, or whose terminal closes."""
        self.is_killed, self._workers_die = True, workers_too or self._workers_die
        self.end_process()

    def end_process(self):
        self.process.stdin.close()
        self.process.wait()

    # The rest is called by its own processes.

    def each_host(self, work, names=None):
        def start(name):
            return strands.Strand(self, lambda: work(name))

        self._require_main_process()
        workers = [start(name) for name in (self.hosts if names is None else names) if name in self.playing]
        self.strands += workers
        strands.current().pause(awaits=lambda: all(worker.is_over for worker in workers))
        self._require_main_process()

    def task(self, action, name, *, failure=None, **arguments):
        self._require_main_process()
        variables = self._variables_of(name) | {
            "ansible_run_tags": ["all"],
            "ansible_skip_tags": [],
            "ansible_forks": 5,
            "ansible_inventory_sources": [],
            "ansible_limit": self.limit and ",".join(self.limit),
            "ansible_play_hosts": list(self.playing),
            "ansible_play_hosts_all": self.hosts,
            "groups": {"all": list(self.world.nodes), "ungrouped": list(self.world.nodes)},
            "hostvars": {host: self._variables_of(host) for host in self.world.nodes},
            "ansible_failed_task": {"no_log": False},
            "ansible_failed_result": {"msg": failure},
        }
        try:
            result = controller.run_task(self, action, name, variables, **arguments)
        except Exception:
            self._require_main_process()  # Nobody hears of what a worker says after that.
            raise
        self.output.append(json.dumps(result, default=str))
        if result.get("unreachable") and action == "_turn":
            self.playing.remove(name)
        return result

    def _variables_of(self, name):
        own = ((key, each.get(name) if isinstance(each, ByHost) else each) for key, each in self.variables.items())
        return {f"gpu_{key}": value for key, value in own}

    def end_host(self, name, outcome):
        self.outcomes[name] = outcome
        self.world.end_host(self, self.world.nodes[name], outcome)

    def run_operators_tasks(self, name, file):
        """Says whether they did not fail. Ansible drops a host that it loses in them."""
        self._require_main_process()
        world, node, which = self.world, self.world.nodes[name], Path(file).stem
        booted_at, was_there = node.booted_at, node.answers
        if was_there:
            world.begin_tasks(self, node, which)
            self.sleep(_TASKS_SECONDS)
        self._require_main_process()
        is_there = was_there and node.answers and node.booted_at == booted_at
        succeeded = is_there and which not in self._failing_tasks and not node.has_broken_python
        if was_there:
            world.end_tasks(self, node, which, succeeded=succeeded)
        if not is_there:
            self.playing.remove(name)
        return succeeded or not is_there

    def check_health(self, name):
        """As Slurm's HealthCheckProgram."""
        node = self.world.nodes[name]
        rc, out, err = self._execute(node, node, "module_utils._monitor.cli", ["health", "--drain"], "") or (-9, "", "")
        self.output += [out, err]
        status = "unhealthy" if "not healthy" in out else "ok" if rc == 0 else "unknown"
        return {"status": status, "msg": err.strip()}

    def reach(self, name):
        if not (node := self.world.nodes[name]).answers:
            raise AnsibleConnectionFailure(f"ssh: connect to host {name}: No route to host")
        return node

    def execute_module(self, machine, name, module, arguments):
        node = self.reach(machine)
        if node.has_broken_python:
            return {"failed": True, "rc": 127, "msg": "The module interpreter was not found."}
        text = json.dumps({"ANSIBLE_MODULE_ARGS": arguments | {"_ansible_check_mode": self.check}})
        done = self._execute(node, self.world.nodes[name], f"modules.{module}", [], text)
        if done is None:
            raise AnsibleConnectionFailure(f"Connection to {machine} closed.")
        result = json.loads(done[1])
        result.pop("invocation", None)
        warnings = (each["event"]["msg"] if isinstance(each, dict) else each for each in result.get("warnings", ()))
        return result | {"warnings": list(warnings)}

    def sleep(self, seconds):
        self._pause(until=self.world.now + seconds)

    def poll(self):
        self._pause(polls=True)

    def _execute(self, node, subject, module, arguments, text):
        """None if no answer came. An execution goes on to its end whatever becomes of its connection."""
        done = self.world.execute(self, node, subject, module, arguments, text, strands.current().pause)
        done = None if node.is_cut_off and self.kind != "monitor" else done
        self.passed.update(_landmarks(text, done))
        self._pause()
        return done

    def _pause(self, **how):
        strands.current().pause(**how)
        if self._workers_die:
            raise strands.Killed

    def _require_main_process(self):
        if self.is_killed:
            raise strands.Killed

    def _play(self):
        playbooks.play(self)
        self.has_finished = True

    def _refresh_ledger(self):
        """A waiting worker sees a change by a file's time, and this run has moved faster than the kernel's clock."""
        self._touches += 1
        for entry in self.folder.glob("*/*"):
            os.utime(entry, ns=(0, entry.stat().st_mtime_ns + self._touches))


def _landmarks(text, done):
    """The operation or the drain's stage, and the stages that have shared its execution."""
    request = json.loads(json.loads(text)["ANSIBLE_MODULE_ARGS"].get("request", "{}")) if text else {}
    details = request.get("details", {})
    yield f"{details['state']}: {details['stage']}" if "stage" in details else request.get("operation", "module")
    if done and "onward" in request:
        reply = json.loads(json.loads(done[1]).get("reply", "{}"))
        state = details.get("state") or ("drained" if reply.get("next", {}).get("kind") == "Drain" else "resumed")
        for earlier in [reply, *reply.get("onward", ())][:-1]:
            yield f"{state}: {earlier['progress']['next'] if 'progress' in earlier else 'recall'}"
