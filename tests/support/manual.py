"""Follows a page of the manual in a project of the reader's own, with the collection installed from its tarball.

A block that follows a line ending in `a/path`: is saved as that file. An `sh` block is run. A `text` block after it is
a part of what it must print, in which a line of three dots stands for anything.
"""

import re
import subprocess
import textwrap

from support.checkout import copy_repository
from support.commands import clean_environment, output_of
from support.modules import PROJECT, Run

_BLOCK = re.compile(r"(?:`([\w./-]+)`:\n\n)?^ *```(\w+)\n(.*?)^ *```", re.M | re.S)


def build_tarball(folder):
    output_of("ansible-galaxy", "collection", "build", "--output-path", folder, cwd=copy_repository(folder / "source"))
    return next(folder.glob("*.tar.gz"))


class Page:
    def __init__(self, name, project, shell=None):
        """`shell` may run a command somewhere else, and returns None for one that it leaves alone."""
        self._project, self._shell = project, shell or (lambda _command: None)
        found = _BLOCK.findall((PROJECT / "docs" / name).read_text())
        self._blocks = [
            (path, kind, textwrap.dedent(text)) for path, kind, text in found if path or kind in ("sh", "text")
        ]

    @property
    def is_finished(self):
        return not self._blocks

    def next(self, *, fails=False):
        """Saves the files up to the next command, and runs that."""
        while (block := self._blocks.pop(0))[0]:
            (self._project / block[0]).parent.mkdir(parents=True, exist_ok=True)
            (self._project / block[0]).write_text(block[2])
        run = self.again(block[2], fails=fails)
        if self._blocks and self._blocks[0][1] == "text":
            for part in re.split(r"^\s*\.\.\.$", self._blocks.pop(0)[2], flags=re.M):
                assert " ".join(part.split()) in " ".join(run.output.split()), f"{part}\nis not in\n{run.output}"
        return run

    def skip(self):
        """Passes over all up to the end of the next output."""
        del self._blocks[: [kind for _path, kind, _text in self._blocks].index("text") + 1]

    def again(self, command=None, *, fails=False):
        self._command = command or self._command
        run = self._shell(self._command) or self._run_here()
        print(f"$ {self._command}{run.output}")
        assert bool(run.rc) == fails, run.output
        return run

    def _run_here(self):
        environment = clean_environment() | {"COLUMNS": "110", "ANSIBLE_HOME": str(self._project / ".home")}
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        done = subprocess.run(["bash", "-ec", self._command], cwd=self._project, env=environment, check=False, **pipes)
        return Run(done.returncode, done.stdout)


def install(project, tarball, *inventories):
    """Follows the page on installing, up to its first command, and adds the simulator's inventory."""
    (project / tarball.name).symlink_to(tarball)
    page = Page("install.md", project)
    page.next()
    (project / "inventory").mkdir(exist_ok=True)
    for source in inventories:
        (project / "inventory" / source.name).symlink_to(source)
    return page
