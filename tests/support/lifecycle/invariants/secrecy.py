"""Where the secrets of the site's inventory may go."""

import json

from support.lifecycle.site import ACCEPTANCE_SECRET, HEAD, SCHEDULER_SECRET

_SECRETS = (SCHEDULER_SECRET, ACCEPTANCE_SECRET)


def at_request(scene, machine, request):
    """`machine` is where it runs."""
    talks_to_slurm = machine.name == HEAD if scene.world.site.delegates else machine is scene.node
    if SCHEDULER_SECRET in request and not (talks_to_slurm and scene.node.gpus):
        yield 9, "the scheduler's secret is sent to a host that does not talk to it"
    if ACCEPTANCE_SECRET in request and scene.run.kind != "accept":
        yield 9, "the acceptance's secret is sent to a host by another playbook"


def at_end_of_run(scene):
    run, node = scene.run, scene.node
    if any(secret in json.dumps([run.output, run.outcomes], default=str) for secret in _SECRETS):
        yield 9, "a secret is in the output or the report"
    for top in ("etc", "var", "run") if run in scene.known.touched else ():
        for path in (path for path in (node.root / top).rglob("*") if path.is_file()):
            if any(secret.encode() in path.read_bytes() for secret in _SECRETS):
                yield 9, f"a secret is stored in {path.name}"
