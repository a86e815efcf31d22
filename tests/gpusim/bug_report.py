"""`nvidia-bug-report.sh`, which writes its file into the working directory, and may wait for a driver that hangs."""

import gzip
import time

from gpusim.machine import Machine


def main(machine: str, argv: list[str]) -> int:
    state = Machine(machine).read()
    with gzip.open("nvidia-bug-report.log.gz", "wt") as report:
        report.write(f"Start of NVIDIA bug report log file.\nCommand line flags: {' '.join(argv)}\n{state.kernel_log}")
        report.flush()
        if "--safe-mode" not in argv:  # That skips nvidia-smi and nvidia-debugdump, which come last.
            time.sleep(state.faults.hang_seconds)
        report.write("End of NVIDIA bug report log file.\n")
    return 0
