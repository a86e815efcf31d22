"""Only the driver's own messages count, however the log is cut into pieces."""

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.rules import kernel_log
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.rules.kernel_log import DMESG, JOURNAL, Sieve
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.rules.xids import check_xids
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.system.kernel_log import gather_log, keep_log
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.machine import Machine
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.host import Host

XID = "NVRM: Xid (PCI:0000:07:00): "
LOADED = "NVRM: loading NVIDIA UNIX x86_64 Kernel Module  535.104.12"


def statuses(output, prefix=DMESG, size=7):
    sieve, data = Sieve(prefix), output.encode()
    for start in range(0, len(data) + size, size):
        if piece := data[start : start + size]:
            sieve.take(piece)
    sieve.take(b"")
    return [each.status for each in check_xids(Host(), "\n".join(map(str, sieve.entries)), {})]


@pytest.mark.parametrize("size", [1, 7, 4096])
@pytest.mark.parametrize(
    ("name", "severity", "status"),
    [
        ("a, Fatal b", "Nonfatal", "warning"),
        ("a Nonfatal b", "Fatal", "failure"),
        ("a Nonfatal\n   ", "Fatal", "failure"),
    ],
)
def test_a_processs_name_does_not_decide_whether_an_xid_is_fatal(name, severity, status, size):
    assert statuses(f"[ 5.0] {XID}149, pid=7, name={name}, NETIR {severity} XC0", size=size) == [status]


@pytest.mark.parametrize(
    ("prefix", "start", "status"),
    [
        (DMESG, "[ 5.0] ", "failure"),
        (DMESG, "[ 5.0] [  T123] ", "failure"),
        (JOURNAL, "[ 5.0] node kernel: ", "failure"),
        (DMESG, "[ 5.0] node kernel: ", "pass"),
        (JOURNAL, "[ 5.0] node kernel: a[7]: segfault at 0 in a kernel: ", "pass"),
        (JOURNAL, "[ 5.0] node kernel: a[7]: segfault at 0 in \n      [ 6.0] node kernel: ", "pass"),
    ],
)
def test_a_message_counts_from_its_start(prefix, start, status):
    assert statuses(f"{start}{XID}79, GPU has fallen off the bus.\n", prefix) == [status]


def test_two_logs_are_joined_in_order_whatever_their_clocks_say():
    journal = kernel_log.entries_of(f"[1.5] {LOADED}\n[2.5] {XID}119, a\n[3.5] {LOADED}\n[4.5] {XID}119, a")
    buffer = kernel_log.entries_of(f"[4.0] {XID}119, a\n[5.0] {XID}13, b")
    assert kernel_log.spliced(journal, buffer) == journal[:3] + buffer


@pytest.mark.parametrize(("first", "is_whole"), [(150, True), (250, False)])
def test_checks_that_overlap_leave_no_gap(tmp_path, monkeypatch, first, is_whole):
    def look(*lines):
        dmesg.write_text("#!/bin/sh\n" + "".join(f"echo '{line}'\n" for line in lines))
        dmesg.chmod(0o755)
        keep_log(machine, log := gather_log(machine, 30))
        return log

    monkeypatch.setenv("GPUFLEET_ROOT", str(tmp_path))
    machine, dmesg = Machine(), tmp_path / "usr/bin/dmesg"
    dmesg.parent.mkdir(parents=True)
    assert look(f"[9.0] {LOADED}", f"[10.0] {XID}79, a", f"[11.0] {XID}13, b", "[200.0] other").is_whole
    for _check in range(2):
        log = look(f"[{first}.0] other", "[300.0] other")
        assert (log.is_whole, [each.text for each in log.entries]) == (is_whole, [LOADED, f"{XID}79, a"])


def test_a_message_reads_the_same_wherever_it_stands():
    """The journal drops a space at the end, and a message that differs between the logs would count twice."""
    sieve = Sieve(DMESG)
    sieve.take(f"[5.0] {XID}13, a \n[6.0] other\n".encode())
    assert [each.text for each in sieve.entries] == [f"{XID}13, a"]
