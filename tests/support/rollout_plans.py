"""Hosts' plans as the rollout's policy gets them. The arguments are variables, without "gpu_"."""

from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._rollout.limits import limits_in

NOW = 1_800_000_000
DRIVER = "driver on H100"


def well(**declared):
    return {"status": "ok", "rollout": "none", "host": {"gpus": [{}]}, **limits_in(declared, NOW)}


def held(**declared):
    claim = {"kind": "hold", "owner": "operator", "reason": "fan", "since": None}
    return well(**declared) | {"status": "held", "claims": [claim]}


def work(kind=DRIVER, batch_size="100%", **declared):
    return well(**declared) | {
        "status": "would_change",
        "rollout": "queued",
        "steps": [{"resource": "driver", "target": "host", "summary": "install 580", "interrupts": "host"}],
        "findings": [],
        "in_effect": {"batch_size": batch_size},
        "turn": {"kinds": [kind], "busy": False, "boot_id": None, "halt": None, "open": True},
    }
