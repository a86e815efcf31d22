"""Times the MIG planner for eight GPUs, on the model with the most arrangements."""

import itertools
import random
import statistics
import time

from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.consent import Consent
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.gpu import MigProfile
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.host import DriverState, Host
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.mig.model import parse_layout
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.mig.plan import demand, placement
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.mig.plan.steps import plan_mig
from gpusim.models import load_gpu_type
from support.mig import observed

HARDEST = "rubin-vr-nvl72"


def profiles_of(gpu_type):
    rows = load_gpu_type(gpu_type).profiles
    return tuple(MigProfile(row.name, row.id, row.max_count, tuple(row.starts), row.size) for row in rows)


def random_layout(profiles, rng):
    layout, used = [], set()
    for profile in rng.choices(profiles[:8], k=12):
        start = rng.choice(profile.starts)
        units = set(range(start, start + profile.size))
        if not units & used and sum(each is profile for each, _ in layout) < profile.max_instances:
            layout.append((profile, start))
            used |= units
    return layout


def milliseconds(profiles, wanted, rng):
    """Every GPU starts from another layout, and nothing is cached."""
    gpus = [observed(profiles, random_layout(profiles, rng), count=8).gpus[index] for index in range(8)]
    host, layout = Host(driver=DriverState("ok"), gpus=tuple(gpus)), parse_layout({"profiles": wanted})
    for module in (placement, demand):
        for function in vars(module).values():
            getattr(function, "cache_clear", lambda: None)()
    started = time.process_time()
    plan = plan_mig(host, layout, Consent())
    return None if plan.refusals else (time.process_time() - started) * 1000


def main():
    profiles, rng = profiles_of(HARDEST), random.Random(1)
    small = [profile for profile in profiles if profile.slices <= 2]
    counts = itertools.product(*(range(profile.max_instances + 1) for profile in small))
    layouts = [
        {profile.name: count for profile, count in zip(small, each, strict=True)}
        for each in counts
        if sum(count * profile.size for profile, count in zip(small, each, strict=True)) <= 8
    ]
    timed = [(taken, wanted) for wanted in layouts if (taken := milliseconds(profiles, wanted, rng)) is not None]
    slowest = sorted(timed, key=lambda item: -item[0])[:10]
    worst = max(statistics.median(milliseconds(profiles, wanted, rng) for _ in range(5)) for _, wanted in slowest)
    print(f"Planning 8 GPUs ({HARDEST}), {len(timed)} layouts of 1g and 2g profiles, CPU time:")
    print(f"  median {statistics.median(taken for taken, _ in timed):.1f} ms, worst {worst:.1f} ms (target: 50 ms)")


main()
