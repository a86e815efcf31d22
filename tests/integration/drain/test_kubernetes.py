"""Against a real kube-apiserver, etcd and kubectl on loopback. Tests play the kubelet and the controllers."""

import contextlib
import json
import os
import secrets
import shlex
import shutil
import socket
import subprocess
import threading
import time

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._drain.census import take_census
from support.data import skip_or_fail
from support.mig import devices
from support.modules import PROJECT, run_playbook
from support.sweeps import further

pytestmark = pytest.mark.slow

GPU = {"resources": {"limits": {"nvidia.com/gpu": 1}}}


def program(name):
    found = shutil.which(name, path=f"{PROJECT}/.cache/tools/bin:{os.environ['PATH']}")
    return found or skip_or_fail(f"{name} is not installed: run `make setup-tests`")


def free_ports(count):
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextlib.contextmanager
def running(folder, name, **options):
    argv = [program(name), *(f"--{key.replace('_', '-')}={value}" for key, value in options.items())]
    with (folder / f"{name}.log").open("w") as log, subprocess.Popen(argv, stdout=log, stderr=log) as process:
        try:
            yield process
        finally:
            process.kill()


class Cluster:
    def __init__(self, folder, port):
        self.kubeconfig = folder / "kubeconfig"
        self.kubectl = [program("kubectl"), f"--cache-dir={folder}/cache"]
        tokens = {user: secrets.token_hex() for user in ("admin", "guest")}
        (folder / "tokens").write_text(f"{tokens['admin']},admin,1,system:masters\n{tokens['guest']},guest,2\n")
        server = {"server": f"https://127.0.0.1:{port}", "certificate-authority": f"{folder}/apiserver.crt"}
        config = {
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": user, "user": {"token": token}} for user, token in tokens.items()],
            "contexts": [{"name": user, "context": {"cluster": "test", "user": user}} for user in tokens],
            "current-context": "admin",
        }
        self.kubeconfig.write_text(json.dumps(config))

    def __call__(self, *arguments, body=None, check=True):
        argv = [*self.kubectl, f"--kubeconfig={self.kubeconfig}", *arguments]
        done = subprocess.run(argv, input=json.dumps(body), capture_output=True, text=True)
        assert not (check and done.returncode), done.stderr
        return done.stdout


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kubernetes")
    client, peer, port = free_ports(3)
    kubectl, store = Cluster(folder, port), f"http://127.0.0.1:{client}"
    subprocess.run(["ssh-keygen", "-q", "-t", "ecdsa", "-m", "PEM", "-N", "", "-f", folder / "key"], check=True)
    with (
        running(
            folder,
            "etcd",
            data_dir=folder / "etcd",
            listen_client_urls=store,
            advertise_client_urls=store,
            listen_peer_urls=f"http://127.0.0.1:{peer}",
        ),
        running(
            folder,
            "kube-apiserver",
            etcd_servers=store,
            bind_address="127.0.0.1",
            advertise_address="127.0.0.1",
            endpoint_reconciler_type="none",
            secure_port=port,
            cert_dir=folder,
            token_auth_file=folder / "tokens",
            authorization_mode="RBAC",
            disable_admission_plugins="ServiceAccount",
            service_account_issuer="test",
            service_account_key_file=folder / "key",
            service_account_signing_key_file=folder / "key",
        ) as server,
    ):
        deadline = time.monotonic() + 180
        while kubectl("get", "--raw=/readyz", check=False) != "ok":
            assert server.poll() is None, (folder / "kube-apiserver.log").read_text()[-3000:]
            assert time.monotonic() < deadline
            time.sleep(0.5)
        yield kubectl


class Node:
    """A light host, with a node and a namespace of the same name."""

    def __init__(self, cluster, fleet, model="aws-g4dn"):
        self.name = f"gpu-{secrets.token_hex(3)}"
        self.cluster, self.host = cluster, fleet.light(f"{self.name}={model}")
        self.record = self.host.root / "var/lib/gpufleet/drain.json"
        self.options = {"method": "kubernetes", "kubectl": cluster.kubectl, "kubeconfig": str(cluster.kubeconfig)}
        # As a kubelet labels it. The server tracks no field managers for an object that was created empty.
        self.create("Node", self.name, metadata={"labels": {"kubernetes.io/hostname": self.name}})
        self.create("Namespace", self.name)
        self.report()

    def report(self, ready="True"):
        """As the kubelet does."""
        boot = (self.host.root / "proc/sys/kernel/random/boot_id").read_text().strip()
        self.set_status(f"node/{self.name}", nodeInfo={"bootID": boot}, conditions=[{"type": "Ready", "status": ready}])

    def kubectl(self, *arguments, **options):
        return self.cluster(f"--namespace={self.name}", *arguments, **options)

    def create(self, kind, name, api="v1", metadata=None, **rest):
        body = {"apiVersion": api, "kind": kind, "metadata": {"name": name, **(metadata or {})}, **rest}
        self.kubectl("create", "--validate=false", "--filename=-", body=body)

    def start_pod(self, name, owner, container=None, node=None, **more):
        owners = [{"apiVersion": "apps/v1", "kind": owner, "name": name, "uid": name, "controller": True}]
        metadata = {"labels": {"app": name}, "ownerReferences": owners if owner else []}
        spec = {
            "nodeName": node or self.name,
            # With no kubelet to confirm it, only this lets an evicted pod disappear.
            "terminationGracePeriodSeconds": 0,
            "containers": [{"name": "main", "image": "none", **(container or {})}],
            **more,
        }
        self.create("Pod", name, metadata=metadata, spec=spec)
        self.set_status(f"pod/{name}", phase="Running", conditions=[{"type": "Ready", "status": "True"}])

    def set_status(self, what, **status):
        self.kubectl("patch", what, "--subresource=status", "--type=merge", "--patch", json.dumps({"status": status}))

    def pods(self):
        return set(self.kubectl("get", "pods", "--output=jsonpath={.items[*].metadata.name}").split())

    def is_tainted(self):
        return "gpufleet" in self.kubectl("get", "node", self.name, "--output=jsonpath={.spec.taints}")

    def has_trace_of_us(self):
        return "gpufleet" in self.kubectl("get", "node", self.name, "--output=json")

    def is_cordoned(self):
        return self.kubectl("get", "node", self.name, "--output=jsonpath={.spec.unschedulable}") == "true"


@pytest.fixture
def node(cluster, fleet):
    return Node(cluster, fleet)


def test_the_role_cordons_from_the_controller_and_evicts_nothing(node, role):
    node.start_pod("web", "ReplicaSet")
    node.start_pod("elsewhere", "Job", GPU, node="another")
    variables = {f"gpu_drain_{key}": value for key, value in node.options.items()}
    # These reach the controller too, where kubectl must still run as the operator.
    variables |= {"ansible_become": True, "ansible_become_user": "nobody", "ansible_become_exe": "false"}

    drained = role("drained", **variables)[node.name]
    assert (drained["rc"], drained["drained_by"], node.is_cordoned()) == (0, "us", True), drained["output"]
    assert f"{node.name} -> localhost" in drained["output"]
    assert node.record.exists()

    assert role("resumed", **variables)[node.name]["rc"] == 0
    assert "gpufleet" not in node.kubectl("get", "node", node.name, "--output=json")
    assert (node.is_cordoned(), node.record.exists(), node.pods()) == (False, False, {"web", "elsewhere"})


def test_other_pods_are_evicted_only_once_the_gpu_pod_has_ended_by_itself(node, stages):
    node.start_pod("train", "StatefulSet", GPU)
    node.start_pod("web", "ReplicaSet")
    node.start_pod("exporter", "DaemonSet", GPU)
    options = node.options | {"evict": "yes"}

    busy = stages(node.host, "drained", options)
    assert (busy["status"], busy["progress"]["waiting_for"]) == ("deferred", [f"pod {node.name}/train"])
    assert node.pods() == {"train", "web", "exporter"}

    node.set_status("pod/train", phase="Succeeded")
    done = stages(node.host, "drained", options)
    assert (done["failed"], done["did"]) == (False, [f"evict pod {node.name}/web"])
    assert node.pods() == {"train", "exporter"}


def test_a_disruption_budget_is_respected(node, stages):
    node.start_pod("db", "StatefulSet")
    node.create("PodDisruptionBudget", "db", "policy/v1", spec={"minAvailable": 1, "selector": {}})
    node.set_status("pdb/db", observedGeneration=1, disruptionsAllowed=0, currentHealthy=1, desiredHealthy=1)
    options = node.options | {"evict": True}

    held = stages(node.host, "drained", options)
    assert (held["status"], held["did"], node.pods()) == ("deferred", [f"drain {node.name}"], {"db"})
    assert "disruption budget" in held["msg"]

    node.set_status("pdb/db", disruptionsAllowed=1, currentHealthy=2)
    assert not stages(node.host, "drained", options)["failed"]
    assert node.pods() == set()


@pytest.mark.parametrize("evict", [False, True])
def test_pods_that_nothing_would_replace_are_waited_for(node, stages, evict):
    owners = {"bare": None, "master": "PyTorchJob", "ray": "RayCluster", "step": "Workflow"}
    for name, owner in owners.items():
        node.start_pod(name, owner)
    held = stages(node.host, "drained", node.options | {"evict": evict})
    assert (held["status"], node.pods()) == ("deferred", set(owners))
    assert [each.split()[1] for each in held["progress"]["waiting_for"]] == [f"{node.name}/{name}" for name in owners]

    for name in owners:
        node.set_status(f"pod/{name}", phase="Succeeded")
    assert not stages(node.host, "drained", node.options | {"evict": evict})["failed"]


@pytest.mark.exhaustive
def test_without_eviction_pods_stay_only_as_far_as_their_budget_allows(node, stages):
    other = f"other-{node.name}"
    node.create("Node", other)
    for name, where in (("db-0", node.name), ("db-1", node.name), ("db-2", other)):
        node.start_pod(name, "StatefulSet", node=where)
    node.create("PodDisruptionBudget", "db", "policy/v1", spec={"minAvailable": 1, "selector": {}})

    def drained(allowed):
        node.set_status("pdb/db", observedGeneration=1, disruptionsAllowed=allowed, currentHealthy=3, desiredHealthy=1)
        return stages(node.host, "drained", node.options)

    assert f"pod {node.name}/db-0 (the disruption budget db " in drained(1)["msg"]
    assert not drained(2)["failed"]
    # Another host of the rollout is about to take the third one down.
    node.kubectl("annotate", "node", other, "gpufleet.nvidia/drain=x")
    assert drained(2)["status"] == "deferred"
    assert not drained(3)["failed"]
    assert node.pods() == {"db-0", "db-1", "db-2"}


@pytest.mark.exhaustive
def test_a_taint_of_ours_keeps_the_node_out_while_an_administrator_has_the_cordon(node, stages):
    node.kubectl("cordon", node.name)
    assert (stages(node.host, "drained", node.options)["drained_by"], node.is_tainted()) == ("us", True)
    assert stages(node.host, "resumed", node.options)["drained_by"] == "others"
    assert (node.is_cordoned(), node.has_trace_of_us()) == (True, False)

    stages(node.host, "drained", node.options)
    node.kubectl("uncordon", node.name)
    assert (stages(node.host, "drained", node.options, then="confirm")["drained_by"], node.is_tainted()) == ("us", True)
    assert stages(node.host, "resumed", node.options)["did"] == [f"resume {node.name}"]
    assert (node.is_cordoned(), node.has_trace_of_us()) == (False, False)


def test_a_census_tells_who_has_a_node_out(node, stages):
    def standing():
        nodes = take_census(node.options, [])["nodes"]
        found = next(each for each in nodes if each["name"] == node.name)
        return found["has_gpus"], found["is_out"], found["may_be_ours"], found["by"]

    assert standing() == (False, False, False, "")
    node.set_status(f"node/{node.name}", capacity={"nvidia.com/gpu": "1"})
    node.report(ready="Unknown")
    assert standing() == (True, True, False, "Kubernetes")
    stages(node.host, "drained", node.options)
    assert standing() == (True, True, True, "gpufleet")
    node.kubectl("uncordon", node.name)
    node.kubectl("cordon", node.name)
    assert standing()[:3] == (True, True, False)


def test_a_node_is_uncordoned_only_once_its_kubelet_has_reported_in_this_boot(node, stages):
    def objection():
        result = stages(node.host, "resumed", node.options, hurried=True)
        assert (result["status"], node.is_cordoned(), node.record.exists()) == ("failed", True, True)
        return result["msg"]

    stages(node.host, "drained", node.options)
    node.host.reboot()
    assert "has not reported to Kubernetes since the host booted. Look at" in objection()
    node.report(ready="Unknown")
    assert "it is not Ready" in objection()

    # It has just died, and Kubernetes has not noticed yet.
    node.report()
    lease = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": node.name}}

    def renew():
        spec = {"renewTime": time.strftime("%Y-%m-%dT%H:%M:%S.000000Z", time.gmtime())}
        node.cluster("apply", "--validate=false", "-n=kube-node-lease", "--filename=-", body=lease | {"spec": spec})

    renew()
    time.sleep(1)
    assert "has stopped renewing its lease" in objection()
    later = threading.Timer(3, renew)
    resumed = stages(node.host, "resumed", node.options, before={"resume": lambda: later.ident or later.start()})
    assert (resumed["failed"], node.is_cordoned()) == (False, False)


@pytest.mark.parametrize("takeover", ["uncordon NODE, cordon NODE", "annotate node NODE gpufleet.nvidia/drain-"])
def test_a_cordon_that_an_administrator_took_over_stays(node, stages, takeover):
    stages(node.host, "drained", node.options)
    for command in takeover.replace("NODE", node.name).split(","):
        node.kubectl(*command.split())
    assert "stays drained" in stages(node.host, "resumed", node.options)["msg"]
    assert (node.is_cordoned(), node.record.exists(), node.has_trace_of_us()) == (True, False, False)


def test_the_hosts_own_name_comes_before_the_inventorys(node, stages):
    node.create("Node", f"own-{node.name}")
    hostname = node.host.root / "proc/sys/kernel/hostname"
    hostname.parent.mkdir(parents=True, exist_ok=True)
    hostname.write_text(f"OWN-{node.name}.example.com\n")
    assert stages(node.host, "drained", node.options)["did"] == [f"drain own-{node.name}"]
    assert not node.is_cordoned()


@pytest.mark.parametrize(
    ("change", "cause"), [({"node": "nobody"}, "gpu_drain_node"), ({"context": "guest"}, "Forbidden")]
)
def test_an_unknown_node_or_a_lack_of_rights_is_refused(node, stages, change, cause):
    result = stages(node.host, "drained", node.options | change)
    assert (result["status"], cause in result["msg"]) == ("refused", True)
    assert (node.is_cordoned(), node.record.exists()) == (False, False)


class DevicePlugin(threading.Thread):
    """Plays the DaemonSet's controller and the kubelet. The plugin reads the devices once, when it starts."""

    def __init__(self, node, sharing):
        super().__init__(daemon=True)
        self.node, self.sharing, self.ended = node, sharing, threading.Event()
        self.start_plugin()

    def start_plugin(self):
        self.node.start_pod("plugin", "DaemonSet", {"image": "nvcr.io/nvidia/k8s-device-plugin:v0.18.0"})
        slices = len(devices(self.node.host)) * self.sharing
        offered = {"nvidia.com/gpu": "0" if slices else str(self.sharing), "nvidia.com/mig-3g.40gb": str(slices)}
        self.node.set_status(f"node/{self.node.name}", allocatable=offered)

    def run(self):
        while not self.ended.wait(0.2):
            if "plugin" not in self.node.pods() and not self.node.is_tainted():
                self.start_plugin()


@pytest.mark.parametrize(("sharing", "comes_back"), [(4, True), further(1, False)])
def test_the_device_plugin_is_away_during_a_mig_change_and_advertises_before_the_uncordon(
    cluster, fleet, sharing, comes_back
):
    node = Node(cluster, fleet, "lambda-h100-pcie")
    node.start_pod("cni", "DaemonSet")
    plugin = DevicePlugin(node, sharing)
    if comes_back:
        plugin.start()
    seen = fleet.folder / "seen"
    argv = [*cluster.kubectl, f"--kubeconfig={cluster.kubeconfig}", "get", "pods", f"-n={node.name}", "-o=name"]
    look = {"ansible.builtin.shell": f"{shlex.join(argv)} >>{seen}", "delegate_to": "localhost", "become": False}
    (fleet.folder / "look.yml").write_text(json.dumps([look]))
    variables = {f"gpu_drain_{key}": value for key, value in node.options.items()}
    variables |= dict.fromkeys(("gpu_tasks_before", "gpu_tasks_after"), str(fleet.folder / "look.yml"))
    run = run_playbook(fleet, gpu_mig_layout=[{"profiles": {"3g": 2}}], gpu_busy_timeout=0, **variables)
    plugin.ended.set()
    assert (seen.read_text().split(), node.is_tainted()) == (["pod/cni"] * 2, False), run.output
    assert (run.statuses[node.name], node.is_cordoned()) == (("changed", False) if comes_back else ("failed", True))
    assert comes_back or "it advertises 1 gpu, and the host has 2 3g.40gb" in run.table[node.name][1]


@pytest.mark.parametrize("comes_back", [True, further(False)])
def test_the_dra_plugin_is_restarted_after_the_claims_end_and_before_the_return(cluster, fleet, stages, comes_back):
    node = Node(cluster, fleet, "lambda-h100-pcie")
    plugin = {"image": "registry.example/mirror/gpus:1", "command": ["bash", "-c"], "args": ["gpu-kubelet-plugin -v 4"]}
    claims = {"resourceClaims": [{"name": "gpu", "resourceClaimName": "gpu"}]}
    node.start_pod("a-plugin", "DaemonSet", plugin)
    first = node.kubectl("get", "pod", "a-plugin", "--output=jsonpath={.metadata.uid}")
    node.start_pod("dcgm-exporter", "DaemonSet", **claims)
    node.start_pod("serve", "ReplicaSet", **claims)
    node.kubectl("cordon", node.name)  # So the drain is a taint, which would keep the new pod away.
    assert (stages(node.host, "drained", node.options)["status"], len(node.pods())) == ("deferred", 3)
    stages(node.host, "resumed", node.options)

    def start_again():
        while not ended.wait(0.5):
            if "a-plugin" not in node.pods() and not node.is_tainted():
                return node.start_pod("a-plugin", "DaemonSet", plugin)
        return None

    node.set_status("pod/serve", phase="Succeeded")
    ended = threading.Event()
    if comes_back:
        threading.Thread(target=start_again, daemon=True).start()
    variables = {f"gpu_drain_{key}": value for key, value in node.options.items()}
    run = run_playbook(fleet, gpu_mig_layout=[{"profiles": {"3g": 2}}], gpu_busy_timeout=0, **variables)
    ended.set()
    expected = ("changed", False) if comes_back else ("failed", True)
    assert (run.statuses[node.name], node.is_tainted()) == expected, run.output
    assert (node.pods() - {"serve"}, node.is_cordoned()) == ({"a-plugin"} if comes_back else set(), True)
    assert node.kubectl("get", "pods", "--output=jsonpath={..uid}").count(first) == 0
    assert comes_back or "DRA kubelet plugin is not ready again" in run.table[node.name][1]


@pytest.mark.exhaustive
def test_a_hold_gives_its_reason_to_the_cordon_and_waits_for_no_pod(node, fleet):
    node.start_pod("train", "Job", GPU)
    drain = {f"gpu_drain_{name}": value for name, value in node.options.items()}
    for reason, shown in (("noisy fan", "noisy fan"), ("Bob's DIMM", "noisy fan; Bob's DIMM")):
        run = run_playbook(fleet, gpu_hold=reason, **drain)
        assert (run.rc, run.statuses, node.is_cordoned(), node.pods()) == (0, {node.name: "held"}, True, {"train"})
        assert f"gpufleet hold: {shown}" in node.kubectl("get", "node", node.name, "--output=json")
    assert (run_playbook(fleet, gpu_hold=False, **drain).statuses, node.is_cordoned()) == (
        {node.name: "changed"},
        False,
    )
