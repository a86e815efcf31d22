"""Gives an organization its execution environment. install.py uses it.

AWX keeps their names unique across the server, and lets none move into an organization.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from awxkit.api.pages.page import PageCache
from parts import Asset

_EDITABLE = ("description", "image", "pull", "credential")
# What can choose an environment. Deleting it would clear that choice.
_CHOOSERS = (
    "organizations",
    "projects",
    "inventory_sources",
    "job_templates",
    "workflow_job_template_nodes",
    "schedules",
)


class Environment:
    def __init__(self, awx: Any, known: PageCache, asset: Asset) -> None:
        self._awx, self._known, self._asset = awx, known, asset
        self._organization = known.get_by_natural_key(asset["organization"])
        self._plain = asset["name"]
        self._qualified = f"{self._plain} ({self._organization.name})"

    def choose_name(self) -> None:
        """Renames the asset if its name is another organization's."""
        plain = self._named(self._plain)
        is_usable = plain.json.get("organization") in (None, self._organization.id) if plain else not self._copy()
        if not is_usable:
            self._asset["name"] = self._asset["natural_key"]["name"] = self._qualified

    def withdraw_global(self) -> Iterator[str]:
        """Replaces a placeholder of no organization with a copy in ours, and says what it did or why it did not."""
        found = self._named(self._plain)
        if not found or found.json.get("organization"):
            return
        fields = {name: found.json[name] for name in _EDITABLE if name in found.json}
        if reasons := list(self._reasons_to_keep(found, fields)):
            yield (
                f"The execution environment {found.name} has no organization, so it can become the default of every "
                f"job. It is left as it is, since {' and '.join(reasons)}. To mend that, make one like it in your "
                "organization, choose that one instead, and delete this one."
            )
            return
        # The copy comes first, so that a run that is cut off loses nothing.
        copy = self._copy() or self._awx.execution_environments.post(
            fields | {"name": self._qualified, "organization": self._organization.id}
        )
        found.delete()
        yield (
            f"Deleted the execution environment {self._plain}, which had no organization and which nothing had chosen. "
            f"A copy in {self._organization.name} takes its place."
        )
        copy.patch(name=self._plain)

    def _reasons_to_keep(self, found: Any, fields: Asset) -> Iterator[str]:
        if found.image != self._asset["image"]:
            yield "it has your image"  # Jobs may be running on it as the default already.
        other = self._named(self._qualified)
        if other and not (self._copy() and fields.items() <= other.json.items()):
            yield f"there is another one called {other.name}"
        if choosers := list(self._choosers(found)):
            yield f"it is the choice of {', '.join(choosers)}"

    def _choosers(self, found: Any) -> Iterator[str]:
        for kind in _CHOOSERS:
            for each in getattr(self._awx, kind).get(all_pages=True).results:
                if found.id in (each.json.get("execution_environment"), each.json.get("default_environment")):
                    yield f"{each.type} {each.json.get('name') or each.identifier}"
        if self._awx.walk(f"{self._awx.settings}system/").json.get("DEFAULT_EXECUTION_ENVIRONMENT") == found.id:
            yield "the server's settings"

    def _copy(self) -> Any:
        found = self._named(self._qualified)
        return found if found and found.json.get("organization") == self._organization.id else None

    def _named(self, name: str) -> Any:
        return self._known.get_by_natural_key(self._asset["natural_key"] | {"name": name})
