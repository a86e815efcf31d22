"""The `gpufleet` command, which works on a host without Ansible."""

from __future__ import annotations

import argparse
import contextlib
import json
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .._host import store
from .._host.model.errors import GpufleetError, Locked, Refused
from .._host.model.gpu import legible, listed, on_off
from .._host.model.values import moment
from .._host.session import Session
from .check import Look, TooLate, end_children, look, look_at_stuck, within
from .metrics import write_metrics
from .status import read_status
from .stored import Stored

HEALTHY, UNHEALTHY, UNKNOWN = 0, 1, 3
# Slurm kills its health check after 60 s. These count from the start.
_LOCK_WAIT, _ASKING, _LOOKING, _QUEUEING, _DRAINING = 5, 43, 50, 54, 57
# Without persistence mode, a healthy driver has been seen to take over 25 s to start its GPUs.
_ONE_CALL = 40
_UNSET: Mapping[str, Any] = {"health_ignore": [], "drain": {}}


def main(argv: Sequence[str] | None = None) -> int:
    options, session = _parser().parse_args(argv), Session()
    stored = Stored(session.machine)
    try:
        settings = stored.read(lambda machine: store.load(machine, store.MONITOR), None) or _UNSET
        session = Session(backend=settings.get("backend", "auto"), timeout=options.timeout, lock_timeout=_LOCK_WAIT)
        session.expected_gpus = settings.get("expected_gpus")
        return _run(session, stored, options, settings)
    except Locked:
        why = "A change or another check is under way, so the host was not looked at."
    except TooLate:
        why = "The check was given up, since it would not have ended within a minute."
    except (GpufleetError, OSError) as error:
        why = str(error)
    finally:
        with contextlib.suppress(TooLate), within(1):
            session.close()
        end_children(session.machine)
        with contextlib.suppress(OSError):
            sys.stderr.writelines(f"gpufleet: {legible(problem)}\n" for problem in stored.problems)
    sys.stderr.write(f"gpufleet: {why}\n")
    if options.json:
        _show([json.dumps({"error": why})])
    return UNKNOWN


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="gpufleet", description="Shows how this host's NVIDIA GPUs are.")
    commands = parser.add_subparsers(dest="command", required=True)
    status = commands.add_parser(
        "status", help="show the driver, the GPUs, drift, an owed reboot and why the host is out"
    )
    health = commands.add_parser(
        "health", help="check the GPUs; exits with 0 if healthy, 1 if not, 3 if it cannot tell"
    )
    monitor = commands.add_parser("monitor", help="do both and write the metrics, as the timer does")
    health.add_argument("--drain", action="store_true", help="hold the node in Slurm if a check fails")
    for command in (status, health):
        command.add_argument("--json", action="store_true", help="print JSON")
    for command in (status, health, monitor):
        command.add_argument(
            "--timeout", type=_seconds, default=_ONE_CALL, help="seconds for one call to the driver (%(default)s)"
        )
    parser.set_defaults(drain=False, json=False)
    return parser


def _seconds(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= _ONE_CALL):
        raise argparse.ArgumentTypeError(f"use a whole number from 1 to {_ONE_CALL}")
    return int(text)


def _run(session: Session, stored: Stored, options: argparse.Namespace, settings: Mapping[str, Any]) -> int:
    machine, started = session.machine, time.monotonic()
    with contextlib.ExitStack() as lock:
        try:
            lock.enter_context(session.writing())  # A check must not open a GPU while a change resets it.
        except Refused:
            if options.command != "status":
                raise GpufleetError("The health check reads the kernel's log, which needs root. Use sudo.") from None
        with within(started + _LOOKING - time.monotonic()):
            seen = look_at_stuck(machine)
            if options.command == "status":
                if seen:
                    raise GpufleetError(seen.findings[0].message)
                status = read_status(machine, session.observe())
                _show([json.dumps(status)] if options.json else _status_lines(status))
                return 0
            is_timer = options.command == "monitor"
            seen = seen or look(session, settings["health_ignore"], with_status=is_timer, until=started + _ASKING)
        findings = [finding.describe() for finding in seen.findings]
        verdict = {"healthy": not seen.failed, "findings": findings}
        with contextlib.suppress(*[OSError] * options.drain):  # The output may go to a disk that is full.
            _show([json.dumps(verdict)] if options.json else _health_lines(seen))
        if options.drain:
            from .slurm import follow_health

            with within(started + _DRAINING - time.monotonic()):
                if said := follow_health(stored, seen, settings, started + _QUEUEING):
                    sys.stderr.write(f"{legible(said)}\n")
        if options.command == "monitor" and settings.get("textfile_dir"):
            write_metrics(stored, settings["textfile_dir"], seen)
    # A failed unit would say that the monitor is broken, when it has done its work.
    return UNHEALTHY if seen.failed and options.command == "health" else HEALTHY


def _show(lines: Iterator[str] | Sequence[str]) -> None:
    sys.stdout.writelines(f"{legible(line)}\n" for line in lines)
    sys.stdout.flush()


def _health_lines(seen: Look) -> Iterator[str]:
    troubles = [finding for finding in seen.findings if finding.status != "pass"]
    for finding in troubles:
        status = "ignored" if finding.status == "failure" and finding not in seen.failed else finding.status
        yield f"{status:<8} {finding.check}: {' '.join(finding.message.split())}"
        yield f"{'':<8} {finding.advice}"
    checks = {finding.check for finding in seen.findings}
    passed = len(checks - {finding.check for finding in troubles})
    yield f"The host is {'not ' * bool(seen.failed)}healthy. {passed} of {len(checks)} checks pass."


def _status_lines(status: Mapping[str, Any]) -> Iterator[str]:
    driver, kernel, claims = status["driver"], status["kernel"], status["claims"]
    kinds = {claim["kind"] for claim in claims}
    pin = f"pinned at {driver['pinned']}" if driver["pinned"] else "not pinned"
    rows = [
        ("Driver", f"{driver['error'] or driver['loaded']}, {pin}"),
        ("Kernel", kernel["running"] + f", and {kernel['next']} boots next" * (kernel["next"] != kernel["running"])),
        *((f"GPU {'?' if gpu['index'] is None else gpu['index']}", _gpu_line(gpu)) for gpu in status["gpus"]),
        *(("Drift", text) for text in status["drift"] or ["none"]),
        ("Reboot", f"owed for {listed(status['reboot_owed'])}" if status["reboot_owed"] else "none owed"),
        *[("Hold", "none")] * (not status["hold"]),
        *((claim["kind"].capitalize(), _claim_line(claim)) for claim in claims),
        *[("Drain", "by gpufleet.nvidia")] * (status["drained"] and "drain" not in kinds),
        *[("Change", status["change"])] * bool(status["change"] and not kinds & {"change", "maintenance"}),
    ]
    yield from (f"{title:<8} {text}" for title, text in rows)


def _claim_line(claim: Mapping[str, Any]) -> str:
    return f"{claim['reason']} (since {moment(claim['since'])})" if claim["since"] else str(claim["reason"])


def _gpu_line(gpu: Mapping[str, Any]) -> str:
    instances = listed(each["profile"] for each in gpu["instances"])
    modes = f"ECC {on_off(gpu['ecc'])}, MIG {instances or on_off(bool(gpu['mig']))}"
    return f"{gpu['name'] or 'a GPU'} at {gpu['pci_address']}: {gpu['error'] or modes}"
