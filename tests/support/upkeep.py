"""Hosts that are held, repaired or looked at with the `gpufleet` command."""

import json

from support.turns import WatchedLink, converge

REPAIRING = {"allow_reload": True, "allow_reboot": True}


def stored(host, name):
    done = host.run("cat", f"{host.root if host.light else ''}/var/lib/gpufleet/{name}.json")
    return json.loads(done.stdout) if done.returncode == 0 else None


def repair(host, declared=REPAIRING, **watching):
    return converge(host, declared, verb="repair", **watching)


def maintain(host, declared, **watching):
    return converge(host, declared, verb="maintain", **watching)


def maintenance_plan(host, declared):
    return WatchedLink(host, declared).call("plan", tags=[], verb="maintain")


def remedies_made(host):
    writes = (entry.get("action", entry["kind"]) for entry in host.log() if not entry.get("code"))
    return [write for write in writes if write in ("reset", "reboot")]


def command_line(host, *arguments):
    """The installed command. A light host's root is not /, so there Python is told where the core is."""
    if not host.light:
        return ("gpufleet", *arguments)
    core, script = host.root / "usr/local/lib/gpufleet/core.zip", host.root / "usr/local/bin/gpufleet"
    return ("env", f"PYTHONPATH={core}", host.python, "-S", script, *arguments)


def gpufleet(host, *arguments):
    return host.run(*command_line(host, *arguments))
