"""`dmesg`, with the simulated driver's messages in place of those of the machine that runs the simulator."""

import os
import sys

from gpusim.machine import Machine

# In the simulated log: a line break inside a message, so many other messages, and the loss of all before it.
LINE_BREAK, FLOOD, WRAPPED = "\\x0a", "<flood> ", "<wrapped>"
_NOISE = (
    "[UFW BLOCK] IN=eno1 OUT= MAC=3c:ec:ef:00:00:01:3c:ec:ef:00:00:02:08:00 SRC=192.0.2.7 DST=192.168.10.20 LEN=40 "
    "TOS=0x00 PREC=0x00 TTL=243 ID=54321 PROTO=TCP SPT=44444 DPT=23 WINDOW=1024 RES=0x00 SYN URGP=0"
)


def main(machine: str, _argv: list[str]) -> int:
    state = Machine(machine).read()
    if state.faults.log_restricted or (state.booted and os.geteuid() != 0):
        print("dmesg: read kernel buffer failed: Operation not permitted", file=sys.stderr)
        return 1
    lines = [f"Linux version {state.kernel}", *state.kernel_log.split("\n")[:-1]]
    start = max((index for index, line in enumerate(lines) if line == WRAPPED), default=0)
    for seconds, line in enumerate(lines[start:], start):
        stamp = f"[{seconds:12.6f}] "
        if line.startswith(FLOOD) or line == WRAPPED:
            sys.stdout.writelines([f"{stamp}{_NOISE}\n"] * (1 if line == WRAPPED else int(line.removeprefix(FLOOD))))
        else:  # util-linux indents the further lines of one message.
            print(stamp + line.replace(LINE_BREAK, "\n" + " " * len(stamp)))
    return 0
