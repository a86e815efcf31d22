"""Starts the driver as nvidia-smi does, and hands the command to the file that implements it."""

from __future__ import annotations

import os
import sys
import time

from gpusim import errors, mig
from gpusim.driver import Driver
from gpusim.errors import DeviceError
from gpusim.machine import Machine
from gpusim.smi.arguments import INVALID_COMBINATION, MAIN_OPTIONS, MIG_OPTIONS, Exit, no_handle, parse, select

NO_LIBRARY = (
    "NVIDIA-SMI couldn't find libnvidia-ml.so library in your system. Please make sure that the NVIDIA Display "
    "Driver is properly installed and present in your system.\n"
    "Please also try adding directory that contains libnvidia-ml.so to your system PATH."
)
NO_DRIVER = (
    "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver. Make sure that the latest "
    "NVIDIA driver is installed and running.\n"
)


def _short_version(version: str) -> str:
    return ".".join(version.split(".")[:2])


def _start(machine: Machine, program: str) -> Driver:
    machine.count_call("nvidia-smi")
    usr, own = os.path.split(os.path.dirname(os.path.realpath(program)))
    places = (f"{usr}/{folder}/libnvidia-ml.so.1" for folder in ("lib/x86_64-linux-gnu", "lib64", own))
    library = next(filter(os.path.exists, places), None)
    if library is None:
        raise Exit(12, NO_LIBRARY)
    driver = Driver(machine, os.path.realpath(library).rpartition(".so.")[2], "nvidia-smi")
    time.sleep(driver.state.faults.hang_seconds)
    try:
        driver.initialise()
    except DeviceError as error:
        if error.code == errors.DRIVER_NOT_LOADED:
            raise Exit(error.code, NO_DRIVER) from None
        message = f"Failed to initialize NVML: {error}\nNVML library version: {_short_version(driver.version)}"
        raise Exit(error.code, message) from None
    return driver


def _list_gpus(driver: Driver, ids: str | None) -> int:
    gpus = select(driver, ids, allow_lost=True)
    for gpu in gpus:
        if gpu.lost:
            print(no_handle(gpu, "gpu "))
            continue
        print(f"GPU {driver.index(gpu.minor)}: {gpu.type.name} (UUID: {gpu.uuid})")
        for index, (instance, compute) in enumerate(mig.devices(gpu)):
            name = mig.compute_profile_by_id(gpu, instance, compute.profile_id).name
            print(f"  MIG {name:<11} Device {index:2}: (UUID: {compute.uuid})")
    return 255 if any(gpu.lost for gpu in gpus) else 0


def _print_version(driver: Driver) -> int:
    print(f"NVIDIA-SMI version  : {driver.version}\nNVML version        : {_short_version(driver.version)}")
    print(f"DRIVER version      : {'Deprecated' if driver.branch >= 610 else driver.version}")
    print(f"CUDA Version        : {driver.cuda // 1000}.{driver.cuda % 1000 // 10}")
    return 0


def _run(driver: Driver, words: list[str]) -> int:
    # Each command imports only what it needs, to start faster.
    if words[:1] == ["mig"]:
        from gpusim.smi import mig_command

        return mig_command.run(driver, parse(words[1:], MIG_OPTIONS))
    if words[:1] == ["nvlink"]:
        from gpusim.smi import nvlink

        return nvlink.run(driver, words[1:])
    if words == ["--version"] and driver.branch >= 550:
        return _print_version(driver)
    options = parse(words, MAIN_OPTIONS)
    ids = options.pop("-i", None)
    if options.keys() == {"-L"}:
        return _list_gpus(driver, ids)
    if options.keys() == {"-q", "-x"}:
        from gpusim.smi import xml_report

        return xml_report.run(driver, select(driver, ids))
    if options.keys() <= {"--query-gpu", "--query-compute-apps", "--format"}:
        from gpusim.smi import query

        return query.run(driver, ids, options) if options else query.summary(driver, select(driver, ids))
    from gpusim.smi import settings

    if len(options) > 1 or not options.keys() <= settings.COMMANDS.keys():
        raise Exit(2, INVALID_COMBINATION)
    return settings.run(driver, select(driver, ids), *options.popitem())


def main(machine: str, argv: list[str]) -> int:
    # A process name can hold any byte, and is printed as it is.
    sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")  # type: ignore[union-attr]
    try:
        return _run(_start(Machine(machine), argv[0]), argv[1:])
    except Exit as ending:
        print(ending)
        return ending.status
