"""Adds credentials, surveys and nodes to templates that AWX has, and reads them back. install.py uses it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from awxkit import exceptions
from awxkit.api.pages.page import PageCache

Asset = dict[str, Any]


def _fields(known: PageCache, asset: Asset) -> Asset:
    """As the API has them: with an ID for each reference to another object."""

    def resolved(value: Any) -> Any:
        if not (isinstance(value, dict) and "type" in value):
            return value
        found = known.get_by_natural_key(value)
        return found and found.id

    return {name: resolved(value) for name, value in asset.items() if name not in ("natural_key", "related")}


def differing_fields(known: PageCache, asset: Asset, page: Any) -> Iterator[str]:
    for name, value in _fields(known, asset).items():
        if page.json.get(name) != value:
            yield f"{name} is {page.json.get(name)!r}, and should be {value!r}"


def _attach(relation: Any, page: Any) -> None:
    with contextlib.suppress(exceptions.NoContent):  # This is how AWX says that it worked.
        relation.post({"id": page.id})


class Template:
    """The parts of a template, which AWX takes one request at a time. Any run may find only some of them."""

    def __init__(self, known: PageCache, asset: Asset, *, new: bool) -> None:
        self.known, self.asset, self.new = known, asset, new
        self.page = known.get_by_natural_key(asset["natural_key"])
        self._is_ours = new

    def complete(self) -> Iterator[str]:
        """Adds what is lacking, and names it. The survey comes last, so a template that has one was finished."""
        if not (self.new or (self.page.json.get("survey_enabled") and not self._questions())):
            return
        self._is_ours = True
        for credential in self._lacking_credentials():
            _attach(self.page.related.credentials, credential)
            yield f"credential {credential.name}"
        self.page.related.survey_spec.post(self.asset["related"]["survey_spec"])
        yield "the survey"

    def differences(self) -> Iterator[str]:
        """What AWX lacks although this run gave it."""
        if self._is_ours:
            yield from (f"no credential {credential.name}" for credential in self._lacking_credentials())
            if (asked := self._questions()) != self._wanted_questions():
                yield f"the survey asks for {asked}, and should ask for {self._wanted_questions()}"

    def edits(self) -> Iterator[str]:
        """The parts that the operator has replaced or taken away."""
        for ours, attached in self._credentials():
            if attached and attached.id != ours.id:
                yield f"it has the credential {attached.name} in place of {ours.name}"
            elif not attached and not self._is_ours:
                yield f"it lacks the credential {ours.name}, and has no other of that type"
        if self._is_ours:
            return
        if not self.page.json.get("survey_enabled"):
            yield "its survey is turned off"
        elif lacking := sorted(set(self._wanted_questions()) - set(self._questions())):
            yield f"its survey does not ask for {', '.join(lacking)}"

    def _wanted_questions(self) -> list[str]:
        return [question["variable"] for question in self.asset["related"]["survey_spec"]["spec"]]

    def _questions(self) -> list[str]:
        return [question["variable"] for question in self.page.related.survey_spec.get().json.get("spec", [])]

    def _lacking_credentials(self) -> list[Any]:
        """A template takes one credential of each type, and the operator's own comes first."""
        return [ours for ours, attached in self._credentials() if not attached]

    def _credentials(self) -> list[tuple[Any, Any]]:
        """Each of ours, with the one of its type that the template has, or None."""
        ours = [self.known.get_by_natural_key(key) for key in self.asset["related"].get("credentials", [])]
        attached = self.page.related.credentials.get(all_pages=True).results if ours else []
        by_type = {each.json["credential_type"]: each for each in attached}
        return [(each, by_type.get(each.json["credential_type"])) for each in ours if each]


class Workflow(Template):
    def __init__(self, known: PageCache, asset: Asset, *, new: bool) -> None:
        super().__init__(known, asset, new=new)
        # The first node comes first, so that a run that is cut off leaves no setup without its approval.
        self._steps = {step["identifier"]: step for step in reversed(asset["related"]["workflow_nodes"])}
        self._links = {
            (name, "success_nodes", child["identifier"])
            for name, step in self._steps.items()
            for child in step.get("related", {}).get("success_nodes", [])
        }
        self._is_redrawn = False
        self._written: set[str] = set()
        self._refusals: list[str] = []

    def complete(self) -> Iterator[str]:
        yield from super().complete()
        if self.new:
            for node in self._nodes().values():
                node.delete()
        nodes = self._nodes()
        links = _links_of(nodes)
        self._is_redrawn = not (nodes.keys() <= self._steps.keys() and links <= self._links)
        for name, step in self._steps.items():
            if name not in nodes and self._is_redrawn:
                continue
            if name not in nodes or not nodes[name].json.get("unified_job_template"):
                try:
                    nodes[name] = self._write(step, nodes.get(name))
                except exceptions.BadRequest as refusal:
                    self._refusals.append(_refusal_of(step, refusal.msg))
                    return  # The nodes after it would have nothing to wait for.
                yield f"node {name}"
            # A lost link looks like one that was never made, and without it the setup would not wait for approval.
            for parent, relation, child in () if self._is_redrawn else sorted(self._links - links):
                if child == name:
                    _attach(nodes[parent].related[relation], nodes[name])
                    yield f"the link from {parent} to {child}, without which {child} would start at launch"

    def edits(self) -> Iterator[str]:
        yield from super().edits()
        nodes = self._nodes() if self._is_redrawn else {}
        if not nodes.keys() & self._steps.keys():
            return  # It is all ours, or all the operator's.
        run = {node.json.get("unified_job_template") for node in nodes.values()} - {None}
        for name, step in self._steps.items():
            if name not in nodes and _fields(self.known, step).get("unified_job_template") not in run:
                yield f"it has been edited, and has no node {name}"
        links = _links_of(nodes)
        for parent, _relation, child in sorted(self._links):
            if {parent, child} <= nodes.keys() and child not in _after_success(parent, links):
                yield f"it has been edited, and {child} does not wait for {parent} to succeed"

    def differences(self) -> Iterator[str]:
        yield from super().differences()
        yield from self._refusals
        nodes = self._nodes()
        for name in sorted(self._written & nodes.keys()):
            yield from (f"node {name}: {each}" for each in self._differences_of(self._steps[name], nodes[name]))
        if not self._is_redrawn:
            yield from (f"no node {name}" for name in self._steps if name not in nodes)
            yield from (f"no link from {link[0]} to {link[2]}" for link in sorted(self._links - _links_of(nodes)))

    def _nodes(self) -> dict[str, Any]:
        return {node.identifier: node for node in self.page.related.workflow_nodes.get(all_pages=True).results}

    def _write(self, step: Asset, node: Any) -> Any:
        fields = _fields(self.known, step)
        node = node.patch(**fields) if node else self.page.related.workflow_nodes.post(fields)
        if approval := step.get("related", {}).get("create_approval_template"):
            node.related.create_approval_template.post(approval)
        self._written.add(step["identifier"])
        return node

    def _differences_of(self, step: Asset, node: Any) -> Iterator[str]:
        yield from differing_fields(self.known, step, node)
        if not node.json.get("unified_job_template"):
            yield "it has nothing to run"
        elif approval := step.get("related", {}).get("create_approval_template"):
            yield from differing_fields(self.known, approval, node.related.unified_job_template.get())


def _refusal_of(step: Asset, answer: Any) -> str:
    text = f"AWX refused node {step['identifier']}: {answer}."
    if isinstance(answer, dict) and "extra_data" in answer:
        return (
            f"{text} Turn on the survey of {step['unified_job_template']['name']}, with a question for "
            f"{', '.join(step['extra_data'])}, and run this again. Or add --reset-templates, which discards your edits."
        )
    return f"{text} Mend what it names, and run this again."


def _after_success(name: str, links: set[tuple[str, str, str]]) -> Iterator[str]:
    """AWX allows no cycle."""
    for parent, relation, child in links:
        if (parent, relation) == (name, "success_nodes"):
            yield child
            yield from _after_success(child, links)


def _links_of(nodes: dict[str, Any]) -> set[tuple[str, str, str]]:
    names = {node.id: name for name, node in nodes.items()}
    return {
        (name, relation, names[child])
        for name, node in nodes.items()
        for relation in ("success_nodes", "failure_nodes", "always_nodes")
        for child in node.json[relation]
    }
