import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.machine import Machine
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.platform import read_platform
from gpusim.kernel_tree import _fib_trie, _routes
from gpusim.state import Interface

DMI = "sys/class/dmi/id"
EC2 = {f"{DMI}/sys_vendor": "Amazon EC2\n", f"{DMI}/product_name": "g5.xlarge\n"}


@pytest.fixture
def platform_with(tmp_path, monkeypatch):
    monkeypatch.setenv("GPUFLEET_ROOT", str(tmp_path))

    def read(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(content)
        return read_platform(Machine(), ())

    return read


@pytest.mark.parametrize(
    ("files", "identity"),
    [
        (EC2, ("aws", "g5.xlarge", None)),
        (EC2 | {"opt/aws/dlami/bin/x": ""}, ("aws", "g5.xlarge", "dlami")),
        ({"sys/hypervisor/uuid": "EC2a1b\n", f"{DMI}/product_name": "HVM domU\n"}, ("aws", None, None)),
        ({f"{DMI}/product_name": "PowerEdge XE9680\n"}, ("xe9680", None, None)),
        ({f"{DMI}/product_name": "PowerEdge XE9680L\n"}, ("generic", None, None)),
        ({"etc/systemd/system/lambda-jupyter.service": ""}, ("lambda", None, None)),
        ({"etc/apt/sources.list.d/lambda-repository.list": ""}, ("generic", None, None)),
    ],
)
def test_a_host_is_recognised_from_its_own_files(platform_with, files, identity):
    platform = platform_with(files)
    assert (platform.name, platform.instance_type, platform.image) == identity


@pytest.mark.parametrize(
    ("files", "state"), [(["disabled"], None), (["status.json"], "running"), (["status.json", "result.json"], "done")]
)
def test_cloud_init_runs_from_its_status_until_its_result(platform_with, files, state):
    assert platform_with({f"run/cloud-init/{name}": "{}" for name in files}).cloud_init == state


@pytest.mark.parametrize(
    ("main", "others", "address"),
    [
        ("172.26.135.8/22", {}, "172.26.135.8"),
        ("172.26.135.8/22", {"docker0": "172.17.0.1/16"}, "172.26.135.8"),
        ("172.31.255.9/20", {"ib0": "10.1.0.4/16"}, "172.31.255.9"),
        ("10.19.80.4/20", {"docker0": "172.17.0.1/16"}, "10.19.80.4"),
        ("172.32.0.8/22", {}, None),
        ("172.15.255.8/22", {"docker0": "172.17.0.1/16", "br-0123456789ab": "172.18.0.1/16"}, None),
        ("198.51.100.7/24", {"cni0": "10.244.0.1/24", "tailscale0": "100.64.0.7/10"}, None),
        ("198.51.100.7/24", {"cni0": "10.0.0.1/24", "eth1": "10.8.0.7/24"}, "10.8.0.7"),
    ],
)
def test_the_private_address_is_never_public_nor_a_container_bridges(platform_with, main, others, address):
    gateway = f"{main.rpartition('.')[0]}.1"
    interfaces = [Interface(name=name, address=each) for name, each in others.items()]
    interfaces.append(Interface(name="eth0", address=main, gateway=gateway))
    files = {"proc/net/route": _routes(interfaces), "proc/net/fib_trie": _fib_trie(interfaces)}
    assert platform_with(files).private_ip == address
