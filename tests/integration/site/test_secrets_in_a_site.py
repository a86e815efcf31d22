"""A secret is in no output, report or stored file, and goes only to the machine that uses it."""

import json

import pytest
import yaml
from support.modules import HostLink, run_module
from support.site import on_each_core, ours, play, run_site
from support.sweeps import further
from support.turns import Scheduler, converge

pytestmark = pytest.mark.slow
TOKEN = "s3cret-t0ken"
MIG = {"mig_layout": [{"profiles": {"7g": 1}}]}
# Its message has the whole address.
FAILS = {"ansible.builtin.uri": {"url": "http://127.0.0.1:1/?token={{ token }}", "use_proxy": False}}


def files_with_it(*folders):
    return [path for folder in folders for path in folder.rglob("*") if path.is_file() and has_it(path)]


def has_it(path):
    return TOKEN.encode() in path.read_bytes()


def stored(host):
    return [host.root / folder for folder in ("etc", "var", "run")]


@on_each_core
@pytest.mark.parametrize(
    "task",
    [
        pytest.param(FAILS | {"no_log": True}, id="task"),
        further({"block": [FAILS], "no_log": True}, id="block"),
        further(FAILS | {"no_log": "{{ token is defined }}"}, id="template"),
        further(FAILS | {"no_log": True, "loop": [1]}, id="loop"),
    ],
)
def test_the_message_of_a_task_with_no_log_is_nowhere(fleet, core, task):
    host, report = fleet.light("a=aws-g4dn"), fleet.folder / "report"
    (fleet.folder / "own.yml").write_text(yaml.safe_dump([task]))
    wanted = {"gpu_settings": {"power_limit": 60}, "gpu_tasks_before": str(fleet.folder / "own.yml"), "token": TOKEN}
    run = run_site(fleet, ours(), options=["-vv"], core=core, gpu_report_dir=str(report), **wanted)
    assert (run.statuses, "no_log" in run.table["a"][1]) == ({"a": "failed"}, True), run.output
    assert (TOKEN in run.output, files_with_it(report, *stored(host))) == (False, []), run.output


def refusing(*arguments):
    """A program that repeats only the token, and fails."""
    return ["sh", "-c", 'echo "denied for ${0##*[ =/]}" >&2; exit 7', *arguments]


FROM_A_HEADER = ["sh", "-c", 'echo "denied for ${HEADER#* }" >&2; exit 7']
CUT_IN_TWO = ["sh", "-c", 'printf "%s %0489d" "$JWT" 0; exit 7']


@pytest.mark.parametrize(
    ("declared", "said"),
    [
        ({"drain_command": refusing(TOKEN)}, "denied for"),
        ({"drain_command": refusing(f"Authorization: Bearer {TOKEN}")}, "`gpu_drain_command` exited with 7"),
        ({"drain_resume_command": refusing(f"https://example.com/{{node}}?access={TOKEN}")}, "denied for"),
        ({"drain_status_command": refusing(f"--token={TOKEN}")}, "denied for"),
        ({"drain_jobs_command": refusing(TOKEN)}, "denied for"),
        ({"drain_jobs_command": ["sh", "-c", 'echo "job of $0"', TOKEN], "busy_timeout": 0}, "job of"),
        ({"drain_command": refusing(f"https://example.com/hooks/{TOKEN}")}, "denied for"),
        ({"drain_command": FROM_A_HEADER, "drain_environment": {"HEADER": f"Bearer {TOKEN}"}}, "denied for"),
        ({"drain_status_command": CUT_IN_TWO, "drain_environment": {"JWT": TOKEN}}, "exited with 7"),
        ({"drain_command": [f"close --token {TOKEN}"]}, "is not a program"),
    ],
)
def test_a_token_in_a_drain_command_is_nowhere(fleet, declared, said):
    host = fleet.light("a=lambda-h100-pcie")
    outcome = converge(host, MIG | Scheduler(host).declared | declared)
    assert said in outcome["msg"]
    assert (TOKEN[3:] in json.dumps(outcome), files_with_it(*stored(host))) == (False, [])


def test_a_token_among_kubectls_arguments_is_not_repeated(fleet):
    drain = {"method": "kubernetes", "kubectl": refusing(f"--token={TOKEN}")}
    result = run_module(
        fleet.light("a=aws-g4dn"),
        "drain",
        stage="inspect",
        state="drained",
        inventory_name="a",
        drain=drain,
        progress={"names": ["a"]},
    )
    assert ("`kubectl get node a" in result["msg"], TOKEN in json.dumps(result)) == (True, False), result


@pytest.mark.parametrize(
    "malformed",
    [
        {"gpu_drain_command": f"close --token '{TOKEN}"},
        further({"gpu_drain_command": ["close", {"Authorization": TOKEN}]}),
        further({"gpu_drain_environment": f"{{TOKEN: {TOKEN}}}"}),
        further({"gpu_benchmark_command": f"[train, {TOKEN}]"}),
        further({"gpu_drain_command": f"close {TOKEN} {{{{ nothing }}}}"}),
    ],
)
@on_each_core
def test_a_refusal_does_not_quote_a_secret(fleet, core, malformed):
    host = fleet.light("a=aws-g4dn")
    run = run_site(fleet, ours(), core=core, **Scheduler(host).variables | malformed)
    assert (run.statuses, next(iter(malformed)) in run.table["a"][1]) == ({"a": "refused"}, True), run.output
    assert TOKEN not in run.output


class Listening(HostLink):
    def __init__(self, host, declared):
        super().__init__(host, declared)
        self.told = []

    def execute(self, request, *, become):
        self.told += [json.loads(request)["operation"]] * (TOKEN in request)
        return super().execute(request, become=become)


SECRETS = {
    "drain_method": "slurm",
    "drain_delegate": "head",
    "drain_environment": {"SLURM_JWT": TOKEN},
    "accept_environment": {"KEY": TOKEN},
    "driver_proxy": f"http://fleet:{TOKEN}@127.0.0.1:9",
    "benchmark_command": ["sh", "-c", 'for i in 1 2 3 4 5 6; do echo "${#0} s"; done', TOKEN],
    "benchmark_metric": r"(\d+) s",
}


@pytest.mark.parametrize("model", ["cpu-only", "aws-g4dn"])
def test_a_first_look_carries_a_secret_only_to_a_host_that_asks_for_it(fleet, model):
    link = Listening(fleet.light(f"a={model}"), SECRETS)
    for verb in ("audit", "setup", "repair"):
        assert link.call("plan", verb=verb)["status"] in ("ok", "skipped")
    assert link.told == []
    medians = [result["median"] for result in link.call("benchmark")["results"]]
    assert (medians, link.told) == (([len(TOKEN)], ["benchmark"]) if model == "aws-g4dn" else ([], []))


def test_a_role_sends_no_password_to_a_host_without_gpus(fleet):
    host, heard = fleet.light("a=cpu-only"), fleet.folder / "heard"
    (python := fleet.folder / "python").write_text(f'#!/bin/sh\ntee -a {heard} | {host.python} "$@"\n')
    python.chmod(0o755)
    wanted = {"gpu_driver_version": "580", "gpu_driver_proxy": SECRETS["driver_proxy"]}
    role = play(roles=["gpufleet.nvidia.gpu_driver"], vars={"ansible_python_interpreter": str(python)})
    run = run_site(fleet, role, **wanted)
    assert (run.rc, "127.0.0.1:9" in heard.read_text(), has_it(heard)) == (0, True, False), run.output


def test_only_the_scheduler_gets_the_drains_secrets_and_no_others(fleet):
    host, requests = fleet.light("a=lambda-h100-pcie"), []
    declared = MIG | Scheduler(host).declared | {"drain_environment": {"JWT": TOKEN}}
    declared["driver_proxy"] = "http://fleet:of-the-proxy@127.0.0.1:9"
    assert converge(host, declared, before=requests.append)["status"] == "changed"
    with_token = [request for request in requests if TOKEN in json.dumps(request)]
    assert {request["operation"] for request in with_token} == {"change", "drain"}
    # Stages that share an execution still get only their own.
    for part in (each for request in with_token for each in (request, request["onward"])):
        is_engines, text = part.get("operation") == "change", json.dumps(part["declared"])
        assert (TOKEN if is_engines else "of-the-proxy") not in text
