"""`nvidia-smi -q -x`."""

from __future__ import annotations

import os
import time

from gpusim import board, errors, health, mig
from gpusim.driver import JOB_MIB, Driver, bus_id
from gpusim.errors import DeviceError
from gpusim.smi import fields
from gpusim.state import Gpu

# A tag with its text or its children.
Element = tuple[str, "str | int | list[Element]"]


def _mig_devices(driver: Driver, gpu: Gpu) -> str | list[Element]:
    devices: list[Element] = []
    for index, (instance, compute) in enumerate(mig.devices(gpu)):
        copy, decoders, encoders, jpeg, flow = mig.engines(gpu, mig.profile_by_id(gpu, instance.profile_id))
        shared: list[Element] = [
            ("multiprocessor_count", mig.compute_profile_by_id(gpu, instance, compute.profile_id).sms),
            ("copy_engine_count", copy),
            ("encoder_count", encoders),
            ("decoder_count", decoders),
            ("ofa_count", flow),
            ("jpg_count", jpeg),
        ]
        memory = zip(("total", "reserved", "used", "free"), driver.instance_memory_mib(gpu, instance), strict=True)
        device: list[Element] = [
            ("index", index),
            ("gpu_instance_id", instance.id),
            ("compute_instance_id", compute.id),
            ("device_attributes", [("shared", shared)]),
            ("ecc_error_count", [("volatile_count", [("sram_uncorrectable", 0)])]),
            ("fb_memory_usage", [(tag, f"{mib} MiB") for tag, mib in memory]),
            ("bar1_memory_usage", [("total", "32767 MiB"), ("used", "0 MiB"), ("free", "32767 MiB")]),
        ]
        devices.append(("mig_device", device))
    return devices or "\n\t\t\tNone\n\t\t"


def _processes(driver: Driver, gpu: Gpu) -> str | list[Element]:
    try:
        jobs = driver.jobs(gpu.minor)
    except DeviceError as error:
        return "N/A" if error.code == errors.NOT_SUPPORTED else str(error)
    return [
        (
            "process_info",
            [
                ("gpu_instance_id", "N/A" if job.instance_id is None else job.instance_id),
                ("compute_instance_id", "N/A" if job.compute_instance_id is None else job.compute_instance_id),
                ("pid", job.pid),
                ("type", "M+C" if job.kind == "M" else job.kind),
                ("process_name", job.name),
                ("used_memory", f"{JOB_MIB} MiB"),
            ],
        )
        for job in jobs
    ]


def _repair_flags(driver: Driver, gpu: Gpu) -> dict[str, str]:
    try:
        return {name: "Yes" if value else "No" for name, value in health.repair_flags(driver, gpu.minor).items()}
    except DeviceError as error:
        return dict.fromkeys(health.REPAIR_FLAGS, "N/A" if error.code == errors.NOT_SUPPORTED else str(error))


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".") if part]


def _layout(driver: Driver) -> list[Element]:
    """The lines of xml_layout.txt that the driver has."""
    levels: list[list[Element]] = [[]]
    with open(os.path.join(os.path.dirname(__file__), "xml_layout.txt")) as file:
        lines = [line for line in file if not line.startswith("#")]
    for line in lines:
        head, _, text = line.strip().partition(" ")
        tag, _, branches = head.partition("@")
        first, _, last = branches.partition("-")
        depth = (len(line) - len(line.lstrip())) // 2
        levels[depth + 1 :] = [[]]
        if _numbers(first) <= _numbers(driver.version) and driver.branch <= int(last or driver.branch):
            levels[depth].append((tag, text or levels[-1]))
    return levels[0]


def _fill(layout: list[Element], driver: Driver, gpu: Gpu) -> list[Element]:
    bar1 = zip(("total", "used", "free"), board.bar1_mib(driver, gpu.minor), strict=True)
    extras: dict[str, str | int | list[Element]] = {
        "architecture": gpu.type.architecture,
        "minor": gpu.minor,
        "virtualization": "Pass-Through" if driver.state.virtual else "None",
        "license": "Licensed" if gpu.licensed else "Unlicensed (Restricted)",
        "mig_devices": _mig_devices(driver, gpu),
        "processes": _processes(driver, gpu),
        "bar1": [(tag, f"{mib} MiB") for tag, mib in bar1],
        **_repair_flags(driver, gpu),
    }
    split_sram = driver.branch >= 550 and gpu.type.capability >= [8]
    absent = ["sram_uncorrectable"] if split_sram else ["sram_uncorrectable_parity", "sram_uncorrectable_secded"]
    if gpu.type.capability < [8]:
        absent += ["aggregate", *health.REPAIR_FLAGS]
    if gpu.licensed is None:
        layout = [element for element in layout if element[0] != "vgpu_software_licensed_product"]
    if fields.read(driver, gpu, "remapped_rows.pending") == "N/A":
        layout = [(tag, "N/A" if tag == "remapped_rows" else content) for tag, content in layout]

    def fill(content: str | int | list[Element]) -> str | int | list[Element]:
        if isinstance(content, list):
            return [(tag, fill(child)) for tag, child in content if tag not in absent]
        if not str(content).startswith("{"):
            return content
        name, _, suffix = str(content)[1:].partition("}")
        if name in extras:
            return extras[name]
        value = fields.read(driver, gpu, name).removeprefix("0x")
        return value + suffix if value.isdigit() else value

    return [(tag, fill(content)) for tag, content in layout]


def _lines(elements: list[Element], depth: int) -> list[str]:
    indent = "\t" * depth
    lines = []
    for tag, content in elements:
        if isinstance(content, list):
            lines += [f"{indent}<{tag}>", *_lines(content, depth + 1), f"{indent}</{tag.split()[0]}>"]
        else:
            lines.append(f"{indent}<{tag}>{str(content).replace('&', '&amp;').replace('<', '&lt;')}</{tag}>")
    return lines


def run(driver: Driver, gpus: list[Gpu]) -> int:
    layout = _layout(driver)
    log: list[Element] = [
        ("timestamp", time.ctime()),
        ("driver_version", driver.version),
        ("cuda_version", f"{driver.cuda // 1000}.{driver.cuda % 1000 // 10}"),
        ("attached_gpus", len(driver.gpus())),
        *((f'gpu id="{bus_id(gpu)}"', _fill(layout, driver, gpu)) for gpu in gpus),
    ]
    schema = 13 if driver.branch >= 580 else 12 if driver.branch >= 535 else 11
    print(f'<?xml version="1.0" ?>\n<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v{schema}.dtd">')
    print("<nvidia_smi_log>", *_lines(log, 1), "", "</nvidia_smi_log>", sep="\n")
    return 0
