"""The rounds between hosts, from the answers that hosts give."""

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._accept.rules.nccl_log import network_of
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._accept.candidate import Candidate
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._accept.rounds import AcceptanceProgress, Course

SOUND = {"samples": [440], "problem": None, "network": "IB", "wrong": False, "findings": []}


def candidate(number, model="H100", **state):
    state = {
        "lacks": dict.fromkeys(("speed", "burn", "within_host", "dcgm"), "No."),
        "speed": None,
        "ignored": [],
        "address": f"10.0.0.{number}",
        "mib": 8192,
        "floors": {"within_host": 225, "pairs": 120},
        "ranks": 8,
        "has_rdma": True,
        "backend": "nccl",
        "port": 29400,
        "timeout": 300,
        "tolerance": 20,
        "longest": 1,
        **state,
    }
    host = {"platform": "xe9680", "instance_type": None, "gpus": [{"name": model}]}
    return Candidate({"status": "ok", "host": host, "findings": [], "state": state, "parts": {}, "tolerance": 10})


def run(hosts, behave=lambda name, order: {}):
    """Each host's outcome, and the orders of each round."""
    hosts, rounds = dict(zip("abcdefgh", hosts, strict=False)), []
    course = Course(hosts, AcceptanceProgress(), 2, check_mode=False)
    while orders := course.advance():
        rounds.append(orders)
        for name, order in orders.items():
            if (answer := behave(name, order)) is None:
                hosts[name].drop_out("deferred", "A job came.")
            else:
                hosts[name].answer = {**SOUND, **answer}
    return {name: host.outcome(check_mode=False) for name, host in hosts.items()}, rounds


def stages(outcomes, name):
    return "".join(
        next(each["status"][0] for each in outcome["acceptance"]["stages"] if each["name"] == name)
        for outcome in outcomes.values()
    )


def test_good_hosts_meet_in_pairs_and_then_all_together():
    outcomes, rounds = run(map(candidate, range(6)))
    assert (stages(outcomes, "pairs"), stages(outcomes, "together"), len(rounds)) == ("pppppp", "pppppp", 2)
    assert [(order["place"]["position"], order["place"]["leader"]) for order in rounds[1].values()] == [
        (position, "10.0.0.0") for position in range(6)
    ]


def test_a_fall_back_to_sockets_fails_only_the_host_that_made_it():
    outcomes, _rounds = run(map(candidate, range(6)), lambda name, _: {"network": "sockets"} if name == "c" else {})
    assert (stages(outcomes, "pairs"), stages(outcomes, "together")) == ("ppfppp", "ppnppp")
    assert "fell back to sockets" in outcomes["c"]["msg"]


def test_sockets_are_all_that_hosts_without_rdma_have():
    outcomes, _rounds = run([candidate(each, has_rdma=False) for each in range(3)], lambda *_: {"network": "sockets"})
    assert {outcome["status"] for outcome in outcomes.values()} == {"ok"}


def test_a_host_that_gets_a_job_costs_its_partner_nothing():
    def behave(name, order):
        is_left_alone = order["group"] == "a" and order["place"]["hosts"] == 2 and not behave.waited
        behave.waited |= name == "a"
        return (
            None if name == "b" else {"problem": "It did not finish in time.", "samples": []} if is_left_alone else {}
        )

    behave.waited = False
    outcomes, _rounds = run(map(candidate, range(5)), behave)
    assert [outcome["status"] for outcome in outcomes.values()] == ["ok", "deferred", "ok", "ok", "ok"]
    assert stages(outcomes, "pairs") == "pnppp"


def test_a_fault_that_only_shows_with_all_hosts_blames_the_switches():
    outcomes, _rounds = run(
        map(candidate, range(4)), lambda _, order: {"samples": [440 if order["place"]["hosts"] == 2 else 9]}
    )
    assert (stages(outcomes, "pairs"), stages(outcomes, "together")) == ("pppp", "ffff")
    assert "below its floor of 120" in outcomes["a"]["msg"]


def test_wrong_sums_are_not_forgiven_when_both_hosts_pass_with_others():
    answers = iter([{"problem": "3 of 13 results were wrong.", "wrong": True}])
    outcomes, _rounds = run(map(candidate, range(6)), lambda *_: next(answers, {}))
    assert stages(outcomes, "pairs") == "ffpppp"
    assert "3 of 13 results were wrong" in outcomes["b"]["msg"]


def test_what_has_nothing_to_be_judged_by_passes_only_in_part():
    outcomes, _rounds = run(candidate(each, floors={"within_host": None, "pairs": None}) for each in range(4))
    assert outcomes["a"]["msg"].startswith("Passed: health, rdma, pairs. Passed in part: together.")
    outcomes, _rounds = run(map(candidate, range(4)), lambda *_: {"network": None})
    assert "Passed in part: pairs." in outcomes["a"]["msg"]


def test_only_like_hosts_with_their_own_addresses_meet():
    hosts = [candidate(0), candidate(1, "A100"), candidate(2), candidate(3), candidate(3)]
    outcomes, rounds = run(hosts)
    assert (stages(outcomes, "pairs"), [list(orders) for orders in rounds]) == ("pnpnn", [["a", "c"]])


@pytest.mark.parametrize(
    ("lines", "network"),
    [
        (["Using network IB", "Channel 00/0 : 1[1] -> 8[0] [send] via NET/IB/1/GDRDMA"], "IB with GPUDirect"),
        (["NET/IB : No device found.", "Using network Socket"], "sockets"),
        (["NET/OFI Selected Provider is efa (found 32 nics)", "Using network AWS Libfabric"], "AWS Libfabric"),
        (["NET/OFI Selected provider is tcp, fabric is 10.0.0.0/16", "Using network Libfabric"], "sockets"),
        (["Bootstrap: Using eth0:10.0.0.1<0>"], None),
    ],
)
def test_nccls_log_names_the_network(lines, network):
    assert network_of("".join(f"node:71:71 [0] NCCL INFO {line}\n" for line in lines)) == network


@pytest.mark.parametrize(
    ("counter", "rise", "seconds", "status"),
    [
        ("link_downed", 0, 60, "p"),
        ("link_downed", 1, 60, "f"),
        ("link_downed", -37, 60, "p"),
        ("symbol_error", 3, 5, "p"),
        ("symbol_error", 200, 1800, "f"),
        ("symbol_error", 200, 7200, "p"),
        ("port_rcv_errors", 14, 60, "p"),
        ("port_rcv_errors", 900, 60, "f"),
    ],
)
def test_a_port_is_judged_by_the_rise_of_its_counters_and_named_once(counter, rise, seconds, status):
    def counts(time, count):
        return {"time": time, "ports": {"mlx5_5": {counter: 255}, "mlx5_6": {counter: count}}}

    first, last = counts(100, 37), counts(100 + seconds, 37 + rise)
    early, late = candidate(0, port_errors=[first, last]), candidate(1, port_errors=[first, first])
    outcomes, _rounds = run(
        [early, late], lambda name, _order: {"a": early, "b": late}[name].note_port_errors(last) or {}
    )
    assert stages(outcomes, "rdma") == status * 2
    assert [each["target"] for each in outcomes["b"]["findings"]] == ["mlx5_6"] * (status == "f")
