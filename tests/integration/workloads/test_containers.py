import json
import re

import pytest
from support.driver_hosts import DriverHost, summaries
from support.modules import facts
from support.sweeps import further
from support.turns import converge
from support.workloads import CONTAINER_ID, hand_over, start_container, turned_down, write

# dockerd starts inside a simulated host only if it leaves the network and overlay mounts alone.
DOCKER = {"bridge": "none", "ip-forward": False, "iptables": False, "storage-driver": "vfs"}
RUN_CONTAINER = f"systemd-run --quiet --unit=docker-{CONTAINER_ID} --slice=system --scope sleep 600 >/dev/null 2>&1 &"


def with_runtimes(fleet, *programs, running=False):
    host = fleet.light("a=aws-g4dn")
    for program in programs:
        write(host, f"/usr/bin/{program}").chmod(0o755)
    if running:
        write(host, "/usr/bin/systemctl", "#!/bin/sh\n").chmod(0o755)
        (host.root / "run/systemd/system").mkdir(parents=True)
    return host


def test_docker_is_preferred_to_the_containerd_that_comes_with_it_and_keeps_its_settings(fleet):
    host = with_runtimes(fleet, "dockerd", "containerd")
    file = write(host, "/etc/docker/daemon.json", '{"data-root": "/data"}')
    hand_over(host, containers_enabled=True)
    config = json.loads(file.read_text())
    assert (config["data-root"], list(config["runtimes"])) == ("/data", ["nvidia"])
    assert not (host.root / "etc/containerd").exists()
    assert hand_over(host, containers_runtimes="containerd")["changed"]
    assert not hand_over(host, containers_runtimes="containerd,docker")["changed"]


def test_podman_needs_only_the_specification(fleet):
    steps = hand_over(with_runtimes(fleet, "podman"), containers_runtimes=["podman"])["steps"]
    assert {step["resource"] for step in steps} == {"cdi"}


def test_a_missing_runtime_and_a_broken_configuration_are_refused(fleet):
    host = with_runtimes(fleet, "dockerd")
    assert "podman, which is not installed" in turned_down(host, containers_runtimes="podman")
    write(host, "/etc/docker/daemon.json", '{"debug": true,}')
    assert "daemon.json is not valid JSON" in turned_down(host, containers_enabled=True, environment_enabled=True)


@pytest.mark.parametrize(
    "group",
    [
        "/system.slice/docker-{}.scope",
        "/docker/{}",
        "/machine.slice/libpod-{}.scope/container",
        "/kubepods.slice/kubepods-pod12_ab.slice/cri-containerd-{}.scope",
        "/kubepods/burstable/pod12-ab/{}",
    ],
)
def test_no_runtime_restarts_under_a_gpu_container_without_consent(fleet, group):
    host = with_runtimes(fleet, "containerd", running=True)
    start_container(host, group)
    assert CONTAINER_ID[:12] in turned_down(host, "deferred", containers_enabled=True)


def test_a_container_without_gpus_blocks_a_restart_whatever_the_file_says(fleet):
    host = with_runtimes(fleet, "dockerd", running=True)
    start_container(host, "/docker/{}", gpus=False)
    assert "gpu_allow_reload" in turned_down(host, "deferred", containers_enabled=True)
    write(host, "/etc/docker/daemon.json", '{"live-restore": true}')
    assert "gpu_allow_reload" in turned_down(host, "deferred", containers_enabled=True)


def test_a_daemon_that_cannot_be_asked_is_reported(fleet):
    host = with_runtimes(fleet, "dockerd", running=True)
    write(host, "/etc/docker/daemon.json", '{"runtimes": {"nvidia": {}}}')
    assert any("does not tell" in warning for warning in hand_over(host, containers_enabled=True)["warnings"])


def test_consent_does_not_extend_to_killing_a_job(fleet):
    host = with_runtimes(fleet, "dockerd", running=True)
    host.inject("busy", gpu=0, pid=7001)
    start_container(host, "/system.slice/docker-{}.scope", pid=7001)
    assert "would kill" in turned_down(host, "deferred", containers_enabled=True, allow_reload=True)


def service_writes(host):
    return [(entry["action"], *entry["units"]) for entry in host.writes() if entry["kind"] == "service"]


def succeed(host, **options):
    result = host.module("handover", **options)
    assert not result["failed"], result["msg"]
    return result


@pytest.mark.booted
def test_the_real_docker_gets_the_runtime_and_nothing_reloads_under_a_container_without_consent(fleet):
    host = DriverHost(fleet, "a=aws-g4dn,with=docker.io")
    host.sh("apt-get purge --yes --autoremove nvidia-container-toolkit")
    host.sh(f"mkdir -p /etc/docker; echo '{json.dumps(DOCKER)}' >/etc/docker/daemon.json")
    host.sh("systemctl stop docker; systemctl reset-failed; systemctl start docker")
    host.sh(f"{RUN_CONTAINER}\nuntil systemctl is-active --quiet docker-{CONTAINER_ID}.scope; do sleep 0.1; done")

    host.writes()
    result = host.module("handover", containers_enabled=True)
    assert (result["status"], host.writes()) == ("deferred", [])
    assert "reloads systemd" in result["msg"]

    succeed(host, containers_enabled=True, allow_reload=True)
    assert {("daemon-reload",), ("restart", "docker.service")} <= set(service_writes(host))
    assert "nvidia" in json.loads(host.sh("docker info --format '{{json .Runtimes}}'"))
    assert (succeed(host, containers_enabled=True)["steps"], host.writes()) == ([], [])

    # A configuration that Docker rejects is taken back.
    host.sh(f"echo '{json.dumps(DOCKER)}' >/etc/docker/daemon.json")
    host.sh("""printf '#!/bin/sh\\necho {\\\\"unknown\\\\": 1} >/etc/docker/daemon.json' >/usr/bin/nvidia-ctk""")
    result = host.module("handover", containers_enabled=True, allow_reload=True)
    assert "The configuration of docker is as it was." in result["msg"]
    assert (json.loads(host.sh("cat /etc/docker/daemon.json")), host.is_active("docker")) == (DOCKER, True)


@pytest.mark.booted
def test_real_daemons_that_started_before_their_configuration_are_restarted(fleet):
    host = DriverHost(fleet, "a=aws-g4dn,with=docker.io")
    both = {"containers_runtimes": ["docker", "containerd"]}
    host.sh(f"mkdir -p /etc/docker; echo '{json.dumps(DOCKER | {'live-restore': True})}' >/etc/docker/daemon.json")
    host.sh("systemctl stop docker; systemctl reset-failed; systemctl start docker")
    host.sh("for each in docker containerd; do nvidia-ctk runtime configure --runtime=$each; done")
    assert "nvidia" not in host.sh("docker info --format '{{json .Runtimes}}'")

    result = succeed(host, **both)
    assert summaries(result)[:2] == ["docker: restart the daemon", "containerd: restart the daemon"]
    assert "nvidia" in host.sh("docker info --format '{{json .Runtimes}}'")
    again = succeed(host, **both)
    assert (again["steps"], again["warnings"]) == ([], [])


@pytest.mark.booted
@pytest.mark.parametrize("system", ["ubuntu", further("rocky")])
def test_the_toolkit_moves_to_a_version_and_the_driver_stays(fleet, system):
    host = DriverHost(fleet, f"a=aws-g4dn,os={system}")
    driver = host.driver_packages()
    assert "On offer: 1.18.0, 1.20.1" in host.module("handover", containers_toolkit_version="1.19.0")["msg"]
    for version in ("1.20.1", "1.18.0"):
        succeed(host, containers_toolkit_version=version)
        assert {each for name, each in host.packages().items() if "container" in name} == {version}
    assert host.driver_packages() == driver


@pytest.mark.exhaustive
@pytest.mark.booted
def test_nvidias_repository_is_added_only_once_the_driver_is_pinned(fleet):
    host = DriverHost(fleet, "a=aws-g4dn,source=ubuntu,driver=535.261.03")
    options = {
        "containers_enabled": True,
        "repository_url": "http://127.0.0.1/compute/cuda/repos",
        "repository_key_fingerprint": host.sh("cat /usr/share/gpusim/fingerprint"),
    }
    assert "unpinned driver" in host.module("handover", **options)["msg"]
    host.driver(version="installed")
    assert "add the repository" in summaries(succeed(host, **options))[0]
    assert (host.packages()["nvidia-container-toolkit"], host.driver_versions()) == ("1.20.1", {"535.261.03"})


@pytest.mark.booted
def test_driver_packages_do_not_reload_systemd_under_a_gpu_container(fleet):
    host = DriverHost(fleet, "a=xe9680-h100")
    host.sh("apt-get -qy remove nvidia-fabricmanager")
    host.reboot()  # Otherwise it has run, and its next start takes a reset.
    host.sh(RUN_CONTAINER)
    host.sh(f"until systemctl is-active --quiet docker-{CONTAINER_ID}.scope; do sleep 0.1; done")
    assert "reloads systemd" in host.unmet("deferred", version="installed")
    assert host.driver(version="installed", allow_reload=True)["changed"]


@pytest.mark.exhaustive
@pytest.mark.booted
def test_a_real_container_gets_the_device_files_of_its_slice_and_no_others(fleet):
    host = fleet.boot("a=generic,gpus=h100-80gb-sxm*2,with=podman+crun")
    wanted = {
        "mig_layout": [{"profiles": {"3g": 1, "2g": 1}}],
        "containers_runtimes": ["podman"],
        "environment_enabled": True,
    }
    assert converge(host, wanted)["status"] == "changed"
    found = facts(host)
    (device,) = (each for each in found["devices"] if (each["gpu"], each["profile"]) == (1, "3g.40gb"))
    minor, table = found["gpus"][1]["minor"], host.run("cat", "/proc/driver/nvidia-caps/mig-minors").stdout
    guards = re.findall(rf"^gpu{minor}/gi{device['gpu_instance_id']}/(?:ci0/)?access (\d+)", table, re.M)
    # The host's own /usr stands in for an image, and the container makes no network and no control group.
    script = """
        mkdir -p /srv/root/usr && cd /srv/root && for top in bin lib lib64; do ln -s usr/$top $top; done
        set -a; . /etc/gpufleet/env/gpu1-3g.40gb-at*.env
        podman --root=/srv/storage --runroot=/run/storage --tmpdir=/run/podman-tmp --storage-driver=vfs \\
          --events-backend=none --cgroup-manager=cgroupfs --runtime=crun run --rm --cgroups=disabled --network=host \\
          --volume /usr:/usr:ro --device "$GPUFLEET_CDI_DEVICE" --env GPUFLEET_MEMORY_MIB --rootfs /srv/root \\
          sh -c 'echo $GPUFLEET_MEMORY_MIB; find /dev -name "nvidia*" -type c'
    """
    done = host.run("sh", "-c", script)
    assert done.returncode == 0, done.stderr
    memory, *files = done.stdout.split()
    control = {"/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools"}
    assert set(files) == {*control, f"/dev/nvidia{minor}", *(f"/dev/nvidia-caps/nvidia-cap{each}" for each in guards)}
    assert (len(guards), int(memory)) == (2, device["memory_mib"])
