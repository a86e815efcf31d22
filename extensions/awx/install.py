"""Creates in AWX what objects.yml describes and AWX lacks. What is there already is left as it is.

Set CONTROLLER_HOST and CONTROLLER_OAUTH_TOKEN, for a superuser, and install awxkit first.
"""

from __future__ import annotations

import argparse
import logging
import os
import sys
from pathlib import Path
from typing import Any

import yaml
from awxkit import api, config, exceptions
from awxkit.api.pages.page import PageCache
from requests import RequestException

Objects = dict[str, list[dict[str, Any]]]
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
    known = PageCache(awx.connection)
    for kind in ("organizations", *objects):
        known.get_page(getattr(awx, kind))
    if not known.get_by_natural_key(project["organization"]):
        sys.exit(f"AWX has no organization {options.organization}. Name yours with --organization.")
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
    awx.import_assets(wanted)
    names = [f"{each['natural_key']['type']} {each['name']}" for assets in wanted.values() for each in assets]
    sys.stdout.write("".join(f"Imported {name}\n" for name in names))
    known = PageCache(awx.connection)
    known.get_page(awx.projects)
    if (synced := known.get_by_natural_key(project["natural_key"])) and synced.status == "failed":
        sys.exit("The project's sync failed. Give the project a credential or correct --scm-url, and run this again.")
    if not names:
        sys.stdout.write("AWX has everything.\n")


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
    (workflow,) = objects["workflow_job_templates"]
    if existing := known.get_by_natural_key(workflow["natural_key"]):
        nodes = existing.related.workflow_nodes.get(all_pages=True).results
        ours = {node["identifier"] for node in workflow["related"]["workflow_nodes"]}
        if not nodes or any(node.identifier in ours and not node.json.get("unified_job_template") for node in nodes):
            wanted["workflow_job_templates"] = [workflow]
        if wanted["workflow_job_templates"] and awx.workflow_approvals.get(status="pending").count:
            sys.exit("A workflow waits for approval, and replacing it would fail that. Try again afterwards.")
    return wanted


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
