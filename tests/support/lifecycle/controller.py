"""Stands in for Ansible around the collection's own actions: a task's arguments and variables, and the connection."""

import contextlib
import importlib
import sys
from functools import cache
from types import SimpleNamespace
from unittest import mock

from ansible import constants, context
from ansible.errors import AnsibleConnectionFailure
from ansible.parsing.dataloader import DataLoader
from ansible.utils.display import Display
from support.lifecycle import strands
from support.lifecycle.on_host import PLUGINS

_ACTIONS = ("_plan", "_rollout", "_turn", "_end", "_role", "_accept")
# The ledger is looked at more often than this, and nothing else is.
_POLLING = 0.2


class _Connected:
    def _execute_module(self, module_name, module_args, task_vars):
        return self.run_.execute_module(self.machine_, self.name, module_name.rpartition(".")[2], module_args)

    def _low_level_execute_command(self, command, **_how):
        host = self.run_.reach(self.machine_).host
        if command == "cat /proc/sys/kernel/random/boot_id":
            return {"rc": 0, "stdout": host.machine.read().boot_id}
        done = host.run("sh", "-c", command)
        return {"rc": done.returncode, "stdout": done.stdout}

    def cleanup(self, force=False):
        pass


@cache
def _action(name):
    return type(name, (_Connected, importlib.import_module(f"{PLUGINS}.action.{name}").ActionModule), {})


def run_task(run, action, host, variables, *, delegate_to=None, **arguments):
    task = SimpleNamespace(
        args=arguments, action=action, check_mode=run.check, diff=False, async_val=0, tags=[], when=[]
    )
    task.delegate_to, task.get_search_path = delegate_to, list
    connection = SimpleNamespace(transport="ssh", become=None, _shell=SimpleNamespace(tmpdir="/"), reset=lambda: None)
    connection.set_become_plugin = lambda _plugin: None
    templar = SimpleNamespace(template=lambda value: value)
    plugin = _action(action)(task, connection, None, DataLoader(), templar, None)
    plugin.run_, plugin.machine_ = run, delegate_to or host
    try:
        return plugin.run(task_vars=variables | {"inventory_hostname": host})
    except AnsibleConnectionFailure as error:
        return {"unreachable": True, "msg": str(error)}


def enter(run):
    """Each ansible-playbook has a temporary folder of its own."""
    constants.DEFAULT_LOCAL_TMP = str(run.folder)


class _Clock:
    """In place of the module `time`."""

    def __getattr__(self, name):
        return getattr(sys.modules["time"], name)

    def time(self):
        return strands.current().run.world.now

    monotonic = time

    def sleep(self, seconds):
        run = strands.current().run
        run.poll() if seconds < _POLLING else run.sleep(seconds)


@contextlib.contextmanager
def standing_in():
    for name in _ACTIONS:
        _action(name)
    prefixes = (f"{PLUGINS}.action.", f"{PLUGINS}.plugin_utils.")
    with contextlib.ExitStack() as stack:

        def patch(owner, name, value):
            stack.enter_context(mock.patch.object(owner, name, value))

        for module in [module for name, module in sys.modules.items() if name.startswith(prefixes)]:
            if vars(module).get("time") is sys.modules["time"]:
                patch(module, "time", _Clock())
            if "main_pid" in vars(module):
                patch(module, "main_pid", lambda: strands.current().run.process.pid)
            if "own_variables" in vars(module):  # The inventory gives no host a variable of its own.
                patch(module, "own_variables", lambda *_where: {})
        patch(Display, "display", lambda _display, text, **_how: strands.current().run.output.append(text))
        patch(constants, "DEFAULT_LOCAL_TMP", None)
        patch(context, "CLIARGS", {"args": ()})
        yield
