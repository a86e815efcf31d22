"""Takes snapshots of simulated hosts and previews them, with the collection's own code. Only Ansible is left out."""

import tempfile

from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.verb import Verb
from ansible_collections.gpufleet.nvidia.plugins.module_utils._variables import TAGS
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._preview.files import file_name
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._preview.planning import preview_host
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._preview.taking import (
    SNAPSHOT_VARIABLES,
    ask_for_snapshot,
    save_taken,
)
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._rollout.first_look import first_look
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._rollout.ledger import Ledger
from support.modules import HostLink
from support.pythons import PROJECT

# Taken from a booted XE9680 that was set up with SAMPLE_INVENTORY. Every later version must read it.
SAMPLE = PROJECT / "tests/unit/preview/format1/xe9680.json"
SAMPLE_INVENTORY = {
    "driver_version": "580.105.08",
    "ecc_enabled": True,
    "mig_layout": [{"gpus": [0, 1], "profiles": {"3g.40gb": 2}}, {"gpus": "all", "enabled": False}],
    "settings": [{"power_limit": 650}],
    "environment_enabled": True,
    "slurm_enabled": True,
    "containers_enabled": True,
}


def take_snapshot(host, folder, declared=None):
    """Returns its file."""
    link = HostLink(host, {name: value for name, value in (declared or {}).items() if name in SNAPSHOT_VARIABLES})
    with tempfile.TemporaryDirectory() as scratch:
        ledger = Ledger(scratch)
        assert ask_for_snapshot(link, ledger, str(folder)) == []
        save_taken(ledger, [host.name], check_mode=False)
    return folder / file_name(host.name)


def preview(snapshot, declared, tags=TAGS, lacking=()):
    return preview_host(declared, list(tags), snapshot, lacking).plan


def live_check(host, declared, tags=TAGS):
    return first_look(HostLink(host, declared), Verb.SETUP, list(tags), check_mode=True)


def summaries(plan):
    return [step["summary"] for step in plan.get("steps", ())]
