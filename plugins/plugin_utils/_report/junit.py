"""A run as JUnit XML, which CI systems show: a test case for each host."""

from __future__ import annotations

from collections.abc import Mapping
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ...module_utils._host.model.status import Status
from .outcomes import Entries, concerns, summary, unsaid_claims
from .prose import fold_gpus, printable


def render_junit(outcomes: Entries, title: str, unmet: Mapping[str, str]) -> str:
    """The cases that fail are the hosts that fail the run."""
    top = Element("testsuites")
    suite = SubElement(top, "testsuite", name=f"gpufleet {title}", tests=str(len(outcomes)), errors="0")
    for name, outcome in outcomes.items():
        case = SubElement(suite, "testcase", classname=f"gpufleet.{title}", name=printable(name))
        detail = " ".join(filter(None, (summary(outcome), *(f"[{text}]" for text in unsaid_claims(outcome)))))
        said = printable(f"{unmet.get(name, outcome['status'])}. {fold_gpus(detail)}")
        lines = [f"{step['resource']}: {step['target']}: {step['summary']}" for step in outcome["steps"]]
        lines += [f"{each['status']}: {each['message']} {each.get('advice', '')}" for each in concerns(outcome)]
        text = "\n".join(map(printable, (said, *lines)))
        if name in unmet:
            SubElement(case, "failure", message=said, type=printable(outcome["status"])).text = text
        elif outcome["status"] in (Status.SKIPPED, Status.HELD):
            SubElement(case, "skipped", message=said)
        else:
            SubElement(case, "system-out").text = text
    suite.attrib.update(failures=str(len(suite.findall("*/failure"))), skipped=str(len(suite.findall("*/skipped"))))
    indent(top)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(top, "unicode")}\n'
