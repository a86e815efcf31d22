"""`--query-gpu`, `--query-compute-apps`, and the table that nvidia-smi prints by default."""

from __future__ import annotations

import time

from gpusim import errors
from gpusim.driver import JOB_MIB, Driver
from gpusim.errors import DeviceError
from gpusim.smi import fields
from gpusim.smi.arguments import Exit, exit_status, select
from gpusim.smi.field_names import canonical_name
from gpusim.state import Client, Gpu

GPU_FIELDS_OF_JOBS = ("timestamp", "gpu_name", "gpu_bus_id", "gpu_serial", "gpu_uuid")
JOB_FIELDS = ("pid", "process_name", "name", "used_gpu_memory", "used_memory")


def _invalid(name: str) -> Exit:
    return Exit(errors.INVALID_ARGUMENT, f'Field "{name}" is not a valid field to query.\n')


def _gpu_rows(driver: Driver, ids: str | None, names: list[str], units: bool) -> list[list[str]]:
    known = []
    for name in names:
        field = canonical_name(name, driver.branch)
        if field is None:
            raise _invalid(name)
        known.append(field)
    heading = [f"{field} [{fields.unit_of(field)}]".removesuffix(" []") for field in known]
    rows = [
        [fields.read(driver, gpu, field, units=units, failure="[{}]") for field in known] for gpu in select(driver, ids)
    ]
    return [heading, *rows]


def _job_rows(driver: Driver, ids: str | None, names: list[str], units: bool) -> list[list[str]]:
    def value(gpu: Gpu, job: Client, name: str) -> str:
        if name in GPU_FIELDS_OF_JOBS:
            return fields.read(driver, gpu, canonical_name(name, driver.branch) or name)
        if name.endswith("memory"):
            return f"{JOB_MIB} MiB" if units else str(JOB_MIB)
        return str(job.pid) if name == "pid" else job.name

    for name in names:
        if name not in GPU_FIELDS_OF_JOBS + JOB_FIELDS:
            raise _invalid(name)
    heading = ["used_gpu_memory [MiB]" if name.endswith("memory") else name for name in names]
    try:
        jobs = [(gpu, job) for gpu in select(driver, ids) for job in driver.jobs(gpu.minor) if job.kind != "G"]
    except DeviceError as error:
        raise Exit(exit_status(error.code), f"Unable to get the compute processes: {error}") from None
    return [heading, *([value(gpu, job, name) for name in names] for gpu, job in jobs)]


def run(driver: Driver, ids: str | None, options: dict[str, str]) -> int:
    formats = options.pop("--format", "").split(",")
    if len(options) != 1 or "csv" not in formats or not set(formats) <= {"csv", "noheader", "nounits"}:
        raise Exit(errors.INVALID_ARGUMENT, "\"--format=\" switch is missing. Please run 'nvidia-smi -h' for help.\n")
    option, names = options.popitem()
    make_rows = _gpu_rows if option == "--query-gpu" else _job_rows
    rows = make_rows(driver, ids, names.split(","), "nounits" not in formats)
    for row in rows["noheader" in formats :]:
        print(", ".join(row))
    return 0


def summary(driver: Driver, gpus: list[Gpu]) -> int:
    """A shorter table than the real one."""
    cuda = f"{driver.cuda // 1000}.{driver.cuda % 1000 // 10}"
    labels = ("KMD Version", "CUDA UMD Version") if driver.branch >= 610 else ("Driver Version", "CUDA Version")
    layout = "{:>3}  {:<28.28} {:<17} {:>10} {:>10}  {:<8} {:<8}"
    columns = ("index", "name", "pci.bus_id", "memory.used", "memory.total", "ecc.mode.current", "mig.mode.current")
    sections = [
        [f"NVIDIA-SMI {driver.version:<22} {labels[0]}: {driver.version:<14} {labels[1]}: {cuda}"],
        [layout.format("GPU", "Name", "Bus-Id", "Used", "Memory", "ECC", "MIG M.")],
        [layout.format(*(fields.read(driver, gpu, column) for column in columns)) for gpu in gpus],
        [f"{job.pid:>8}  {job.kind}  {job.name}" for job in driver.state.clients if job.is_job]
        or ["No running processes found"],
    ]
    rule = f"+{'-' * 94}+"
    print(time.ctime(), rule, sep="\n")
    for section in sections:
        print(*(f"| {line:<92} |" for line in section), rule, sep="\n")
    corrupted = [gpu for gpu in gpus if gpu.inforom_corrupt]
    for gpu in corrupted:
        print(f"WARNING: infoROM is corrupted at gpu {gpu.address.upper()}")
    return errors.CORRUPTED_INFOROM if corrupted else 0
