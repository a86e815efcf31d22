"""The real PyTorch, over a real network between booted hosts."""

import threading

import pytest
from gpusim.host.network import connect_hosts
from support.acceptance import accept, stages
from support.pytorch import real_pytorch

pytestmark = pytest.mark.booted
NAMES = ("a", "throttled", "b", "c", "cut")


def limit(host, rate):
    host.run(
        "tc", "qdisc", "add", "dev", "lan0", "root", "tbf", "rate", rate, "burst", "64kb", "latency", "1s", check=True
    )


def test_two_hosts_pass_over_the_link_between_them(fleet):
    pytorch = real_pytorch()
    fleet.boot(*(f"{name}=generic,share={pytorch}" for name in "ab"))
    connect_hosts(fleet.folder)
    run, report = accept(
        fleet,
        hosts={name: {"gpu_private_ip": f"198.18.0.{number}"} for number, name in enumerate("ab", 1)},
        gpu_accept_pytorch=f"/opt/{pytorch.name}",
        gpu_accept_backend="gloo",
        gpu_accept_message_mib=1,
    )
    assert run.statuses == {"a": "ok", "b": "ok"}, run.output
    for name in "ab":
        figures = [each["median"] for each in report[name]["benchmark"]["after"] if "all_reduce" in each["metric"]]
        # Gloo leaves the GPUs out, so no more than a part is proved.
        assert (stages(report[name])["pairs"], min(figures) > 0) == ("partial", True)


@pytest.mark.exhaustive
def test_the_throttled_host_and_the_cut_one_are_named_and_the_rest_pass_together(fleet):
    pytorch = real_pytorch()
    hosts = fleet.boot(*(f"{name}=generic,share={pytorch}" for name in NAMES))
    connect_hosts(fleet.folder)
    # With every link held to a rate, the figures do not depend on how busy this machine is.
    for host in hosts:
        limit(host, "4mbit" if host.name == "throttled" else "40mbit")
    hosts[-1].run("ip", "link", "set", "lan0", "down", check=True)
    listeners, done = set(), threading.Event()

    def watch_listeners():
        while not done.wait(1):
            lines = hosts[0].run("ss", "-Hltnp").stdout.splitlines()
            listeners.update(line.split()[3].rpartition(":")[0] for line in lines if "python" in line)

    watcher = threading.Thread(target=watch_listeners)
    watcher.start()
    try:
        run, report = accept(
            fleet,
            "--forks=2",
            hosts={name: {"gpu_private_ip": f"198.18.0.{number}"} for number, name in enumerate(sorted(NAMES), 1)},
            gpu_accept_pytorch=f"/opt/{pytorch.name}",
            gpu_accept_backend="gloo",
            gpu_accept_message_mib=1,
            gpu_accept_timeout=45,
            gpu_accept_tolerance=60,
        )
    finally:
        done.set()
        watcher.join()
    assert run.statuses == {name: "failed" if name in ("throttled", "cut") else "ok" for name in NAMES}, run.output
    assert "This host's links are at fault" in report["throttled"]["msg"]
    assert "This host's links are at fault" in report["cut"]["msg"]
    assert [stages(report[name])["together"] for name in NAMES] == [
        "partial",
        "not_run",
        "partial",
        "partial",
        "not_run",
    ]
    # Bus bandwidth is what each link carries, so the limit of 40 Mbit/s bounds it for any number of hosts.
    figures = [each["median"] for each in report["a"]["benchmark"]["after"] if each["metric"].startswith("all_reduce")]
    assert [0.001 < each < 0.0056 for each in figures] == [True, True]
    assert listeners == {"198.18.0.1"}
    for host in hosts:
        assert "python" not in host.run("sh", "-c", "cat /proc/[0-9]*/comm").stdout
        assert not host.run("sh", "-c", "ls /run/gpufleet-accept*").stdout
    assert (fleet.folder / "report/report.html").read_text().count("no result") >= 2
