import re
from pathlib import Path

import pytest
from gpusim.host.guest.kernel_view import KernelView
from gpusim.smi.main import main


@pytest.fixture
def smi(capsys):
    """Run a light host's nvidia-smi in this process, which is far quicker. Returns its output and exit status."""

    def run(host, arguments):
        capsys.readouterr()
        status = main(host.machine.folder, [f"{host.root}/usr/bin/nvidia-smi", *arguments.split()])
        return capsys.readouterr().out, status

    return run


class Readings:
    """What a live H100 answered."""

    def text(self, name):
        return (Path(__file__).with_name("live-h100") / name).read_text()

    def sections(self, name, marker):
        """The text under each line that starts with `marker`, by the rest of that line."""
        parts = re.split(rf"^{re.escape(marker)}(.*)\n", self.text(name), flags=re.M)
        return dict(zip(parts[1::2], parts[2::2], strict=True))


@pytest.fixture(scope="session")
def live():
    return Readings()


@pytest.fixture
def twin(fleet, smi):
    """A simulated host that is set up as the live one was."""
    host = fleet.light("twin=generic,gpus=h100-80gb-sxm,driver=580.178.04")
    with host.machine.change() as state:
        state.virtual, state.gpus[0].address = True, "0000:00:06.0"
    KernelView(host.machine).show_parameters(["NVreg_NvLinkDisable=1", "NVreg_RestrictProfilingToAdminUsers=0"])
    smi(host, "-pm 1")
    return host
