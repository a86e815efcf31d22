import pytest
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._report.outcomes import outcome_of
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._report.peers import with_peer_findings
from support.sample_results import MIXED, NEW, OLD, gpu, host, result


def messages(*hosts):
    compared = with_peer_findings({f"h{n}": outcome_of(result(host=each)) for n, each in enumerate(hosts)})
    findings = [each for outcome in compared.values() for each in outcome["findings"]]
    assert all((each["check"], each["status"]) == ("peers", "warning") and each["advice"] for each in findings)
    return {name: [each["message"] for each in it["findings"]] for name, it in compared.items() if it["findings"]}


def with_last_gpu(*layout, **changes):
    return host([*(gpu(index) for index in range(7)), gpu(7, *layout, **changes)])


@pytest.mark.parametrize(
    ("odd", "words"),
    [
        (host([gpu(index) for index in range(7)]), "GPU count is 7 here, and 8"),
        (host(driver=OLD, fabric_manager=NEW), f"The driver is {OLD} here, and {NEW}"),
        (host(kernel_module="proprietary"), "The kernel module is proprietary here, and open"),
        (host(fabric_manager=None), f"Fabric Manager is absent here, and {NEW}"),
        (with_last_gpu(ecc=False), "ECC is on (GPUs 0-6) and off (GPU 7) here, and on"),
        (with_last_gpu(power_limit=450.5), "The power limit is 700 W (GPUs 0-6) and 450.5 W (GPU 7) here, and 700 W"),
        (
            with_last_gpu(MIXED[1:]),
            "The MIG layout is off (GPUs 0-6) and 2 x 1g.10gb + 1 x 3g.40gb (GPU 7) here, and off",
        ),
        (with_last_gpu(mig=True), "The MIG layout is off (GPUs 0-6) and on with no instances (GPU 7) here, and off"),
    ],
)
def test_only_the_odd_host_is_warned_with_both_values(odd, words):
    assert messages(odd, host(), host()) == {"h0": [f"{words} on 2 of 3 similar hosts."]}


@pytest.mark.parametrize(
    "other",
    [
        host(driver=OLD, platform="aws"),
        host(driver=OLD, instance_type="p5.48xlarge"),
        host([gpu(0, name="NVIDIA A10")]),
        host([]),
        None,
    ],
)
def test_a_host_of_another_kind_is_no_peer(other):
    assert messages(host(), host(), other) == {}


def test_what_is_unknown_or_merely_written_differently_is_no_difference():
    lost = with_last_gpu(name=None, error="fell off the bus", ecc=None, mig=None, power_limit=None)
    assert messages(host(), host(), lost, with_last_gpu(power_limit=700.0), host(kernel_module=None)) == {}


def test_jobs_and_positions_are_no_difference_in_layout():
    here, there = [("3g.40gb", 0, 4), ("1g.10gb", 4, 1)], [("1g.10gb", 0, 1), ("3g.40gb", 4, 4)]
    assert messages(with_last_gpu(here), with_last_gpu(here), with_last_gpu(there, busy=[4])) == {}


def test_two_that_disagree_are_both_told():
    assert messages(host(), host(driver=OLD, fabric_manager=NEW)) == {
        "h0": [f"The driver is {NEW} here, and {OLD} on h1. These 2 similar hosts have no majority."],
        "h1": [f"The driver is {OLD} here, and {NEW} on h0. These 2 similar hosts have no majority."],
    }
