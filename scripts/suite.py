"""Runs the checks and tests on every core, and reports what ran, for how long, and what was left out."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from gpusim.host import why_unbootable
from gpusim.isolated.root import why_not_isolated

PROJECT = Path(__file__).resolve().parents[1]
CORES = len(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Stage:
    name: str
    command: tuple[str, ...]
    boots_hosts: bool = False
    exhaustive: bool = False
    isolates_hosts: bool = False


@dataclass(frozen=True)
class Scope:
    """Which stages run, by whether they are exhaustive, and which of pytest's tests."""

    exhaustive: tuple[bool, ...]
    marks: str


@dataclass(frozen=True)
class Outcome:
    name: str
    passed: bool
    seconds: float

    def __str__(self) -> str:
        return f"{'passed' if self.passed else 'FAILED'}  {self.seconds:5.0f} s  {self.name}"


QUICK_CHECKS = [
    Stage("ruff", ("ruff", "check")),
    Stage("format", ("ruff", "format", "--check")),
    Stage("mypy", ("mypy",)),
]
QUICK_TESTS = ("-m", "not slow and not booted and not exhaustive", f"--numprocesses={CORES}")
# Many tests wait for a reboot, a job or a timeout, and the further workers use that time.
WORKERS = CORES + 2
SCOPES = {
    "features": Scope((False,), "not exhaustive"),
    "exhaustive": Scope((True,), "exhaustive"),
    "all": Scope((False, True), ""),
}
# Each of these only repeats what pytest or another scenario shows.
EXHAUSTIVE_SCENARIOS = {"aws", "lambda", "rocky", "rollout", "stack", "workloads"}
SLOW_CHECKS = [
    Stage("sanity", (sys.executable, "scripts/sanity.py")),
    Stage("ansible-lint", ("ansible-lint",)),
]


def scenarios() -> list[Stage]:
    stages = []
    for file in sorted(PROJECT.glob("extensions/molecule/*/molecule.yml")):
        name = file.parent.name
        boots = "gpusim_boot: true" in file.with_name("hosts.yml").read_text()
        command = ("molecule", "test", "--scenario-name", name)
        stages.append(Stage(f"molecule {name}", command, boots, name in EXHAUSTIVE_SCENARIOS, not boots))
    return stages


def all_stages() -> list[Stage]:
    # Scenarios wait for reboots and jobs, so they go while pytest can use that time.
    return [*QUICK_CHECKS, *sorted(scenarios(), key=lambda stage: not stage.boots_hosts), *SLOW_CHECKS]


def run(stage: Stage, *, live: bool = False) -> Outcome:
    """Unless `live`, the output is shown only on failure, since stages run side by side."""
    started = time.monotonic()
    done = subprocess.run(
        stage.command,
        cwd=PROJECT,
        stdin=subprocess.DEVNULL,
        stdout=None if live else subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    outcome = Outcome(stage.name, done.returncode == 0, time.monotonic() - started)
    print(f"{'' if outcome.passed or live else done.stdout}{outcome}\n", end="", flush=True)
    return outcome


def run_pytest(*options: str) -> tuple[Outcome, list[str]]:
    """The outcome, and a line for each reason that tests were skipped for."""
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "report.xml")
        command = ("pytest", "-q", "-rfE", "--dist=worksteal", f"--junitxml={report}")
        outcome = run(Stage("pytest", (*command, *options)), live=True)
        skips = ElementTree.parse(report).iter("skipped") if report.exists() else []
    reasons = Counter(_reason(skip) for skip in skips if skip.get("type") != "pytest.xfail")
    return outcome, [f"{count} of pytest's tests or files: {reason}" for reason, count in reasons.items()]


def _reason(skip: ElementTree.Element) -> str:
    if skip.get("type"):
        return skip.attrib["message"]
    return (skip.text or "").partition("Skipped: ")[2].rstrip("')\"")  # a whole file has it inside a tuple's repr


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="ruff, mypy and the tests that are not slow or booted")
    parser.add_argument("--scope", choices=SCOPES, default="features", help="features and exhaustive make up all")
    parser.add_argument("only", nargs="*", metavar="STAGE", help="run only these checks and scenarios")
    arguments = parser.parse_args()
    started = time.monotonic()

    named = {stage.name.removeprefix("molecule "): stage for stage in all_stages()}
    if unknown := set(arguments.only) - {*named, "pytest"}:
        parser.error(f"no stage is called {', '.join(sorted(unknown))}; choose from {', '.join(named)}, pytest")
    scope = SCOPES[arguments.scope]
    chosen = arguments.only or [*(name for name in named if named[name].exhaustive in scope.exhaustive), "pytest"]
    tests = QUICK_TESTS if arguments.quick else ("-m", scope.marks, f"--numprocesses={WORKERS}", "--durations=10")
    stages = QUICK_CHECKS if arguments.quick else [stage for name, stage in named.items() if name in chosen]

    left_out = []
    if any(stage.boots_hosts for stage in stages) and (reason := why_unbootable()):
        left_out = [f"{stage.name}: {reason}" for stage in stages if stage.boots_hosts]
        stages = [stage for stage in stages if not stage.boots_hosts]
    if any(stage.isolates_hosts for stage in stages) and (reason := why_not_isolated()):
        left_out += [f"{stage.name}: {reason}" for stage in stages if stage.isolates_hosts]
        stages = [stage for stage in stages if not stage.isolates_hosts]

    with ThreadPoolExecutor(CORES) as pool:
        running = pool.map(run, stages)
        tested = []
        if "pytest" in chosen:
            outcome, skipped = run_pytest(*tests)
            tested = [outcome]
            left_out += skipped
    outcomes = [*running, *tested]

    complete = not (left_out and os.environ.get("CI") == "true")
    total = Outcome("in all", complete and all(each.passed for each in outcomes), time.monotonic() - started)
    print("\nSummary", *outcomes, total, sep="\n  ")
    if left_out:
        print("Left out" if complete else "Left out, which is a failure in CI", *left_out, sep="\n  ")
    return int(not total.passed)


if __name__ == "__main__":
    sys.exit(main())
