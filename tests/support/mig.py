"""Looks at a host's MIG layout through nvidia-smi, and builds observed GPUs for the planner."""

import re

from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.gpu import (
    Gpu,
    Instance,
    MigDevice,
    MigProfile,
    Mode,
    Process,
)
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.host import DriverState, Host

BALANCED = {"3g.40gb": 1, "2g.20gb": 1, "1g.10gb": 2}
BALANCED_PLACED = ["2g.20gb@0", "1g.10gb@2", "1g.10gb@3", "3g.40gb@4"]


def placed(host, gpu=0):
    """The GPU instances, as "profile@start" in order of position."""
    table = host.run("nvidia-smi", "mig", "-i", gpu, "-lgi").stdout
    rows = re.findall(r"MIG (\S+) +\d+ +\d+ +(\d+):\d+", table)
    return [f"{name}@{start}" for name, start in sorted(rows, key=lambda row: int(row[1]))]


def devices(host):
    """Each MIG device's profile, by its UUID."""
    listing = host.run("nvidia-smi", "-L").stdout
    return {uuid: name for name, uuid in re.findall(r"MIG (\S+) +Device +\d+: \(UUID: (\S+)\)", listing)}


def query(host, field):
    """One field of every GPU."""
    return host.run("nvidia-smi", f"--query-gpu={field}", "--format=csv,noheader", check=True).stdout.splitlines()


def modes(host, kind="mig"):
    return query(host, f"{kind}.mode.current,{kind}.mode.pending")


def split(host, gpu, *instances):
    """Turn MIG on and create "profile@start" instances with nvidia-smi, as an administrator would."""
    host.run("nvidia-smi", "-i", gpu, "-mig", "1", check=True)
    if instances:
        host.run("nvidia-smi", "mig", "-i", gpu, "-cgi", ",".join(instances).replace("@", ":"), "-C", check=True)


def reference_profiles(model):
    """A model of mig_profiles.json, as the planner's profiles."""
    return tuple(
        MigProfile(
            row["name"],
            row["profile_id"],
            row["max_instances"],
            (*row["placements"]["starts"],),
            row["placements"]["size"],
        )
        for row in model["profiles"]
    )


def observed(profiles, layout, busy=(), count=1):
    """A host whose GPUs have `layout`, a list of (profile, start), with jobs on the instances at the `busy` starts."""
    instances = tuple(
        Instance(start + 1, profile.name, start, profile.size)
        for profile, start in sorted(layout, key=lambda item: item[1])
    )
    gpus = tuple(
        Gpu(
            f"0000:{index + 1:02x}:00.0",
            index=index,
            compute_capability="9.0",
            mig=Mode(True, True),
            profiles=profiles,
            instances=instances,
            mig_devices=tuple(MigDevice(n, None, each.profile, each.id, 0, None) for n, each in enumerate(instances)),
            processes=tuple(Process(100 + start, "job", start + 1, 0) for start in busy),
        )
        for index in range(count)
    )
    return Host(driver=DriverState("ok"), gpus=gpus)
