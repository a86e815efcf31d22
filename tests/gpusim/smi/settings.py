"""The options that change a GPU: -e, -mig, -pm, -pl, -c, -lgc, -rgc, -ac, -rac and -r."""

from __future__ import annotations

from gpusim import errors
from gpusim.driver import Driver, bus_id
from gpusim.errors import DeviceError
from gpusim.smi.arguments import Exit, exit_status
from gpusim.state import Gpu

SWITCHES = {"0": False, "DISABLED": False, "1": True, "ENABLED": True}
COMPUTE_MODES = {"0": 0, "DEFAULT": 0, "2": 2, "PROHIBITED": 2, "3": 3, "EXCLUSIVE_PROCESS": 3}
COMPUTE_MODE_NAMES = {number: name for name, number in COMPUTE_MODES.items()}
MOVING_ON = "Treating as warning and moving on."
IN_USE_ADVICE = (
    "is currently being used by one or more other processes (e.g. CUDA application or a monitoring application "
    "such as another instance of nvidia-smi). Please first kill all processes using the device"
)


class Command:
    """One option, applied to each GPU in turn. `failure` words the error of the call under way."""

    def __init__(self, driver: Driver, value: str) -> None:
        self.driver = driver
        self.value = value.upper()
        self.failure = ""
        self.needs_reboot = False
        self.status = 0
        # It names every one of several GPUs.
        self.is_for_all = False

    def ecc(self, gpu: Gpu) -> None:
        enabled = SWITCHES[self.value]
        word = "Enabled" if enabled else "Disabled"
        self.failure = "Unable to set ECC config"
        try:
            _, pending = self.driver.ecc_mode(gpu.minor)
        except DeviceError as error:
            if error.code != errors.NOT_SUPPORTED:
                raise
            print(f"ECC features not supported for GPU {bus_id(gpu)}.\n{MOVING_ON}")
            return
        if pending == enabled:
            print(f"ECC support is already {word} for GPU {bus_id(gpu)}.")
            return
        self.driver.set_ecc(gpu.minor, enabled)
        print(f"{word} ECC support for GPU {bus_id(gpu)}.")
        self.needs_reboot = True

    def mig(self, gpu: Gpu) -> None:
        enabled = SWITCHES[self.value]
        verb = "enable" if enabled else "disable"
        self.failure = f"Unable to {verb} MIG Mode"
        activation = self.driver.set_mig(gpu.minor, enabled)
        if activation == errors.SUCCESS:
            print(f"{verb.title()}d MIG Mode for GPU {bus_id(gpu)}")
            self._warn_about_persistence(gpu)
            return
        print(f"Warning: MIG mode is in pending {verb} state for GPU {bus_id(gpu)}:{errors.WORDING[activation]}")
        if activation == errors.IN_USE:
            advice = "and retry the command or reboot the system to make MIG mode effective."
            print(f"{bus_id(gpu)} {IN_USE_ADVICE} {advice}")
        else:
            print(f"Reboot the system or try nvidia-smi --gpu-reset to make MIG mode effective on GPU {bus_id(gpu)}")
        self.status = self.driver.state.faults.pending_exit

    def persistence(self, gpu: Gpu) -> None:
        enabled = SWITCHES[self.value]
        word = "Enabled" if enabled else "Disabled"
        self.failure = "Unable to set persistence mode"
        if gpu.persistence == enabled:
            print(f"Persistence mode is already {word} for GPU {bus_id(gpu)}.")
            return
        self.driver.set_persistence(gpu.minor, enabled)
        print(f"{word} persistence mode for GPU {bus_id(gpu)}.")

    def power_limit(self, gpu: Gpu) -> None:
        watts = float(self.value)
        self.failure = "Failed to set power management limit"
        current, least, _, most = (limit / 1000 for limit in self.driver.power_limits_mw(gpu.minor))
        if not least <= watts <= most:
            raise Exit(
                2,
                f"Provided power limit {watts:.2f} W is not a valid power limit which should be between "
                f"{least:.2f} W and {most:.2f} W for GPU {bus_id(gpu)}\nTerminating early due to previous errors.",
            )
        self.driver.set_power_limit(gpu.minor, round(watts * 1000))
        print(f"Power limit for GPU {bus_id(gpu)} was set to {watts:.2f} W from {current:.2f} W.")
        self._warn_about_persistence(gpu)

    def compute_mode(self, gpu: Gpu) -> None:
        mode = COMPUTE_MODES[self.value]
        self.failure = "Unable to set the compute mode"
        if gpu.compute_mode == mode:
            print(f"Compute mode is already set to {COMPUTE_MODE_NAMES[mode]} for GPU {bus_id(gpu)}.")
            return
        if mode and gpu.mig:
            print(f"Setting compute mode to {COMPUTE_MODE_NAMES[mode]} is not supported on a MIG-enabled device.")
            print(MOVING_ON)
            return
        self.driver.set_compute_mode(gpu.minor, mode)
        print(f"Set compute mode to {COMPUTE_MODE_NAMES[mode]} for GPU {bus_id(gpu)}.")

    def lock_clocks(self, gpu: Gpu) -> None:
        first, _, second = self.value.partition(",")
        least, most = int(first), int(second or first)
        self.failure = f'Unable to set GPU locked clocks "(gpuClockMin {least}, gpuClockMax {most})"'
        self.driver.set_locked_clocks(gpu.minor, [least, most])
        print(f'GPU clocks set to "(gpuClkMin {least}, gpuClkMax {most})" for GPU {bus_id(gpu)}')
        self._warn_about_persistence(gpu)

    def unlock_clocks(self, gpu: Gpu) -> None:
        self.failure = "Unable to reset locked gpu clocks"
        self.driver.set_locked_clocks(gpu.minor, None)

    def applications_clocks(self, gpu: Gpu) -> None:
        memory, graphics = map(int, self.value.split(","))
        self.failure = f'Unable to set applications clocks "(MEM {memory}, SM {graphics})"'
        self.driver.set_applications_clocks(gpu.minor, [memory, graphics])
        print(f'Applications clocks set to "(MEM {memory}, SM {graphics})" for GPU {bus_id(gpu)}')
        self._warn_about_persistence(gpu)

    def reset_applications_clocks(self, gpu: Gpu) -> None:
        self.failure = "Unable to reset applications clocks"
        self.driver.set_applications_clocks(gpu.minor, None)

    def reset(self, gpu: Gpu) -> None:
        try:
            self.driver.reset(gpu.minor, with_all=self.is_for_all)
        except DeviceError as error:
            status = error.code if error.code == errors.NO_PERMISSION else 255
            raise Exit(status, f"The following GPUs could not be reset:\n  GPU {bus_id(gpu)}: {error}") from None
        print(f"GPU {bus_id(gpu)} was successfully reset.")

    def _warn_about_persistence(self, gpu: Gpu) -> None:
        if not gpu.persistence:
            print(
                f"\nWarning: persistence mode is disabled on device {bus_id(gpu)}. See the Known Issues section of "
                "the nvidia-smi(1) man page for more information. Run with [--help | -h] switch to get more "
                "information on how to enable persistence mode."
            )


COMMANDS = {
    "-e": Command.ecc,
    "-mig": Command.mig,
    "-pm": Command.persistence,
    "-pl": Command.power_limit,
    "-c": Command.compute_mode,
    "-lgc": Command.lock_clocks,
    "-rgc": Command.unlock_clocks,
    "-ac": Command.applications_clocks,
    "-rac": Command.reset_applications_clocks,
    "-r": Command.reset,
}


def run(driver: Driver, gpus: list[Gpu], option: str, value: str) -> int:
    command = Command(driver, value)
    command.is_for_all = 1 < len(gpus) == len(driver.gpus())
    for gpu in gpus:
        try:
            COMMANDS[option](command, gpu)
        except (KeyError, ValueError):
            raise Exit(2, f"Invalid value for {option} argument. Please run 'nvidia-smi -h' for help.\n") from None
        except DeviceError as error:
            print(f"{command.failure} for GPU {bus_id(gpu)}: {error}")
            if error.code not in (errors.NOT_SUPPORTED, errors.DEPRECATED):
                raise Exit(exit_status(error.code), "Terminating early due to previous errors.") from None
            print(MOVING_ON)
    print("All done.")
    if command.needs_reboot:
        print("Reboot required.")
    return command.status
