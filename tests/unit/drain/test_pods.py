import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._drain.model.pods import work_of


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
        (pod(None), "left", "waited for"),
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
