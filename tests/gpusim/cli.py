"""The `gpusim` command."""

import argparse
import json
import signal
import sys
from pathlib import Path

from gpusim import __version__
from gpusim.errors import SimulatorError
from gpusim.fleet import Fleet, host_layer
from gpusim.models import host_model_names
from gpusim.scenario import Scenario
from gpusim.spec import parse_options, parse_spec


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="gpusim", description="Simulated NVIDIA GPU hosts.")
    parser.add_argument("--version", action="version", version=f"gpusim {__version__}")
    verbs = parser.add_subparsers(dest="verb", required=True)

    def add(verb: str, summary: str, *, on_host: bool = True) -> argparse.ArgumentParser:
        command = verbs.add_parser(verb, help=summary, description=summary)
        command.add_argument("folder", metavar="DIR", type=Path)
        if on_host:
            command.add_argument("name", metavar="NAME")
        return command

    up = add("up", "start hosts and write DIR/inventory.yml", on_host=False)
    up.add_argument("--light", action="store_true", help="the GPU layer only: no root, packages or services")
    up.add_argument("--isolated", action="store_true", help="light hosts that have their own / for any role")
    models = f"the models are {', '.join(host_model_names())}"
    up.add_argument("hosts", nargs="+", metavar="NAME=MODEL[,KEY=VALUE...]", help=models)
    add("down", "stop the hosts and remove their files", on_host=False)
    add("exec", "run a command on a host").add_argument("command", nargs=argparse.REMAINDER, metavar="-- COMMAND")
    inject = add("inject", "cause a fault")
    inject.add_argument("fault", metavar="FAULT")
    inject.add_argument("options", nargs="*", metavar="KEY=VALUE")
    add("log", "print a JSON line for each write that the host received")
    add("calls", "count NVML initialisations and nvidia-smi processes")
    add("reboot", "restart a host")
    verbs.add_parser("can-boot", help="exit 1, with the reason, if only light hosts work here")
    scenario = add("scenario", "serve the playbooks gpusim_create and gpusim_destroy", on_host=False)
    scenario.add_argument("step", choices=("create", "check", "destroy"))
    return parser


def _serve(scenario: Scenario, step: str) -> None:
    """Prints a line for each change."""
    if step == "check":
        scenario.check(json.load(sys.stdin))
    else:
        changes = scenario.create(json.load(sys.stdin)) if step == "create" else scenario.destroy()
        sys.stdout.writelines(f"{change}\n" for change in changes)


def _run(arguments: argparse.Namespace) -> int:
    if arguments.verb == "can-boot":
        if reason := host_layer().why_unbootable():
            print(reason)
        return int(bool(reason))
    fleet = Fleet(arguments.folder)
    match arguments.verb:
        case "up":
            specs = [parse_spec(text) for text in arguments.hosts]
            fleet.up(specs, light=arguments.light or arguments.isolated, isolated=arguments.isolated)
        case "scenario":
            _serve(Scenario(arguments.folder), arguments.step)
        case "down":
            fleet.down()
        case "exec":
            if not arguments.command:
                raise SimulatorError("exec needs a command after --")
            return fleet.execute(arguments.name, arguments.command)
        case "inject":
            fleet.inject(arguments.name, arguments.fault, parse_options(arguments.options))
        case "log":
            sys.stdout.writelines(json.dumps(entry) + "\n" for entry in fleet.machine(arguments.name).log())
        case "calls":
            print(json.dumps(fleet.machine(arguments.name).calls()))
        case "reboot":
            fleet.reboot(arguments.name)
    return 0


def main(argv: list[str] | None = None) -> int:
    if argv is None:  # As a program, it cleans up when it is told to end.
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, signal.default_int_handler)
    try:
        return _run(_parser().parse_args(argv))
    except (SimulatorError, OSError) as error:
        print(f"gpusim: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("gpusim: interrupted", file=sys.stderr)
        return 130
