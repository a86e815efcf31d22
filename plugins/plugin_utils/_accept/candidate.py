"""One host in an acceptance: its stages so far, and its verdict."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from ...module_utils._accept.model.stage import Stage, not_run, stage
from ...module_utils._accept.model.verdict import Verdict
from ...module_utils._accept.model.wanted import HEALTH, PAIRS, RDMA, SPEED, STAGES, TOGETHER
from ...module_utils._engine.model.claims import Kind
from ...module_utils._health.model.finding import Finding
from ...module_utils._health.rules.port_errors import ErrorCounts, rising_errors
from ...module_utils._health.rules.rdma import RDMA_CHECKS
from ...module_utils._health.rules.xids import JOBS_DOING
from ...module_utils._host.model.gpu import listed
from ...module_utils._host.model.status import Status

_CHECK_MODE = "Check mode runs nothing on the GPUs."


@dataclass
class Candidate:
    # What the host said when it was examined. Its status stays `ok` for as long as it can be tested.
    examined: dict[str, Any]
    stages: dict[str, Stage] = field(default_factory=dict)
    # Its answer in the latest round between hosts, and all of its pairs.
    answer: dict[str, Any] | None = None
    pairs: list[dict[str, Any]] = field(default_factory=list)
    # The latest reading of its RDMA ports' counters, and the ports whose counters have risen.
    port_errors: ErrorCounts | None = None
    failing_ports: list[str] = field(default_factory=list)

    @property
    def state(self) -> dict[str, Any]:
        return dict(self.examined["state"])

    @property
    def is_present(self) -> bool:
        return bool(self.examined["status"] == Status.OK)

    @property
    def failed(self) -> list[str]:
        return [name for name in STAGES if self.stages.get(name, {}).get("status") == "failure"]

    def drop_out(self, status: str, why: str) -> None:
        self.examined.update(status=status, msg=why)

    def judge_quick_stages(self, findings: Iterable[Finding], *, check_mode: bool) -> None:
        """`findings` are those of its health, and of the comparison with its peers."""
        state = self.state
        strict = [_strictly(finding, state["ignored"]) for finding in findings]
        of_rdma = [finding for finding in strict if finding.check in RDMA_CHECKS]
        self._note(HEALTH, "Every check passed.", [finding for finding in strict if finding not in of_rdma])
        self._note(RDMA, next((finding.message for finding in of_rdma), ""), of_rdma)
        for counts in state.get("port_errors", ()):
            self.note_port_errors(counts)
        if speed := state["speed"]:
            found = [Finding(**each) for each in speed["findings"]]
            self._note(SPEED, speed["msg"], found, speed["results"])
            if not (speed["results"] or speed["passed"] is False):
                self.stages[SPEED] = not_run(_CHECK_MODE if check_mode else speed["msg"])
        lacks = {**state["lacks"], TOGETHER: state["lacks"].get(PAIRS)}
        for name in STAGES:
            if name not in self.stages and (why := lacks.get(name) or check_mode * _CHECK_MODE):
                self.stages[name] = not_run(why)

    def add_findings(self, name: str, findings: Iterable[Finding]) -> None:
        known = self.stages[name]
        found = [*(Finding(**each) for each in known["findings"]), *findings]
        self.stages[name] = stage(known["status"], known["message"], found, known["results"])

    def note_port_errors(self, counts: ErrorCounts) -> None:
        """Since the acceptance began, and since the last reading, in which a burst counts for more."""
        for earlier in (self.state["port_errors"][0], self.port_errors or counts):
            new = [each for each in rising_errors(earlier, counts) if each.target not in self.failing_ports]
            self.failing_ports += [each.target for each in new]
            self.add_findings(RDMA, (_strictly(each, self.state["ignored"]) for each in new))
        self.port_errors = counts

    def note_unjudged(self, name: str) -> None:
        """A figure proves nothing without a floor, or a like on this host or another."""
        known = self.stages[name]
        kinds = Counter(each["kind"] for each in known["results"])
        if known["status"] == "pass" and not all(
            each.get("floor") or each.get("fleet_median") or kinds[each["kind"]] > 1 for each in known["results"]
        ):
            known.update(status="partial", message=f"{known['message']} Its speed has nothing to be compared with.")

    def outcome(self, *, check_mode: bool) -> dict[str, Any]:
        if not self.stages:
            return self.examined
        stages = {name: self.stages.get(name) or not_run("The host dropped out before it.") for name in STAGES}
        findings = [finding for each in stages.values() for finding in each["findings"]]
        return {
            **self.examined,
            **self._verdict(stages, findings, check_mode=check_mode),
            "findings": findings,
            "benchmark": {"after": [result for each in stages.values() for result in each["results"]]},
            "acceptance": {
                "stages": [
                    {"name": name, "status": each["status"], "message": each["message"]}
                    for name, each in stages.items()
                ],
                "pairs": self.pairs,
                "parts": self.examined["parts"],
            },
        }

    def verdict_to_record(self) -> Verdict | None:
        """A host that has failed may have been held since it was examined, so it is always told."""
        rejection = next((each for each in self.examined.get("claims", ()) if each["kind"] == Kind.REJECTION), None)
        if not (self.failed or (rejection and self.is_present)):
            return None
        passed = [name for name, each in self.stages.items() if each["status"] in ("pass", "partial")]
        return Verdict(self.failed, passed if self.is_present else [], rejection["since"] if rejection else None)

    def _note(self, name: str, message: str, findings: list[Finding], results: Iterable[Any] = ()) -> None:
        if warned := dict.fromkeys(finding.check for finding in findings if finding.status != "pass"):
            message = f"Nothing failed, apart from warnings in: {listed(warned)}."
        self.stages[name] = stage("pass", message, findings, list(results))

    def _verdict(self, stages: dict[str, Stage], findings: list[dict[str, str]], *, check_mode: bool) -> dict[str, str]:
        if self.failed:
            first = next(finding["message"] for finding in findings if finding["status"] == "failure")
            return {"status": Status.FAILED, "msg": f"Not accepted: {listed(self.failed)} failed. {first}"}
        if not self.is_present:
            return {}
        titles = {"pass": "Passed", "partial": "Passed in part", "not_run": "Not run"}
        names = {title: [name for name in stages if stages[name]["status"] == key] for key, title in titles.items()}
        said = " ".join(f"{title}: {listed(those)}." for title, those in names.items() if those)
        return {"status": Status.SKIPPED if check_mode else Status.OK, "msg": said}


def _strictly(finding: Finding, ignored: list[str]) -> Finding:
    """What is a warning for a working host fails a new one, unless it was some job's own fault."""
    if finding.status == "pass" or finding.advice == JOBS_DOING.text:
        return finding
    return replace(finding, status="warning" if finding.check in ignored else "failure")
