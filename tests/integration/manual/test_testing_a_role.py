"""The page on testing a role, in a fresh project and environment, as a user who is not root."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from support.checkout import copy_repository
from support.commands import output_of
from support.fleet import require_isolation
from support.manual import Page, build_tarball
from support.modules import PROJECT, Run

pytestmark = pytest.mark.slow
NOBODY = 65534


@pytest.fixture
def home():
    """Unlike pytest's own folders, another user can enter it."""
    with tempfile.TemporaryDirectory(prefix="a home ") as folder:
        yield Path(folder)


def as_a_user(home, project):
    """A shell that has only what a login gives, and the machine's settings for pip."""
    environment = {name: value for name, value in os.environ.items() if name.startswith("PIP_")}
    environment |= {"HOME": str(home), "LANG": "C.UTF-8", "NO_COLOR": "1", "COLUMNS": "200"}
    environment["PATH"] = f"{project}/.venv/bin:{Path(sys.executable).resolve().parent}:{os.defpath}"
    # The versions that the rest of the suite has, and no time spent on code that never runs.
    environment |= {"PIP_CONSTRAINT": (home / "dev.txt").as_uri(), "PIP_COMPILE": "false"}
    user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}

    def shell(command):
        if user:
            subprocess.run(["chown", "-hR", f"{NOBODY}:{NOBODY}", home], check=True)
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        done = subprocess.run(["bash", "-ec", command], cwd=project, env=environment, umask=0o002, **pipes, **user)
        return Run(done.returncode, done.stdout)

    return shell


def test_a_role_of_ones_own_passes_and_fails_when_it_is_broken(home, tmp_path):
    require_isolation()
    (project := home / "project").mkdir()
    shutil.copy(build_tarball(tmp_path), project)
    output_of("uv", "build", "--wheel", "--no-build-isolation", "--out-dir", project, cwd=tmp_path / "source")
    shutil.copy(PROJECT / "requirements/dev.txt", home)
    page = Page("jobs/test-role.md", project, shell := as_a_user(home, project))

    page.next()
    assert shell("gpusim --version").output.split()[1] in next(project.glob("*.tar.gz")).name
    assert shell("id -u").output != "0\n"
    page.next()
    page.next(fails=True)

    assert page.is_finished
    assert (list(home.rglob("state.json")), Path("/etc/default/worker").exists()) == ([], False)
    assert list(home.glob(".cache/gpusim/libraries/libnvidia-ml-*.so"))


@pytest.mark.exhaustive
def test_the_simulator_installs_from_a_git_address(home):
    source = copy_repository(home / "source")
    shutil.copy(PROJECT / "requirements/dev.txt", home)
    commands = f"""
        git -C ../source init -q; git -C ../source add .
        git -C ../source -c user.name=Test -c user.email=test@example.com commit -qm Test
        python3 -m venv .venv; pip install --quiet git+{source.as_uri()}
        gpusim up fleet --light a=aws-g4dn; gpusim exec fleet a -- nvidia-smi -L; gpusim down fleet
    """
    (project := home / "project").mkdir()
    run = as_a_user(home, project)(commands)
    assert (run.rc, "GPU 0: Tesla T4" in run.output) == (0, True), run.output
