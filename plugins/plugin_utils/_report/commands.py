"""Turns a next step into a command that reaches the hosts as this run did, and has no secret in it."""

from __future__ import annotations

import json
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

import yaml
from ansible import constants, context
from ansible.parsing.splitter import parse_kv

from ...module_utils._variables import VARIABLES
from .._site import has_other_plays
from .limit import limit_for
from .next_steps import NextStep
from .prose import name_some

# By Ansible's name for each: the option, and the setting that gives its default.
_OPTIONS = {
    "inventory": ("-i", "DEFAULT_HOST_LIST"),
    "remote_user": ("-u", "DEFAULT_REMOTE_USER"),
    "private_key_file": ("--private-key", "DEFAULT_PRIVATE_KEY_FILE"),
    "connection": ("-c", "DEFAULT_TRANSPORT"),
    "timeout": ("-T", "DEFAULT_TIMEOUT"),
    "forks": ("-f", "DEFAULT_FORKS"),
    "ask_pass": ("-k", "DEFAULT_ASK_PASS"),
    "connection_password_file": ("--connection-password-file", "CONNECTION_PASSWORD_FILE"),
    "become": ("-b", "DEFAULT_BECOME"),
    "become_method": ("--become-method", "DEFAULT_BECOME_METHOD"),
    "become_user": ("--become-user", "DEFAULT_BECOME_USER"),
    "become_ask_pass": ("-K", "DEFAULT_BECOME_ASK_PASS"),
    "become_password_file": ("--become-password-file", "BECOME_PASSWORD_FILE"),
    "ask_vault_pass": ("--ask-vault-password", "DEFAULT_ASK_VAULT_PASS"),
    "vault_ids": ("--vault-id", None),
    "vault_password_files": ("--vault-password-file", None),
    **{f"{tool}_args": (f"--{tool.replace('_', '-')}-args", None) for tool in ("ssh_common", "ssh_extra")},
    **{f"{tool}_extra_args": (f"--{tool}-extra-args", None) for tool in ("scp", "sftp")},
}
# A command or a variable that ssh is given can hold anything.
_HAS_A_PASSWORD = re.compile(r"--[\w-]+-args[ =].*(command|setenv|pass|auth|token|secret|:\S*@)", re.I | re.S)
_OF_THE_CONNECTION = ("ansible_user", "ansible_port", "ansible_connection", "ansible_python_interpreter")
# These were the operator's word for this playbook, and would mean something else to another.
_FOR_ONE_PLAYBOOK = ("hold", "accept_waive", "retry_reboot", "approved_plan", "fail_on", "export_dir", "snapshot_dir")
# These count every host that is out, so --limit would hide some from them.
_FLEET_WIDE = ("max_unavailable", "domain_batch_size")


class Command(TypedDict):
    why: str
    # Empty under AWX, where `why` says what to launch.
    command: str


@dataclass(frozen=True)
class Invocation:
    """How this run was started."""

    playbooks: Sequence[str] = ()
    # They are the user's own, and import ours.
    is_site: bool = False
    # What stands before the program's name, and the options that any playbook needs.
    environment: Sequence[str] = ()
    options: Sequence[str] = ()
    tags: Sequence[str] = ()
    limit: str | None = None
    # Each -e, as a file's name after an @, or as its variables.
    extra: Sequence[str | Mapping[str, object]] = ()
    # Options and variables that may hold a secret.
    withheld: Sequence[str] = ()
    counts_the_fleet: bool = False
    is_awx: bool = False


def this_run(variables: Mapping[str, Any]) -> Invocation:
    given = context.CLIARGS
    options, extra = list(_options(given)), list(map(_extra, given.get("extra_vars") or ()))
    unsafe = [words for words in options if _HAS_A_PASSWORD.match(" ".join(words))]
    names = [name for each in extra if not isinstance(each, str) for name in each]
    chosen = {
        option: sorted(given.get(key) or ()) for option, key in (("--tags", "tags"), ("--skip-tags", "skip_tags"))
    }
    return Invocation(
        playbooks=given.get("args") or (),
        is_site=bool(given.get("args")) and has_other_plays(),
        environment=[f"ANSIBLE_CONFIG={shlex.quote(path)}" for path in [os.environ.get("ANSIBLE_CONFIG")] if path],
        options=[word for words in options if words not in unsafe for word in words],
        tags=[
            word for option, tags in chosen.items() if tags not in ([], ["all"]) for word in (option, ",".join(tags))
        ],
        limit=given.get("subset"),
        extra=[each if isinstance(each, str) else {n: v for n, v in each.items() if _is_public(n)} for each in extra],
        withheld=[
            *(words[0].partition("=")[0] for words in unsafe),
            *(f"-e {name}" for name in names if not _is_public(name)),
        ],
        counts_the_fleet=any(_short(name) in _FLEET_WIDE for name in variables),
        is_awx="awx_job_id" in variables,
    )


def command_for(step: NextStep, run: Invocation) -> Command:
    pattern, count = limit_for(step.hosts)
    rest = len(step.hosts) - count
    is_limited = step.scope == "hosts" or (step.scope == "either" and not rest and not run.counts_the_fleet)
    limit = pattern if is_limited else run.limit
    why = step.words.format(hosts=name_some(step.hosts))
    if is_limited and rest:
        why += f". This takes the first {count}, so look again afterwards for the other {rest:,}"
    if is_limited and run.counts_the_fleet and not step.check:
        why += ". Your fleet's limits then count another host only if the scheduler or the inventory has it out"
    if run.is_awx:
        return {"why": f"{why}: {_launch(step, limit if is_limited else None)}.", "command": ""}
    if step.playbook and run.is_site:
        why += f". Add any variables that only {', '.join(run.playbooks)} sets"
    if run.withheld:
        why += f". Add your {', '.join(run.withheld)}, which may be secret"
    words = [*(_playbook(step.playbook, run) if step.playbook else [*run.playbooks, *run.tags]), *run.options]
    words += ["--limit", limit] if limit else []
    words += [word for each in _variables(step, run) for word in ("-e", each)] + ["--check"] * step.check
    return {"why": f"{why}:", "command": " ".join([*run.environment, shlex.join(["ansible-playbook", *words])])}


def _options(given: Mapping[str, Any]) -> Iterator[tuple[str, ...]]:
    for key, (option, setting) in _OPTIONS.items():
        values, default = _listed(given.get(key)), _listed(setting and getattr(constants, setting, None))
        if key == "connection" and values == ["smart"]:  # Old cores' default, whose setting they change as they run.
            continue
        # A variable in front of the command does not last until the next one.
        if values != default or (key == "inventory" and "ANSIBLE_INVENTORY" in os.environ):
            for value in values:
                text = _near(str(value))
                yield (option,) if value is True else (f"{option}={text}",) if text.startswith("-") else (option, text)


def _listed(value: object) -> list[object]:
    return list(value) if isinstance(value, (list, tuple)) else [value] if value else []


def _near(path: str) -> str:
    """Ansible has made the paths absolute."""
    inside = path.removeprefix(f"{Path.cwd()}/")
    return path if inside.startswith("-") else inside


def _extra(text: str) -> str | Mapping[str, object]:
    if text.startswith("@"):
        return f"@{_near(text[1:])}"
    try:
        found = yaml.safe_load(text) if text.startswith(("{", "[")) else parse_kv(text)
    except yaml.YAMLError:  # It has one of Ansible's own tags, such as !vault.
        return {"{...}": None}
    return {str(name): value for name, value in found.items()}


def _short(name: str) -> str | None:
    found = re.fullmatch(r"gpu_(?:override_)?(\w+)", name)
    return found[1] if found else None


def _is_public(name: str) -> bool:
    row = VARIABLES.get(_short(name) or "")
    return not row.secret if row else _short(name) == "hosts" or name in _OF_THE_CONNECTION


def _playbook(name: str, run: Invocation) -> list[str]:
    """Beside the file that was run, if it is there, since group_vars may be too."""
    beside = [Path(each).with_name(f"{name}.yml") for each in run.playbooks[:1] if not run.is_site]
    return [str(path) for path in beside if run.playbooks[0].endswith(".yml") and path.is_file()] or [
        f"gpufleet.nvidia.{name}"
    ]


def _variables(step: NextStep, run: Invocation) -> Iterator[str]:
    dropped = {*map(_short, step.variables), *(_FOR_ONE_PLAYBOOK if step.playbook else ["approved_plan"] * step.check)}
    # A repair puts its evidence there. Others would only replace the report.
    if step.playbook not in (None, "gpu_repair"):
        dropped.add("report_dir")
    if step.playbook not in (None, "gpu_rollback"):  # A rollback needs the consent that the change had.
        dropped |= {"allow_reboot", "allow_reload"}
    for each in run.extra:
        if isinstance(each, str):
            yield each
        else:
            yield from (_assignment(name, value) for name, value in each.items() if _short(name) not in dropped)
    yield from (_assignment(name, value) for name, value in step.variables.items())


def _assignment(name: str, value: object) -> str:
    text = str(value).lower() if isinstance(value, bool) else value
    is_plain = isinstance(text, str) and re.fullmatch(r"[\w%@+:,./~-]*", text)
    return f"{name}={text}" if is_plain else json.dumps({name: value}, default=str)


def _launch(step: NextStep, limit: str | None) -> str:
    answers = [f"the limit {limit}"] * bool(limit) + [_assignment(*each) for each in step.variables.items()]
    what = f"the template that runs {step.playbook}" if step.playbook else "this template again"
    return f"launch {what}{', as a check' * step.check}{', with ' * bool(answers)}{' and '.join(answers)}"
