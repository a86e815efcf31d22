"""The simulated device is as strict as the real one."""

import pytest

A100 = "a=generic,gpus=a100-40gb"
H100 = "a=generic,gpus=h100-80gb-sxm"


@pytest.fixture
def query(smi):
    return lambda host, fields, gpu=0: smi(host, f"-i {gpu} --query-gpu={fields} --format=csv,noheader")[0].strip()


@pytest.fixture
def mig_mode(query):
    return lambda host: query(host, "mig.mode.current,mig.mode.pending")


def starts(host):
    return sorted(instance.start for instance in host.machine.read().gpus[0].instances)


@pytest.mark.parametrize(
    ("request_", "status", "expected"),
    [
        ("9,19,14,19", 0, [0, 2, 3, 4]),
        ("19,19,14,9", 23, [2, 5, 6]),
        ("9:0,19:3", 23, [0]),
        ("9:2", 2, []),
        ("20,20", 23, [6]),
    ],
)
def test_placements_and_counts(fleet, smi, request_, status, expected):
    host = fleet.light(A100)
    smi(host, "-mig 1")
    assert smi(host, f"mig -cgi {request_}")[1] == status
    assert starts(host) == expected


def test_pending_ecc_waits_for_a_reboot(fleet, smi, query):
    host = fleet.light("a=aws-g4dn")
    smi(host, "-e 0")
    smi(host, "-r")
    assert query(host, "ecc.mode.current,ecc.mode.pending,memory.total") == "Enabled, Disabled, 15360 MiB"
    host.reboot()
    assert query(host, "ecc.mode.current,ecc.mode.pending,memory.total") == "Disabled, Disabled, 16384 MiB"


@pytest.mark.parametrize(("spec", "after"), [(H100, "Disabled, Disabled"), (A100, "Enabled, Enabled")])
@pytest.mark.parametrize("event", ["reboot", "reload", "reset"])
def test_only_ampere_keeps_its_mode_and_none_keeps_instances(fleet, smi, mig_mode, spec, after, event):
    host = fleet.light(spec)
    smi(host, "-mig 1")
    assert smi(host, "mig -cgi 9 -C")[1] == 0
    if event == "reboot":
        host.reboot()
    elif event == "reset":
        smi(host, "-r")
    else:
        host.machine.unload_module()
        host.machine.load_module("580.178.04")
    assert (mig_mode(host), starts(host)) == (after, [])


def test_a_holder_leaves_ampere_pending_until_a_reset(fleet, smi, mig_mode):
    host = fleet.light(A100)
    host.inject("holder", name="nvidia-persistenced")
    assert smi(host, "-mig 1")[1] == 0
    assert smi(host, "--query-compute-apps=pid --format=csv,noheader") == ("", 0)
    assert smi(host, "-r")[1] == 255
    assert mig_mode(host) == "Disabled, Enabled"
    host.inject("release")
    assert smi(host, "-r")[1] == 0
    assert mig_mode(host) == "Enabled, Enabled"


@pytest.mark.parametrize(("fault", "after"), [("idle", "Enabled, Enabled"), ("drop-pending", "Disabled, Disabled")])
def test_a_vm_that_forbids_resets_needs_a_reboot(fleet, smi, mig_mode, fault, after):
    host = fleet.light("a=aws-p4d")
    host.inject(fault)
    host.inject("pending-exit", code=7)
    assert (smi(host, "-i 0 -mig 1")[1], smi(host, "-i 0 -r")[1], mig_mode(host)) == (7, 255, "Disabled, Enabled")
    host.reboot()
    assert mig_mode(host) == after


def test_an_ineffective_reset_reports_success(fleet, smi, mig_mode):
    host = fleet.light(A100)
    host.inject("reset-ineffective")
    assert (smi(host, "-mig 1")[1], smi(host, "-r")[1], mig_mode(host)) == (0, 0, "Disabled, Enabled")


def test_a_job_blocks_hoppers_mode_change(fleet, smi, mig_mode):
    host = fleet.light(H100)
    host.inject("busy", gpu=0)
    assert (smi(host, "-mig 1")[1], mig_mode(host)) == (19, "Disabled, Disabled")


@pytest.mark.parametrize(("fault", "options"), [("busy", {}), ("holder", {"name": "profiler"})])
def test_only_the_instance_in_use_resists(fleet, smi, fault, options):
    host = fleet.light(H100)
    smi(host, "-mig 1")
    smi(host, "mig -cgi 9:0,9:4 -C")
    host.inject(fault, gpu=0, start=4, **options)
    commands = ("mig -dgi -gi 1", "mig -dci -gi 1", "mig -dgi -gi 1", "mig -dci -gi 2", "-mig 0")
    assert [smi(host, command)[1] for command in commands] == [19, 0, 0, 19, 19]
    assert starts(host) == [4]


def test_compute_instances_share_their_parents_slices(fleet, smi):
    host = fleet.light(H100)
    smi(host, "-mig 1")
    smi(host, "mig -cgi 9:4,15:0")
    assert [smi(host, f"mig -gi 2 -cci {name}")[1] for name in ("1c.3g.40gb", "2", "1", "0")] == [0, 23, 0, 23]
    assert smi(host, "mig -gi 5 -cci")[0].endswith("using profile MIG 1g.20gb (ID  7)\n")


def test_a_recreated_instance_has_a_new_uuid(fleet, smi):
    host = fleet.light(H100)
    smi(host, "-mig 1")
    listings = set()
    for _ in range(2):
        smi(host, "mig -cgi 9:4 -C")
        listings.add(smi(host, "-L"))
        smi(host, "mig -dci")
        smi(host, "mig -dgi")
    assert len(listings) == 2


def test_settings_are_checked_and_lost_at_reboot(fleet, smi, query):
    host = fleet.light(H100)
    fields = "persistence_mode,power.limit,compute_mode,clocks.sm,clocks.applications.gr"
    assert [smi(host, command)[1] for command in ("-pl 701", "-lgc 900,800", "-ac 2619,1501", "-c 9")] == [2] * 4
    for command in ("-pm 1", "-pl 500", "-c EXCLUSIVE_PROCESS", "-lgc 1200,1500", "-ac 2619,1500"):
        smi(host, command)
    assert query(host, fields) == "Enabled, 500.00 W, Exclusive_Process, 1200 MHz, 1500 MHz"
    host.reboot()
    assert query(host, fields) == "Disabled, 700.00 W, Default, 345 MHz, 1980 MHz"


def test_fabric_state_follows_fabric_manager(fleet, query):
    host = fleet.light("a=xe9680-h100")
    assert query(host, "fabric.state") == "Completed"
    host.inject("fabric-down")
    assert query(host, "fabric.state") == "In Progress"


def test_lost_and_missing_gpus(fleet, smi, query):
    host = fleet.light("a=xe9680-h100")
    host.inject("missing", gpu=1)
    assert query(host, "pci.bus_id", gpu=1) == "00000000:4C:00.0"
    host.inject("lost", gpu=1)
    assert smi(host, "-q -x") == ("Unable to determine the device handle for GPU0000:4C:00.0: Unknown Error\n", 255)
    assert query(host, "index", gpu="0000:5d:00.0") == "2"
    assert smi(host, "-i 7 -L") == ("No devices were found\n", 6)


@pytest.mark.parametrize(("count", "codes"), [(1, [0, 999, 0, 0]), (2, [0, 999, 999, 0]), ("all", [0, 999, 999, 999])])
def test_the_nth_write_fails(fleet, smi, count, codes):
    host = fleet.light(H100)
    host.inject("fail-write", nth=2, count=count)
    for _ in codes:
        smi(host, "-pl 300")
    assert [entry["code"] for entry in host.log()] == codes


def test_a_gpu_that_refuses_ecc_still_reports_it(fleet, smi, query):
    host = fleet.light("a=generic,gpus=t4*2")
    host.inject("ecc-unsupported", gpu=0)
    assert smi(host, "-e 0")[1] == 0
    assert [query(host, "ecc.mode.pending", gpu) for gpu in (0, 1)] == ["Enabled", "Disabled"]
