"""How a host is taken out of its scheduler's service."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass

from ..._host.model.errors import Refused
from ..._host.model.values import choice, environment, is_unset, is_word, items, shown, structure, switch

METHODS = ("slurm", "kubernetes", "command", "none")
# These stages keep the record. The others run where the scheduler's programs are.
ON_HOST = ("recall", "record", "forget")
# This one is no part of a drain. It asks which nodes are out of service.
CENSUS = "census"
# The rest of gpu_drain_environment may be secret, and the monitor's file is not.
FOR_THE_MONITOR = ("PATH", "SLURM_CONF")
# Not an option of a program, and not one of Slurm's lists or ranges of nodes.
NODE_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.:@-]{0,252}")

Argv = tuple[str, ...]


@dataclass(frozen=True)
class Commands:
    drain: Argv
    resume: Argv
    status: Argv
    jobs: Argv
    status_pattern: re.Pattern[str] | None
    owner_pattern: re.Pattern[str] | None


@dataclass(frozen=True)
class WantedDrain:
    method: str
    node: str | None
    # Where the scheduler's programs run. None means on the host itself.
    delegate: str | None
    become: bool
    environment: Mapping[str, str]
    kubectl: Argv
    kubeconfig: str | None
    context: str | None
    evict: bool
    # Only for the method "command".
    commands: Commands | None

    @property
    def has_hosts_lock(self) -> bool:
        """The scheduler's programs run on the host, and as root."""
        return self.become and not self.delegate


def parse_drain(options: Mapping[str, object]) -> WantedDrain | None:
    """`options` are the gpu_drain_* variables, without that prefix."""
    if is_unset(options.get("method")):
        if given := [f"gpu_drain_{key}" for key, value in options.items() if key != "state" and not is_unset(value)]:
            raise Refused(
                f"{given[0]} is set, and gpu_drain_method is not, so the host would not be drained. "
                f"Set it to one of {', '.join(METHODS)}."
            )
        return None
    method = choice(options["method"], "gpu_drain_method", METHODS)
    if method == "none":
        return None
    delegate = _text(options, "delegate") or ("localhost" if method == "kubernetes" else None)
    become = switch(options.get("become"), "gpu_drain_become")
    node = _text(options, "node")
    if node and not NODE_NAME.fullmatch(node):
        raise Refused(f"gpu_drain_node is {shown(node)}. Use the name of one node, such as gpu-01.")
    return WantedDrain(
        method=method,
        node=node,
        delegate=delegate,
        # On the controller, the operator's own credentials are the ones that work.
        become=delegate not in ("localhost", "127.0.0.1", "::1") if become is None else become,
        environment=environment(options.get("environment"), "gpu_drain_environment"),
        kubectl=_argv(options, "kubectl") or ("kubectl",),
        kubeconfig=_text(options, "kubeconfig"),
        context=_text(options, "context"),
        evict=bool(switch(options.get("evict"), "gpu_drain_evict")),
        commands=_commands(options) if method == "command" else None,
    )


def _commands(options: Mapping[str, object]) -> Commands:
    required = {key: _argv(options, key) for key in ("command", "resume_command", "status_command")}
    if missing := [f"gpu_drain_{key}" for key, argv in required.items() if not argv]:
        raise Refused(
            f"gpu_drain_method is command, which also needs {' and '.join(missing)}. One command drains the node, one "
            "resumes it, and one tells whether it is drained, so that an administrator's drain is left alone."
        )
    return Commands(
        drain=required["command"],
        resume=required["resume_command"],
        status=required["status_command"],
        jobs=_argv(options, "jobs_command"),
        status_pattern=_pattern(options, "status_pattern"),
        owner_pattern=_pattern(options, "owner_pattern"),
    )


def _text(options: Mapping[str, object], key: str) -> str | None:
    value = options.get(key)
    if is_unset(value):
        return None
    if not is_word(value):
        raise Refused(f"gpu_drain_{key} is {shown(value)}. Use one piece of text, in quotes.")
    return str(value).strip()


def _argv(options: Mapping[str, object], key: str) -> Argv:
    name = f"gpu_drain_{key}"
    value = structure(options.get(key), name)
    if is_unset(value):
        return ()
    if isinstance(value, str):
        value = _split(value, name)
    words = items(value, name)
    for word in words:
        if not is_word(word):
            raise Refused(f'{name} has the argument {shown(word)}. Put it in quotes, as in "{{node}}".')
    return tuple(map(str, words))


def _split(line: str, name: str) -> list[str]:
    try:
        words = shlex.split(line)
    except ValueError as error:
        raise Refused(f"{name} is {shown(line)}: {error}. Use a list of arguments.") from None
    if operators := [word for word in words if re.fullmatch(r"[|&;]+|[0-9]?[<>].*", word)]:
        raise Refused(f"{name} has {shown(operators[0])}, but no shell runs it. Use a list of arguments, or a script.")
    return words


def _pattern(options: Mapping[str, object], key: str) -> re.Pattern[str] | None:
    text = _text(options, key)
    try:
        return re.compile(text, re.M) if text else None
    except re.error as error:
        raise Refused(f"gpu_drain_{key} is {shown(text)}, which is not a regular expression: {error}.") from None


def for_the_monitor(drain: WantedDrain | None) -> dict[str, object]:
    """What a check on the host needs to drain its own node, which it does only in Slurm."""
    if not (drain and drain.method == "slurm"):
        return {}
    environment = {name: text for name, text in drain.environment.items() if name in FOR_THE_MONITOR}
    return {"node": drain.node, "environment": {} if drain.delegate else environment}
