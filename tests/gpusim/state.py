"""Everything that a simulated host's GPUs and driver know, as records that travel as JSON."""

from __future__ import annotations

from _json import make_scanner

# Every simulated nvidia-smi imports this file, so it avoids `json`, `typing` and `dataclasses`, which load slowly.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from dataclasses import dataclass as record
    from typing import Any
else:

    def record(cls):
        """Stand in for `dataclass`: keyword arguments become attributes."""
        cls.__init__ = lambda self, **fields: vars(self).update(fields)
        _RECORDS[cls.__name__] = cls
        return cls


_RECORDS: dict[str, type] = {}


@record
class Profile:
    name: str
    id: int
    enum: int
    slices: int
    max_count: int
    memory_mib: int
    sms: int
    starts: list[int]
    size: int


@record
class Family:
    """What the GPUs of one architecture share."""

    lowest_graphics_clock: int
    video_clocks: list[int]  # idle, most
    temperature_limits: list[int]  # shutdown, slowdown, memory, GPU; 0 where there is none
    memory_banks: int
    dma_bits: int


@record
class GpuType:
    key: str
    name: str
    architecture: str
    family: Family
    capability: list[int]
    device_id: int
    subsystem_id: int
    memory_mib: int
    ecc_cost_mib: int
    watts: list[int]  # least, default, most
    max_clocks: list[int]  # memory, graphics
    default_graphics_clock: int
    lower_memory_clocks: list[int]
    memory_bus_bits: int
    pcie_generation: int
    reports_fabric: bool
    profiles: list[Profile]
    nvlinks: int = 0
    unwired_links: list[int] | None = None
    pcie_width: int = 16  # as the slot has it; every GPU can do 16
    port_width: int | None = None  # of the bridge above it, where the host shows one
    pci_class: int = 0x030200
    has_ecc: bool = True
    rack_scale: bool = False  # its NVLink switches are in another tray


@record
class PciDevice:
    address: str
    vendor: int
    device: int
    pci_class: int
    subsystem_vendor: int = 0
    subsystem_device: int = 0
    product_data: str = ""


@record
class RdmaCard:
    """It has one port, and shares a PCIe switch with the GPU at `beside`."""

    name: str
    device: PciDevice
    beside: str
    kind: str  # infiniband, roce or efa
    gigabits: int
    up: bool = True
    redirects: bool = False  # ACS is on in its switch
    lanes: int = 16
    has_verbs: bool = True
    counters: dict[str, int] | None = None


@record
class Interface:
    name: str
    address: str  # with its prefix length
    gateway: str | None = None  # set on the interface that has the default route


@record
class ComputeInstance:
    id: int
    profile_id: int
    start: int
    uuid: str


@record
class GpuInstance:
    id: int
    profile_id: int
    start: int
    serial: int  # never reused, so a handle to a destroyed instance stays invalid
    compute_instances: list[ComputeInstance]


@record
class Gpu:
    type: GpuType
    address: str
    uuid: str
    minor: int
    instances: list[GpuInstance]
    ecc: bool = True
    ecc_pending: bool = True
    mig: bool = False
    mig_pending: bool = False
    persistence: bool = False
    compute_mode: int = 0
    power_limit_mw: int | None = None
    locked_clocks: list[int] | None = None
    applications_clocks: list[int] | None = None
    lost: bool = False
    missing: bool = False
    refuses_ecc: bool = False
    bridged_links: list[int] | None = None
    inforom_corrupt: bool = False
    links_down: list[int] | None = None
    narrowed_to: int | None = None
    uncorrectable_errors: int = 0
    repairs: int = 0  # remapped rows or, before Ampere, retired pages
    repair_pending: bool = False
    repair_failed: bool = False
    spent_banks: int = 0
    repair_flags: list[str] | None = None  # those of health.REPAIR_FLAGS that are set
    slowdown: str | None = None
    miscomputes: bool = False
    read_error: int = 0  # it has a handle and a name, and everything else gives this code
    recovery_action: int = 0
    sram_exceeded: bool = False
    fabric_state: int | None = None
    fabric_mask: int = 0
    stale_fabric: bool = False  # it has joined the fabric under a Fabric Manager that has since stopped
    licensed: bool | None = None  # None: it is no vGPU
    taken_by: str | None = None  # another kernel driver
    excluded: bool = False
    virtual_functions: int = 0
    last_writer: int | None = None  # a process that has it open for as long as it lives

    @property
    def board_serial(self) -> int:
        return 1650000000000 + int(self.uuid[-6:], 16)


@record
class Client:
    """Something that has GPUs open: a job, which the process list shows, or a holder, which it does not."""

    name: str
    pid: int
    is_job: bool
    minors: list[int]
    instance_id: int | None = None
    compute_instance_id: int | None = None
    kind: str = "C"  # C for compute, G for graphics, M for MPS


@record
class Faults:
    failing_reads: dict[str, int]  # a group of fields, and the code that reading it gives
    writes_until_failure: int = 0
    failures_left: int = 0  # negative: no end
    failure_code: int = 999
    hang_seconds: float = 0
    crash: bool = False
    unprivileged: bool = False
    reset_ineffective: bool = False
    needs_reset: bool = False
    drop_pending: bool = False
    pending_exit: int = 0
    # Each of these is by "MINOR/VERSION", where either part is empty for any.
    speed_percent: dict[str, int] | None = None
    dip_percent: dict[str, int] | None = None
    cuda_errors: dict[str, int] | None = None
    cuda_hangs: bool = False
    log_restricted: bool = False


@record
class State:
    booted: bool
    boot_id: str
    kernel: str
    dmi: dict[str, str]
    virtual: bool
    reset_allowed: bool
    interfaces: list[Interface]
    nvswitches: list[PciDevice]
    other_pci: list[PciDevice]
    gpus: list[Gpu]
    clients: list[Client]
    faults: Faults
    module: str | None = None  # the loaded kernel module's version
    flavour: str = "open"
    nvlink_disabled: bool = False  # the module's option NvLinkDisable
    fabric_manager: bool = False
    serial: int = 0
    kernel_log: str = ""
    rdma_cards: list[RdmaCard] | None = None
    iommu: str = "identity"


def encode(state: State) -> str:
    import json

    return json.dumps(state, default=lambda item: {"record": type(item).__name__, **vars(item)})


def _as_record(fields: dict[str, Any]) -> Any:
    return _RECORDS[fields.pop("record")](**fields) if "record" in fields else fields


class _Decoding:
    """What `json.loads` would tell its scanner."""

    strict, object_hook, object_pairs_hook = True, staticmethod(_as_record), None
    parse_int, parse_float, parse_constant = int, float, float


def decode(text: str) -> State:
    state: State = make_scanner(_Decoding)(text, 0)[0]  # type: ignore[arg-type]
    return state
