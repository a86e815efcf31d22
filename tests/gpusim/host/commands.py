"""Run the machine's own programs."""

import os
import shutil
import subprocess
from pathlib import Path

from gpusim.errors import SimulatorError

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def run(*argv: str | Path, cwd: Path | None = None, stdin: str = "") -> str:
    environment = os.environ | {"PATH": SYSTEM_PATH, "LC_ALL": "C"}
    if not shutil.which(argv[0], path=SYSTEM_PATH):
        raise SimulatorError(f"{argv[0]} is missing; install the Debian package that has it")
    done = subprocess.run(argv, cwd=cwd, input=stdin, env=environment, capture_output=True, text=True, umask=0o022)
    if done.returncode:
        raise SimulatorError(f"{argv[0]} exited {done.returncode}:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    return done.stdout
