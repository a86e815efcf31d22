"""Runs the hardware tests of gpufleet.nvidia on this machine's GPUs, and writes what they saw to one file.

It changes no setting, installs nothing and uses no network. Idle GPUs get about a minute of work.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from anonymous import anonymous

_READINGS = (
    *(f"nvidia-smi {query}" for query in ("-q -x", "-L", "nvlink -s", "topo -m")),
    *(f"nvidia-smi mig {table}" for table in ("-lgip", "-lgipp", "-lgi", "-lci")),
    "cat /proc/driver/nvidia/version",
    "cat /etc/os-release",
    "dmesg",
)
_TIMEOUT = 300


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", nargs="?", default="gpufleet-hardware.json", type=Path, help="default: %(default)s")
    output = parser.parse_args().output
    if sys.version_info < (3, 9):  # noqa: UP036
        sys.exit("The kit needs Python 3.9 or later.")
    try:
        file = output.open("x", encoding="utf-8")
    except OSError as error:
        sys.exit(f"Cannot write {output}: {error.strerror}. Name another file.")
    with file, tempfile.TemporaryDirectory(prefix="gpufleet-kit-") as scratch:
        with zipfile.ZipFile(sys.argv[0]) as archive:
            archive.extractall(scratch)
        evidence = _gather(Path(scratch))
        json.dump(anonymous(evidence), file, indent=1)
    outcomes = [test["outcome"] for test in evidence["tests"]]
    counts = ", ".join(f"{outcomes.count(each)} {each}" for each in sorted(set(outcomes))) or "no test ran"
    print(f"\nWrote {output} ({counts}). Serial numbers, UUIDs and names are replaced. Read it before you send it.")
    sys.exit(int("passed" not in outcomes or bool({"failure", "error"} & set(outcomes))))


def _gather(top: Path) -> dict[str, Any]:
    environment = {**os.environ, "PYTHONPATH": str(top / "collections"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    environment.update(GPUFLEET_READINGS=str(top / "modules.json"), PYTEST_ADDOPTS="")
    options = ("-vv", "--tb=short", "-pno:cacheprovider", f"--rootdir={top}", f"--confcutdir={top}")
    report = ("--junitxml=tests.xml", "--override-ini=junit_logging=system-out")
    command = [sys.executable, "-m", "pytest", *options, *report, "tests/hardware"]
    subprocess.run(command, cwd=top, env=environment, check=False)
    modules = {}
    with contextlib.suppress(FileNotFoundError):
        modules = json.loads((top / "modules.json").read_text(encoding="utf-8"))
    return {
        "format": 1,
        "collection": re.findall(r"^version: (.*)", (top / "galaxy.yml").read_text(encoding="utf-8"), re.M)[0],
        "python": platform.python_version(),
        "kernel": platform.release(),
        "root": os.geteuid() == 0,
        "tests": _tests(top / "tests.xml"),
        "modules": modules,
        "readings": {command: _read(command) for command in _READINGS},
    }


def _tests(report: Path) -> list[dict[str, str]]:
    tests = []
    for case in ElementTree.parse(report).iter("testcase") if report.exists() else ():
        outcome = next((each.tag for each in case if each.tag in ("failure", "error", "skipped")), "passed")
        tests.append({"name": case.get("name", ""), "outcome": outcome, "output": "".join(case.itertext()).strip()})
    return tests


def _read(command: str) -> dict[str, Any]:
    try:
        done = subprocess.run(command.split(), capture_output=True, timeout=_TIMEOUT, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        return {"error": str(error)}
    lines = (done.stdout + done.stderr).decode(errors="replace").splitlines()
    if command == "dmesg" and not done.returncode:  # The rest of the log is none of our business.
        lines = [line for line in lines if "NVRM: " in line or "SXid " in line]
    return {"status": done.returncode, "output": "\n".join(lines)}
