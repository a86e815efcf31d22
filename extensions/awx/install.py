"""Creates in AWX what objects.yml describes and AWX lacks. Your own edits are kept, and those that matter named.

Set CONTROLLER_HOST and CONTROLLER_OAUTH_TOKEN, for a superuser, and install awxkit first.
"""

from __future__ import annotations

import argparse
import logging
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml
from awxkit import api, config, exceptions
from awxkit.api.pages.page import PageCache
from environment import Environment
from parts import Asset, Template, Workflow, differing_fields
from requests import RequestException

Objects = dict[str, list[Asset]]
_TEMPLATES = ("job_templates", "workflow_job_templates")


class _Errors(logging.StreamHandler):  # type: ignore[type-arg]
    """awxkit logs what AWX refuses, and goes on."""

    count = 0

    def emit(self, record: logging.LogRecord) -> None:
        self.count += 1
        super().emit(record)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scm-url", help="your Git repository; needed the first time, and changes the project's later")
    parser.add_argument("--organization", default="Default", help="default: %(default)s")
    parser.add_argument("--reset-templates", action="store_true", help="replace the templates and the workflow")
    options = parser.parse_args()
    if not (os.environ.get("CONTROLLER_HOST") and os.environ.get("CONTROLLER_OAUTH_TOKEN")):
        parser.error("set CONTROLLER_HOST and CONTROLLER_OAUTH_TOKEN")
    errors = _Errors()
    logging.basicConfig(level=logging.ERROR, format="%(message)s", handlers=[errors])
    try:
        _install(_connect(), options)
    except exceptions.BadRequest as refusal:
        sys.exit(f"AWX refused a change: {refusal.msg}. Mend what it names, and run this again.")
    except (exceptions.Common, RequestException) as error:
        sys.exit(f"AWX did not answer as expected: {type(error).__name__}: {error}")
    if errors.count:
        sys.exit("AWX refused some objects. Mend what it names, and run this again.")


def _connect() -> Any:
    config.base_url = os.environ["CONTROLLER_HOST"].strip().rstrip("/")
    config.assume_untrusted = os.environ.get("CONTROLLER_VERIFY_SSL", "").lower() in ("false", "no", "0")
    root = api.Api()
    root.connection.login(None, None, token=os.environ["CONTROLLER_OAUTH_TOKEN"].strip())
    return root.get().available_versions.v2.get()


def _install(awx: Any, options: argparse.Namespace) -> None:
    objects: Objects = yaml.safe_load(Path(__file__).with_name("objects.yml").read_text(encoding="utf-8"))
    project = objects["projects"][0]
    project["organization"]["name"] = options.organization  # Every other object shares this mapping.
    known = _read(awx, objects)
    if not known.get_by_natural_key(project["organization"]):
        sys.exit(f"AWX has no organization {options.organization}. Name yours with --organization.")
    environment = Environment(awx, known, objects["execution_environments"][0])
    environment.choose_name()
    wanted = _lacking(awx, known, objects, reset=options.reset_templates)
    if existing := known.get_by_natural_key(project["natural_key"]):
        _mend_project(existing, options.scm_url)
    elif not options.scm_url:
        sys.exit("AWX has no project gpufleet yet. Name your repository with --scm-url.")
    project["scm_url"] = options.scm_url
    for source in objects["inventory_sources"]:
        found = known.get_by_natural_key(source["natural_key"])
        if found and "source_vars" in source and not found.json.get("source_vars", "").strip("-\n "):
            found.patch(source_vars=source["source_vars"])
    said = _say(environment.withdraw_global())

    # awxkit would add the nodes before the surveys that let them pass variables, so the parts are added below.
    awx.import_assets({kind: [each | {"related": {}} for each in assets] for kind, assets in wanted.items()})
    made = [each for assets in wanted.values() for each in assets]
    known = _read(awx, objects)
    templates = [Template(known, each, new=each in made) for each in objects["job_templates"]]
    templates += [Workflow(known, each, new=each in made) for each in objects["workflow_job_templates"]]
    imported = [each for each in made if known.get_by_natural_key(each["natural_key"])]
    said += _say(f"Imported {_label(each)}" for each in imported)
    if len(imported) < len(made):
        templates = []  # They stay unfinished, so that the next run gives them what is missing now.
    for template in templates:
        said += _say(f"{_label(template.asset)}: added {part}" for part in template.complete() if not template.new)
        said += _say(f"{_label(template.asset)}: {edit}; left as it is" for edit in template.edits())

    _read_back(known, made, templates)
    if known.get_by_natural_key(project["natural_key"]).status == "failed":
        sys.exit("The project's sync failed. Give the project a credential or correct --scm-url, and run this again.")
    if not said:
        _say(["AWX has everything."])


def _say(lines: Iterable[str]) -> int:
    """Each line as it comes, so that a run that fails later has told what it changed. Returns their number."""
    count = 0
    for line in lines:
        sys.stdout.write(f"{line}\n")
        count += 1
    return count


def _read(awx: Any, objects: Objects) -> PageCache:
    known = PageCache(awx.connection)
    for kind in ("organizations", *objects):
        known.get_page(getattr(awx, kind))
    return known


def _label(asset: Asset) -> str:
    return f"{asset['natural_key']['type']} {asset['name']}"


def _lacking(awx: Any, known: PageCache, objects: Objects, *, reset: bool) -> Objects:
    """An import replaces each object whole, which would empty a credential."""
    wanted = {
        kind: [
            each
            for each in assets
            if (reset and kind in _TEMPLATES) or not known.get_by_natural_key(each["natural_key"])
        ]
        for kind, assets in objects.items()
    }
    inventory = known.get_by_natural_key(objects["inventory"][0]["natural_key"])
    fed = {source.json["inventory"] for source in awx.inventory_sources.get(all_pages=True).results}
    if inventory and (inventory.id in fed or inventory.json.get("total_hosts")):
        wanted["inventory_sources"] = []  # Those that are gone were deleted on purpose.
    replaced = reset and known.get_by_natural_key(objects["workflow_job_templates"][0]["natural_key"])
    if replaced and awx.workflow_approvals.get(status="pending").count:
        sys.exit("A workflow waits for approval, and replacing it would fail that. Try again afterwards.")
    return wanted


def _read_back(known: PageCache, made: list[Asset], templates: list[Template]) -> None:
    """Of what was there before, only the parts are compared, since its fields are the operator's to change."""
    differences = []
    for asset in made:
        found = known.get_by_natural_key(asset["natural_key"])
        words = differing_fields(known, asset, found) if found else ["it is missing"]
        differences += [f"{_label(asset)}: {each}" for each in words]
    for template in templates:
        differences += [f"{_label(template.asset)}: {each}" for each in template.differences()]
    if differences:
        sys.exit("\n  ".join(["AWX does not have what it was given:", *differences]))


def _mend_project(project: Any, scm_url: str | None) -> None:
    """AWX syncs a project whose address changes."""
    if scm_url and scm_url != project.scm_url:
        project.patch(scm_url=scm_url)
    elif project.status == "failed":
        project.related["update"].post({})
    else:
        return
    project.get().wait_until_completed(timeout=300)


if __name__ == "__main__":
    main()
