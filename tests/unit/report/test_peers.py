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


def declaring(summary, key, is_met=True, gpus=range(8)):
    for index in gpus:
        summary["gpus"][index]["as_declared"] = {key: is_met}
    return summary


@pytest.mark.parametrize(
    ("key", "odd"),
    [
        ("mig", lambda: with_last_gpu(MIXED[1:])),
        ("ecc", lambda: with_last_gpu(ecc=False)),
        ("power_limit", lambda: with_last_gpu(power_limit=450)),
        ("driver", lambda: host(driver=OLD, fabric_manager=OLD, kernel_module="proprietary")),
        ("kernel_module", lambda: host(kernel_module="proprietary")),
    ],
)
def test_what_the_inventory_declares_is_no_difference_and_binds_no_other_host(key, odd):
    assert list(messages(odd(), host(), host())) == ["h0"]
    assert list(messages(declaring(odd(), key, is_met=False), host(), host())) == ["h0"]
    assert list(messages(declaring(odd(), key, is_met=False), declaring(host(), key))) == ["h0"]
    assert messages(declaring(odd(), key), host(), host()) == {}
    assert messages(declaring(odd(), key), declaring(odd(), key), host()) == {}


def test_a_declared_gpu_excuses_no_other():
    assert messages(declaring(with_last_gpu(MIXED[1:]), "mig", gpus=[7]), host(), host()) == {}
    assert list(messages(declaring(with_last_gpu(MIXED[1:]), "mig", gpus=[0]), host(), host())) == ["h0"]


def wired(key, *amounts, **about):
    gpus = [{**gpu(index), key: amount} for index, amount in enumerate(amounts)]
    return {**host(gpus), "platform": "generic", "instance_type": None, **about}


@pytest.mark.parametrize(("good", "bad"), [(2, 1), (1, 1), (1, 2)])
def test_the_host_that_lost_its_nvlink_is_named_however_many_have(good, bad):
    said = f"GPUs 0-1 have 0 NVLinks up, and such a GPU has 12 NVLinks up on {good} of {good + bad} similar hosts."
    found = messages(*[wired("nvlinks", 0, 0)] * bad, *[wired("nvlinks", 12, 12)] * good)
    assert found == {f"h{number}": [said] for number in range(bad)}


@pytest.mark.parametrize(
    ("hosts", "named"),
    [
        ([wired("nvlinks", 0, 0)] * 2, []),
        ([wired("nvlinks", 0), wired("nvlinks", 18)], []),
        ([wired("nvlinks", None, 12), wired("nvlinks", 12, 12)], []),
        ([wired("nvlinks", 0, 12, 12), wired("nvlinks", 12, 12, 0)], []),
        ([declaring(wired("nvlinks", 0, 0), "nvlinks", gpus=[0, 1]), wired("nvlinks", 12, 12)], []),
        ([wired("pcie_width", 8)] * 3, []),
        ([wired("pcie_width", 8), wired("pcie_width", 16)], ["h0"]),
        ([wired("pcie_width", 8, product="One cloud"), wired("pcie_width", 16, product="Another")], []),
        ([wired("pcie_width", 8, 16), wired("pcie_width", 16, 8), wired("pcie_width", 8, 8)], ["h2"]),
        ([wired("pcie_width", width) for width in (8, 8, 16)], []),
        ([wired("pcie_width", width, instance_type="g7e.2xlarge") for width in (8, 8, 16)], ["h0", "h1"]),
        ([wired("pcie_width", 16), wired("pcie_width", 16, 16)], ["h0"]),
        ([wired("pcie_width", 16, rdma=f"{count} x 400 Gb/s InfiniBand") for count in (8, 7)], ["h1"]),
        ([wired("pcie_width", 16, rdma=each) for each in ("absent", "8 x 400 Gb/s RoCE")], ["h0"]),
        ([wired("pcie_width", 16, rdma=f"8 x 400 Gb/s {each}") for each in ("RoCE", "RoCE", "InfiniBand")], ["h2"]),
    ],
)
def test_less_hardware_counts_only_against_hosts_that_are_built_alike(hosts, named):
    assert list(messages(*hosts)) == named
