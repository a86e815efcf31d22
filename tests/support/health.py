"""Asks `health_info` through both back ends."""

from support.modules import BACKENDS, run_module

GPU_CHECKS = [
    "recovery",
    "fabric_health",
    "nvlink",
    "pcie",
    "ecc",
    "sram",
    "row_remapping",
    "retired_pages",
    "repairs",
    "inforom",
    "slowdown",
    "license",
]
CHECKS = [
    "gpu_count",
    "driver",
    "fabric",
    "cuda",
    "mig",
    *GPU_CHECKS,
    "xid",
    "sxid",
    "rdma",
    "gpudirect",
    "acs",
    "iommu",
]
REMEDIES = {"none", "reset", "reboot", "power_cycle", "replace", "configure"}


def examine(host, **arguments):
    """The result, which both back ends must agree on."""
    result, other = (run_module(host, "health_info", backend=backend, **arguments) for backend in BACKENDS)
    assert result == other
    assert (result["failed"], result["changed"]) == (False, False)
    assert result["healthy"] == all(finding["status"] != "failure" for finding in result["findings"])
    assert list(dict.fromkeys(finding["check"] for finding in result["findings"])) == CHECKS
    assert all(bool(finding["advice"]) == (finding["status"] != "pass") for finding in result["findings"])
    assert {finding["remedy"] for finding in result["findings"]} <= REMEDIES
    return result


def problems(result):
    return {(each["check"], each["target"], each["status"]) for each in result["findings"] if each["status"] != "pass"}


def remedies(result):
    return {each["remedy"] for each in result["findings"] if each["status"] != "pass"}


def advice(result):
    return {each["advice"] for each in result["findings"] if each["status"] != "pass"}
