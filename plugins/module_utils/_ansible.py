"""What the public modules share. Like all of the core, it is private to this collection."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping
from typing import Any

from ._host.model.consent import parse_consent
from ._host.model.errors import GpufleetError, Refused
from ._host.model.host import BACKENDS, DEFAULT_TIMEOUT, PLATFORMS
from ._host.model.plan import Difference
from ._host.model.secrecy import SecretNeeded
from ._host.model.status import Status
from ._host.session import Session
from ._module import ArgumentSpec, open_module

Options = Mapping[str, Any]

GPU_OPTIONS: ArgumentSpec = {
    "backend": {"type": "str", "choices": list(BACKENDS), "default": "auto"},
    "timeout": {"type": "int", "default": DEFAULT_TIMEOUT},
    "expected_gpus": {"type": "int"},
    "platform": {"type": "str", "choices": list(PLATFORMS)},
    "instance_type": {"type": "str"},
}
# Ansible's `bool` refuses "Disabled", and its `list` cuts JSON at the commas.
CONSENT_OPTIONS: ArgumentSpec = {
    "allow_reboot": {"type": "raw", "default": False},
    "allow_reload": {"type": "raw", "default": False},
    "stop_services": {"type": "raw", "default": []},
}
INTERRUPT_OPTIONS: ArgumentSpec = {"allow_interrupt": {"type": "raw"}}
_MAX_TIMEOUT = 3600


def run_module(
    argument_spec: ArgumentSpec,
    work: Callable[[Session, Options], Mapping[str, object] | None],
    *,
    changes_host: bool = True,
    needs_gpus: bool = True,
) -> None:
    """Run `work`, and exit with what it returns and, for a module that changes things, with the session's account.

    Without `needs_gpus`, it is for `work` to report that a host has none of the GPUs that it should have.
    """
    module = open_module({**GPU_OPTIONS, **argument_spec})
    options = module.params
    session = Session(
        backend=options["backend"] or "auto",
        timeout=DEFAULT_TIMEOUT if options["timeout"] is None else options["timeout"],
        check_mode=module.check_mode,
    )
    result: dict[str, object] = {"changed": False}
    try:
        if not 1 <= session.timeout <= _MAX_TIMEOUT:
            raise Refused(f"timeout is {session.timeout}. Use 1 to {_MAX_TIMEOUT} seconds.")
        if (options["expected_gpus"] or 0) < 0:
            raise Refused(f"expected_gpus is {options['expected_gpus']}. Use 0 or more.")
        session.expected_gpus, session.needs_gpus = options["expected_gpus"], needs_gpus
        session.platform, session.instance_type = options["platform"], (options["instance_type"] or "").strip() or None
        with contextlib.suppress(Refused):  # `work` refuses it, in its own way.
            session.stop_services = parse_consent(options).stop_services
        result.update(work(session, options) or {})
    except GpufleetError as error:
        result.update(failed=True, msg=str(error), status=error.status.value)
    except SecretNeeded:  # Only a role sends stand-ins, and it then asks again.
        result.update(needs_secrets=True)
    except OSError as error:
        result.update(failed=True, msg=f"The host reported an error: {error}.", status=Status.FAILED.value)
    finally:
        session.close()
    for warning in dict.fromkeys(session.warnings):
        module.warn(warning)
    result.update(session.results)
    if changes_host:
        result.update(_account(session))
    if module._diff and session.differences:
        result["diff"] = _diff(session.differences)
    if result.pop("failed", False):
        module.fail_json(**result)
    module.exit_json(**result)


def _account(session: Session) -> dict[str, object]:
    return {
        "changed": bool(session.steps),
        "steps": [step.describe() for step in session.steps],
        "reboot_required": session.reboot_required,
        "provisional": session.provisional,
    }


def _diff(differences: list[Difference]) -> dict[str, str]:
    return {
        "before": "".join(f"{difference.target}: {difference.before}\n" for difference in differences),
        "after": "".join(f"{difference.target}: {difference.after}\n" for difference in differences),
    }
