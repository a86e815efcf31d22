import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._drain.model.pods import (
    budgets_over,
    dra_plugins,
    gpu_agents,
    over_budget,
    work_of,
)


def pod(owner="ReplicaSet", phase="Running", annotations=(), **spec):
    owners = [{"kind": owner, "controller": True}] if owner else []
    metadata = {"namespace": "ns", "name": "p", "ownerReferences": owners, "annotations": dict.fromkeys(annotations)}
    return {"metadata": metadata, "spec": {"containers": [{}], **spec}, "status": {"phase": phase}}


def limit(resource, amount="1"):
    return [{}, {"resources": {"limits": {resource: amount}}}]


@pytest.mark.parametrize(
    ("given", "by_default", "with_evict"),
    [
        (pod(containers=limit("nvidia.com/gpu")), "waited for", "waited for"),
        (pod(containers=limit("nvidia.com/mig-1g.10gb"), phase="Pending"), "waited for", "waited for"),
        (pod(initContainers=limit("nvidia.com/gpu")), "waited for", "waited for"),
        (pod(runtimeClassName="nvidia"), "waited for", "waited for"),
        (pod(resourceClaims=[{"name": "gpu"}]), "waited for", "waited for"),
        (pod("Job"), "waited for", "waited for"),
        (pod(None), "waited for", "waited for"),
        (pod("PyTorchJob"), "waited for", "waited for"),
        (pod("RayCluster"), "waited for", "waited for"),
        (pod("Workflow"), "waited for", "waited for"),
        (pod("StatefulSet"), "left", "evicted"),
        (pod(containers=limit("cpu")), "left", "evicted"),
        (pod(containers=limit("nvidia.com/gpu", "0")), "left", "evicted"),
        (pod("DaemonSet", containers=limit("nvidia.com/gpu")), "left", "left"),
        (pod("Node", annotations=["kubernetes.io/config.mirror"]), "left", "left"),
        (pod("Job", "Failed"), "left", "left"),
    ],
)
def test_what_becomes_of_a_pod(given, by_default, with_evict):
    fates = {(1, 0): "waited for", (0, 1): "evicted", (0, 0): "left"}
    works = [work_of([given], evict=evict) for evict in (False, True)]
    assert [fates[len(work.jobs), len(work.evictable)] for work in works] == [by_default, with_evict]


def budget(selector, allowed=0, namespace="ns", observed=1):
    metadata = {"namespace": namespace, "name": "b", "generation": 1}
    status = {"disruptionsAllowed": allowed, "observedGeneration": observed}
    return {"metadata": metadata, "spec": {"selector": selector}, "status": status}


def rule(key, operator, *values):
    return {"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}


@pytest.mark.parametrize(
    ("given", "protected"),
    [
        (budget({}), True),
        (budget(None), False),
        (budget({}, namespace="other"), False),
        (budget({}, allowed=1), False),
        (budget({}, allowed=1, observed=0), True),
        (budget({"matchLabels": {"app": "db"}}), True),
        (budget({"matchLabels": {"app": "db", "tier": "x"}}), False),
        (budget(rule("app", "In", "web", "db")), True),
        (budget(rule("app", "NotIn", "db")), False),
        (budget(rule("tier", "NotIn", "db")), True),
        (budget(rule("app", "Exists")), True),
        (budget(rule("app", "DoesNotExist")), False),
    ],
)
def test_which_budgets_protect_a_pod(given, protected):
    database = pod()
    database["metadata"]["labels"] = {"app": "db"}
    assert bool(over_budget(budgets_over([database], [given]), [database], [])) == protected
    database["status"]["conditions"] = [{"type": "Ready", "status": "False"}]
    assert over_budget([given], [database], []) == ()


@pytest.mark.parametrize(
    ("container", "is_plugin"),
    [
        ({"image": "nvcr.io/nvidia/k8s-dra-driver-gpu:v25.8.0"}, True),
        ({"image": "nvcr.io/nvidia/cloud-native/k8s-dra-driver:v0.1.0"}, True),
        ({"image": "registry.k8s.io/dra-driver-nvidia/dra-driver-nvidia-gpu:v0.4.0"}, True),
        ({"image": "mirror/gpus", "command": ["bash", "-c"], "args": ["set -e\ngpu-kubelet-plugin -v 4"]}, True),
        ({"image": "registry.k8s.io/dra-driver-cpu/dra-driver-cpu:v0.1.0"}, False),
        ({"image": "collector", "args": ["--scrape=dcgm"]}, False),
    ],
)
def test_the_dra_plugin_is_known_by_its_image_or_its_program(container, is_plugin):
    given = pod("DaemonSet", containers=[container])
    given["metadata"]["uid"] = "1"
    assert (bool(gpu_agents([given])), bool(dra_plugins([given]))) == (is_plugin, is_plugin)
