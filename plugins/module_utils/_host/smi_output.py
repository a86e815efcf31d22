"""Pure parsers of nvidia-smi's output. What they do not recognise is an error, never a guess."""

from __future__ import annotations

import html
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from xml.etree import ElementTree

from .backend import Fields, Reading
from .model.errors import GPU_LOST, NO_PERMISSION, NOT_SUPPORTED, RESET_REQUIRED, UNKNOWN, DeviceError, GpufleetError
from .model.gpu import COMPUTE_MODES, Gpu, GpuSettings, Instance, Limits, MigDevice, MigProfile, Mode, Process, legible
from .model.gpu import pci_address as normal_address

_PLACEHOLDERS = {
    "n/a": NOT_SUPPORTED,
    "not supported": NOT_SUPPORTED,
    "requested functionality has been deprecated": NOT_SUPPORTED,
    "insufficient permissions": NO_PERMISSION,
    "gpu is lost": GPU_LOST,
    "gpu requires reset": RESET_REQUIRED,
    "unknown error": UNKNOWN,
}
_PROFILE = r"((?:\d+c\.)?\d+g\.\d+gb\S*)"
_ADDRESS = r"[0-9A-Fa-f]{4,8}:[0-9A-Fa-f]{2}:[0-9A-Fa-f]{2}\.[0-7]"
_PROCESS_NAME = re.compile(r"(?<=<process_name>).*?(?=</process_name>\s*<used_memory>)", re.S)


class UnknownOutput(GpufleetError):
    def __init__(self, what: str, output: str) -> None:
        super().__init__(f"nvidia-smi's {what} is not in a form that this collection knows: {output[:200]!r}")


def present(text: str | None) -> str:
    """A field's text. Raises the error that a placeholder stands for."""
    text = (text or "").strip()
    code = _PLACEHOLDERS.get(text.strip("[]").lower() or "n/a")
    if code:
        raise DeviceError(code)
    return text


def matching(text: str | None, pattern: str) -> str:
    found = re.fullmatch(pattern, present(text), re.ASCII)
    if not found:
        raise DeviceError(UNKNOWN)
    return found[1]


def parse_xml(xml: str) -> ElementTree.Element:
    """nvidia-smi prints the bytes of a process's name as they are, and XML does not allow them all."""
    return ElementTree.fromstring(_PROCESS_NAME.sub(lambda name: html.escape(legible(html.unescape(name[0]))), xml))


def parse_report(xml: str, names: Mapping[tuple[str, int], tuple[str, str]]) -> Reading:
    """`-q -x`. `names` is from parse_list, since the report has no names or UUIDs of MIG devices."""
    try:
        log = parse_xml(xml)
        gpus = tuple(_GpuElement(element, names).gpu() for element in log.iterfind("gpu"))
    except (ElementTree.ParseError, DeviceError):
        raise UnknownOutput("XML report", xml) from None
    version = log.findtext("cuda_umd_version") or log.findtext("cuda_version")
    return Reading(Fields().get("cuda", lambda: matching(version, r"(\d+\.\d+)(?: .*)?")), gpus)


def parse_query(csv: str) -> dict[str, tuple[int, str]]:
    """`--query-gpu=pci.bus_id,index,compute_cap`, by address. The last field may be left out."""
    rows = re.findall(rf"^({_ADDRESS}), (\d+)(?:, (.*))?$", csv, re.M | re.ASCII)
    return {normal_address(address): (int(index), capability) for address, index, capability in rows}


def parse_serials(csv: str) -> dict[str, str]:
    """`--query-gpu=pci.bus_id,serial`, by address."""
    rows = re.findall(rf"^({_ADDRESS}), (\w+)$", csv, re.M | re.ASCII)
    return {normal_address(address): serial for address, serial in rows}


def parse_list(text: str) -> dict[tuple[str, int], tuple[str, str]]:
    """`-L`: each MIG device's profile and UUID, by its GPU's UUID and its own index."""
    devices, parent = {}, ""
    for line in text.splitlines():
        if line.startswith("GPU"):
            parent = line.rpartition("(UUID: ")[2].rstrip(")")
        elif device := re.fullmatch(rf" +MIG {_PROFILE} +Device +(\d+): \(UUID: (MIG-\S+)\)", line, re.ASCII):
            devices[parent, int(device[2])] = (device[1], device[3])
    return devices


def parse_profiles(table: str, placements: str) -> dict[int, list[MigProfile]]:
    """`mig -lgip` and `mig -lgipp`, by GPU index."""
    places = parse_placements(placements)
    profiles = defaultdict(list)
    for gpu, name, profile_id, total, memory in _rows(
        table, rf"(\d+) +MIG {_PROFILE} +(\d+) +\d+/(\d+) +(\d+\.\d+) .*"
    ):
        if (int(gpu), int(profile_id)) not in places:
            raise UnknownOutput("list of placements", placements)
        starts, size = places[int(gpu), int(profile_id)]
        profiles[int(gpu)].append(MigProfile(name, int(profile_id), int(total), starts, size, float(memory)))
    return dict(profiles)


def parse_placements(text: str) -> dict[tuple[int, int], tuple[tuple[int, ...], int]]:
    """`mig -lgipp`: starts and size, by GPU index and profile ID."""
    rows = re.findall(r"^GPU +(\d+) Profile ID +(\d+) Placements? ?: \{(\d+(?:,\d+)*)\}:(\d+)$", text, re.M | re.ASCII)
    return {
        (int(gpu), int(profile)): (tuple(sorted(map(int, starts.split(",")))), int(size))
        for gpu, profile, starts, size in rows
    }


def parse_instances(table: str) -> dict[int, list[Instance]]:
    """`mig -lgi`, by GPU index."""
    instances = defaultdict(list)
    for gpu, name, instance_id, start, size in _rows(table, rf"(\d+) +MIG {_PROFILE} +\d+ +(\d+) +(\d+):(\d+)"):
        instances[int(gpu)].append(Instance(int(instance_id), name, int(start), int(size)))
    return dict(instances)


def parse_compute_profiles(table: str) -> list[tuple[str, int, int, int]]:
    """`mig -lcip` for one GPU instance: name, ID, how many fit, and SMs."""
    rows = _rows(table, rf"\d+ +\d+ +MIG {_PROFILE} +(\d+)\*? +\d+/(\d+) +(\d+) .*")
    return [(name, int(profile_id), int(total), int(sms)) for name, profile_id, total, sms in rows]


def _rows(table: str, pattern: str) -> list[tuple[str, ...]]:
    """Every row that names a profile. A row that was passed over would be an instance that a plan does not know."""
    rows = []
    for line in table.splitlines():
        if line.startswith("|") and "MIG " in line:
            row = re.fullmatch(pattern, line.strip("| "), re.ASCII)
            if not row:
                raise UnknownOutput("MIG table", line)
            rows.append(row.groups())
    return rows


def _number(element: ElementTree.Element, path: str, unit: str = "") -> int:
    return int(matching(element.findtext(path), rf"(\d{{1,12}}){unit}"))


class _GpuElement:
    def __init__(self, element: ElementTree.Element, names: Mapping[tuple[str, int], tuple[str, str]]) -> None:
        self._element = element
        self._names = names
        self._fields = Fields()

    def gpu(self) -> Gpu:
        element, get = self._element, self._fields.get
        uuid = get("uuid", lambda: matching(element.findtext("uuid"), r"(GPU-\S+)"))
        return Gpu(
            pci_address=normal_address(matching(element.get("id"), f"({_ADDRESS})")),
            device_id=get("device_id", lambda: self._pci_id("pci/pci_device_id")),
            subsystem_id=get("subsystem_id", lambda: self._pci_id("pci/pci_sub_system_id")),
            uuid=uuid,
            minor=get("minor", lambda: _number(element, "minor_number")),
            name=get("name", lambda: present(element.findtext("product_name"))),
            memory_mib=get("memory_mib", lambda: _number(element, "fb_memory_usage/total", " MiB")),
            passthrough=get("passthrough", self._passthrough),
            fabric_state=get("fabric_state", self._fabric_state),
            processes=get("processes", self._processes),
            ecc=self._mode("ecc"),
            mig=self._mode("mig"),
            mig_devices=tuple(self._mig_device(uuid or "", found) for found in element.iterfind("mig_devices/*")),
            settings=GpuSettings(
                persistence_mode=get("settings.persistence_mode", lambda: self._switch("persistence_mode")),
                power_limit=self._watts("settings.power_limit", "requested_power_limit", "power_limit"),
                compute_mode=get("settings.compute_mode", self._compute_mode),
                application_clocks=get("settings.application_clocks", self._application_clocks),
            ),
            limits=Limits(
                power_min=self._watts("limits.power_min", "min_power_limit"),
                power_max=self._watts("limits.power_max", "max_power_limit"),
                power_default=self._watts("limits.power_default", "default_power_limit"),
                graphics_clock_max=get("limits.graphics_clock_max", self._clock("max_clocks/graphics_clock")),
                graphics_clock_default=get(
                    "limits.graphics_clock_default", self._clock("default_applications_clocks/graphics_clock")
                ),
                memory_clock_max=get("limits.memory_clock_max", self._clock("max_clocks/mem_clock")),
            ),
            unavailable=self._fields.unavailable,
        )

    def _pci_id(self, path: str) -> str:
        return matching(self._element.findtext(path), r"(?:0x)?([0-9A-F]{4})[0-9A-F]{4}").lower()

    def _switch(self, path: str) -> bool:
        return matching(self._element.findtext(path), "(Enabled|Disabled)") == "Enabled"

    def _mode(self, name: str) -> Mode:
        def read() -> Mode:
            return Mode(self._switch(f"{name}_mode/current_{name}"), self._switch(f"{name}_mode/pending_{name}"))

        return self._fields.get(name, read) or Mode()

    def _passthrough(self) -> bool:
        return present(self._element.findtext("gpu_virtualization_mode/virtualization_mode")) in (
            "Pass-Through",
            "VGPU",
        )

    def _fabric_state(self) -> str:
        state = matching(self._element.findtext("fabric/state"), "(Not Started|In Progress|Completed)")
        if state == "Completed" and self._element.findtext("fabric/status") != "Success":
            return "failed"
        return state.lower().replace(" ", "_")

    def _processes(self) -> tuple[Process, ...]:
        listing = self._element.find("processes")
        if listing is None:
            raise DeviceError(UNKNOWN)
        if (listing.text or "").strip():
            matching(listing.text, "(None)")

        def process(info: ElementTree.Element) -> Process:
            optional = Fields().get
            return Process(
                _number(info, "pid"),
                optional("name", lambda: present(info.findtext("process_name"))),
                optional("instance", lambda: _number(info, "gpu_instance_id")),
                optional("device", lambda: _number(info, "compute_instance_id")),
            )

        return tuple(dict.fromkeys(process(info) for info in listing))

    def _mig_device(self, parent: str, element: ElementTree.Element) -> MigDevice:
        index = _number(element, "index")
        if (parent, index) not in self._names:
            raise GpufleetError(f"nvidia-smi -L does not list MIG device {index} of {parent}, which its report has.")
        profile, uuid = self._names[parent, index]
        return MigDevice(
            index=index,
            uuid=uuid,
            profile=profile,
            gpu_instance_id=_number(element, "gpu_instance_id"),
            compute_instance_id=_number(element, "compute_instance_id"),
            memory_mib=Fields().get("memory_mib", lambda: _number(element, "fb_memory_usage/total", " MiB")),
        )

    def _watts(self, field: str, *names: str) -> float | None:
        # The section and the limit were both renamed in 535.
        paths = (f"{section}/{name}" for section in ("gpu_power_readings", "power_readings") for name in names)
        text = next(filter(None, map(self._element.findtext, paths)), None)
        return self._fields.get(field, lambda: float(matching(text, r"(\d+\.\d+) W")))

    def _clock(self, path: str) -> Callable[[], int]:
        return lambda: _number(self._element, path, " MHz")

    def _application_clocks(self) -> tuple[int, int]:
        return self._clock("applications_clocks/mem_clock")(), self._clock("applications_clocks/graphics_clock")()

    def _compute_mode(self) -> str:
        mode = present(self._element.findtext("compute_mode")).lower().replace(" ", "_")
        return matching(mode, f"({'|'.join(COMPUTE_MODES.values())})")
