"""Each platform's role alone, in a user's own play."""

import json
import threading

import pytest
import yaml
from support.modules import facts, run_playbook

pytestmark = pytest.mark.slow


def run_role(fleet, role, *, tasks_from="main", show="ansible_facts.nvidia.platform.expected_model", **options):
    tasks = [
        {"ansible.builtin.include_role": {"name": f"gpufleet.nvidia.{role}", "tasks_from": tasks_from}},
        {"ansible.builtin.debug": {"msg": f"{{{{ inventory_hostname }}}} ends with {{{{ {show} }}}}."}},
    ]
    playbook = fleet.folder / "play.yml"
    playbook.write_text(yaml.safe_dump([{"hosts": "all", "gather_facts": False, "become": True, "tasks": tasks}]))
    return " ".join(run_playbook(fleet, playbook=playbook, **options).output.split())


def start_cloud_init(host):
    (host.root / "run/cloud-init").mkdir(parents=True)
    (host.root / "run/cloud-init/status.json").write_text("{}")


def test_lambda_finds_a_private_address_and_fails_without_one_only_on_request(fleet):
    routed, *unrouted = fleet.light(*(f"{name}=lambda-a10" for name in ("routed", "listed", "single", "cluster")))
    for host in unrouted:
        (host.root / "proc/net/fib_trie").write_text("")
    output = run_role(
        fleet,
        "gpu_lambda",
        show="gpu_lambda_private_ip or 'none'",
        hosts={"listed": {"lambda_private_ip": "10.9.9.9"}, "cluster": {"gpu_lambda_require_private_ip": "Enabled"}},
        lambda_private_ip=None,
    )
    assert f"routed ends with {facts(routed)['platform']['private_ip']}." in output
    assert "listed ends with 10.9.9.9." in output
    assert "single ends with none." in output
    assert "cluster ends with" not in output
    assert "Set gpu_private_ip for this host" in output


def test_xe9680_names_the_variant_and_stops_other_hosts(fleet):
    fleet.light("short=xe9680-h100,gpus=h200-141gb*7", "amd=xe9680-mi300x", "cloud=aws-g4dn")
    output = run_role(fleet, "gpu_xe9680")
    assert output.count("ends with") == 1
    for said in ("short ends with H200.", "7 of 8 GPUs", "AMD Instinct MI300X", "this host is aws"):
        assert said in output


def test_aws_waits_for_cloud_init_as_long_as_it_is_told_to(fleet):
    hosts = fleet.light(*(f"{name}=aws-g4dn" for name in ("late", "stuck", "hasty", "typo")))
    for host in hosts:
        start_cloud_init(host)
    done = threading.Event()

    def finish_once_looked_at():
        while not done.wait(0.2):
            if sum(hosts[0].calls().values()):
                (hosts[0].root / "run/cloud-init/result.json").write_text("{}")

    threading.Thread(target=finish_once_looked_at, daemon=True).start()
    timeouts = {"stuck": "5", "hasty": 0, "typo": "10m"}
    output = run_role(
        fleet,
        "gpu_aws",
        show="ansible_facts.nvidia.platform.cloud_init",
        hosts={name: {"gpu_platform_cloud_init_timeout": value} for name, value in timeouts.items()},
    )
    done.set()
    assert output.count("ends with") == 2
    for said in ("late ends with done.", "hasty ends with running.", "still running after 5 s", "'10m'"):
        assert said in output


def test_aws_sets_and_records_the_recommended_clocks(fleet):
    host = fleet.light("a=aws-g4dn")
    assert "a ends with True." in run_role(fleet, "gpu_aws", tasks_from="clocks", show="gpu_settings_result.changed")
    assert facts(host)["gpus"][0]["settings"]["application_clocks"] == {"memory": 5001, "graphics": 1590}
    assert "[5001, 1590]" in json.dumps(json.loads((host.root / "etc/gpufleet/state.json").read_text()))


@pytest.mark.exhaustive
@pytest.mark.booted
def test_aws_adopts_a_deep_learning_amis_driver_only_when_asked(fleet):
    asked, unasked = fleet.boot("asked=aws-g4dn,driver=595.91.07", "unasked=aws-g4dn,driver=595.91.07")
    for host in (asked, unasked):
        host.run("mkdir", "-p", "/opt/aws/dlami", check=True)
    output = run_role(fleet, "gpu_aws", hosts={"asked": {"gpu_driver_version": "installed"}})
    assert output.count("ends with T4.") == 2
    drivers = [facts(host, backend="auto")["driver"] for host in (asked, unasked)]
    assert [(driver["loaded"], driver["pinned"]) for driver in drivers] == [
        ("595.91.07", "595.91.07"),
        ("595.91.07", None),
    ]
