"""Takes simulated hosts through a run with the collection's own rollout and engine. Only Ansible is left out."""

import contextlib
import json
import os
import socketserver
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.verb import Verb
from ansible_collections.gpufleet.nvidia.plugins.module_utils._variables import TAGS
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._link import Lost
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._rollout.first_look import first_look
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._rollout.ledger import Ledger
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._rollout.limits import limits_in
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._rollout.queue import arrange
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._rollout.turn import Turn
from gpusim.errors import SimulatorError
from support.forked import run_forked
from support.modules import HostLink, start

BOOT = "ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.boot.entry"
DIE = "die"


class CutOff(BaseException):
    """The controller has gone too."""


def reboot(host):
    """A light host has no systemd, so this also runs the boot restore as its unit would."""
    host.reboot()
    return run_forked(host, BOOT)


class WatchedLink(HostLink):
    """`at_write(what)` is called at each write on the host, and may return DIE. `before(request)` sees each request."""

    def __init__(self, host, declared, at_write=None, before=None, reconnects=False, sees_other_runs=False):
        super().__init__(host, declared)
        self.is_running = lambda _controller: sees_other_runs
        self.lines, self._at_write, self._before, self._reconnects = [], at_write, before, reconnects
        if host.light:
            # The order to reboot leaves a mark, and the reboot comes when the controller next looks.
            self._ordered = host.root / "reboot-ordered"
            (host.root / "usr/bin/shutdown").write_text(f"#!/bin/sh\n: >'{self._ordered}'\n")
            (host.root / "usr/bin/shutdown").chmod(0o755)

    def say(self, line):
        self.lines.append(line)

    def execute(self, request, *, become):
        if self._before:
            self._before(json.loads(request))
        return super().execute(request, become=become)

    def run_core(self, arguments, *, become):
        with self._watching() as killed:
            done = start(self.host, "support.watched.core", arguments)
        if killed and not self._reconnects:
            raise CutOff
        if done.returncode:
            assert killed or (self.host.booted and "Traceback" not in done.stderr), done.stdout + done.stderr
            raise Lost("The execution was killed.")
        return json.loads(done.stdout)

    def read_boot_id(self):
        if self.host.booted:
            with contextlib.suppress(SimulatorError):
                script = (
                    "systemctl is-system-running | grep -qE 'running|degraded' && cat /proc/sys/kernel/random/boot_id"
                )
                return self.host.run("sh", "-c", script).stdout.strip() or None
            return None
        if self._ordered.exists():
            self._ordered.unlink()
            reboot(self.host)
        return (self.host.root / "proc/sys/kernel/random/boot_id").read_text().strip()

    @contextlib.contextmanager
    def _watching(self):
        killed, at_write = [], self._at_write

        class Answer(socketserver.StreamRequestHandler):
            def handle(self):
                if at_write and at_write(self.rfile.readline().decode().strip()) == DIE:
                    killed.append(True)
                    self.wfile.write(DIE.encode())
                elif not at_write:
                    self.rfile.readline()

        # The module's working directory, by a path that is short enough for a socket.
        folder = os.open(self.host.root if self.host.light else self.host.shared / self.host.code.name, os.O_PATH)
        path = f"/proc/self/fd/{folder}/watcher"
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)
        with socketserver.UnixStreamServer(path, Answer) as server:
            threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
            try:
                yield killed
            finally:
                server.shutdown()
                os.close(folder)


def converge(host, declared, *, verb="setup", tags=TAGS, folder=None, approved=False, tasks=None, **watching):
    """The host's outcome, whose status is "killed" if the run was cut off. `declared` has no "gpu_" prefixes.

    `tasks(path)` stands for one of the operator's task files, and returns a message if that fails.
    """
    link = WatchedLink(host, declared, **watching)
    with tempfile.TemporaryDirectory() as scratch:
        ledger = Ledger(folder or scratch)
        try:
            plan = first_look(link, Verb(verb), list(tags), check_mode=False) | {
                "variable_warnings": [],
                "approved": approved,
                **limits_in(declared, time.time()),
            }
            ledger.write(plan, "outcome", host.name)
            window, _verdicts = arrange({host.name: plan}, 1, verb=Verb(verb), limit=host.name, now=time.time())
            ledger.open_window(window)
            if window.places and verb != "audit":
                turn = Turn(link, ledger)
                while not (reply := turn.run())["ended"]:
                    failure, turn = tasks(reply["tasks"]), Turn(link, ledger)
                    if failure:
                        turn.fail_tasks(failure)
        except CutOff:
            link.await_reboot("no boot", 120)
            return {"status": "killed"}
        return ledger.read("outcome", host.name) | {"lines": link.lines, "halts": bool(ledger.peek().halted_by)}


def roll_out(hosts, declared, *, own=None, verb="setup", limit=None):
    """Several hosts' turns in one window, side by side. `own` has what single hosts declare, by name.

    `hosts` are those that Ansible would have chosen for `limit`.
    """
    said, links = [], {}
    for host in hosts:
        links[host.name] = link = WatchedLink(host, declared | (own or {}).get(host.name, {}))
        link.say = lambda line, name=host.name: said.append(f"{name} {line}")

    with tempfile.TemporaryDirectory() as scratch:
        ledger = Ledger(scratch)
        plans = {
            name: first_look(link, Verb(verb), list(TAGS), check_mode=False) | {"variable_warnings": []}
            for name, link in links.items()
        }
        window, verdicts = arrange(plans, len(hosts), verb=Verb(verb), limit=limit, now=time.time())
        for name, plan in plans.items():
            ledger.write(plan | verdicts.get(name, {}), "outcome", name)
        ledger.open_window(window)

        def take_turn(name):
            try:
                assert Turn(links[name], ledger).run() == {"ended": True}
            except BaseException:
                with ledger.window() as window:  # The others would wait for this host for ever.
                    window.end(name, proved=[], halts=True)
                raise

        with ThreadPoolExecutor(len(hosts)) as pool:
            list(pool.map(take_turn, window.places if verb != "audit" else ()))
        return Rollout({name: ledger.read("outcome", name) for name in links}, "\n".join(said))


@dataclass
class Rollout:
    outcomes: dict
    output: str

    @property
    def statuses(self):
        return {name: outcome["status"] for name, outcome in self.outcomes.items()}


def dying_at(nth):
    writes = iter(range(1, 10_000))
    return lambda _what: DIE if next(writes) == nth else None


def once(what, act):
    """An `at_write` that acts at the first write whose description has this text."""
    done = []

    def at_write(write):
        if what in write and not done:
            done.append(True)
            return act()
        return None

    return at_write


def reboots(host):
    return sum(entry["kind"] == "reboot" for entry in host.log())


class Scheduler:
    """One whose state is a file on the host, for `gpu_drain_method: command`."""

    def __init__(self, host):
        self._host = host
        folder = f"{host.root}/var" if host.light else "/var"
        self._closed, self._jobs = f"{folder}/closed", f"{folder}/jobs"
        self.set_jobs("")
        self.declared = {
            "drain_method": "command",
            "drain_command": ["sh", "-c", ': >"$0"', self._closed],
            "drain_resume_command": ["rm", self._closed],
            "drain_status_command": ["test", "-e", self._closed],
            "drain_jobs_command": ["cat", self._jobs],
        }
        self.variables = {f"gpu_{name}": value for name, value in self.declared.items()}

    def set_jobs(self, text):
        self._host.run("sh", "-c", 'mkdir -p "${0%/*}"; cat >"$0"', self._jobs, input=text, check=True)

    def during_the_wait(self, act):
        """A `before` that acts while the drain waits for a job, which then ends."""
        self.set_jobs("job 1\n")

        def before(request):
            if request["details"].get("stage") == "wait":
                act()
                self.set_jobs("")

        return before

    @property
    def drained(self):
        return self._host.run("test", "-e", self._closed).returncode == 0
