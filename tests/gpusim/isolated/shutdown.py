"""`shutdown -r` on an isolated light host. The GPUs are power-cycled, and the host never stops answering."""

import glob
import sys

from gpusim.lifecycle import default_flavour, has_switches, load_module
from gpusim.machine import Machine


def main(folder: str, argv: list[str]) -> int:
    if "-r" not in argv:
        print("shutdown: a light host can only reboot, with -r", file=sys.stderr)
        return 1
    machine = Machine(folder)
    installed = [path.rpartition(".so.")[2] for path in glob.glob("/usr/lib/*/libnvidia-ml.so.[1-9][0-9][0-9].*")]
    version = installed[0] if installed else machine.read().module
    machine.append_log("reboot")
    machine.power_cycle()
    with machine.change() as state:
        if version and state.gpus:
            load_module(state, version, default_flavour(state, version))
            state.fabric_manager = has_switches(state)
    return 0
