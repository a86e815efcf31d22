"""The archive of a case's evidence, whatever the host is called and whatever it sends."""

import base64
import gzip
import os
import tarfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._engine.repair import sending
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.machine import Machine
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.errors import Refused
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._report import evidence

FOLDER = "/var/log/gpufleet/evidence-20270102-030405"


def packed(content, cut=None):
    return base64.b64encode(gzip.compress(content)[:cut]).decode()


def fetch(place, files, name="gpu1", folder=FOLDER, reply=None, **declared):
    reply = reply or {"files": files, "left_out": []}
    link = SimpleNamespace(name=name, declared={"report_dir": str(place), **declared}, call=lambda *_, **__: reply)
    return evidence.with_archive(link, {"msg": "", "case": {"evidence": folder}})


def members(outcome):
    with tarfile.open(outcome["case"]["archive"]) as archive:
        return {each.name.partition("/")[2]: archive.extractfile(each).read() for each in archive}


def test_no_name_chooses_a_path(tmp_path):
    files = dict.fromkeys(("../../up", "/etc/motd", "a/b", "..", "kernel.log"), packed(b"text"))
    outcomes = [fetch(tmp_path / "report", files, name) for name in ("../../a", "__/../a", "/a", "x" * 300)]
    archives = {Path(each["case"]["archive"]) for each in outcomes}
    assert (len(archives), {each.parent for each in archives}) == (4, {tmp_path / "report"})
    assert set(tmp_path.rglob("*")) == {tmp_path / "report", *archives}
    assert members(outcomes[0]) == {"kernel.log": b"text"}
    assert "'../../up'" in outcomes[0]["findings"][0]["message"]
    assert "archive" not in fetch(tmp_path / "other", files, folder=f"{FOLDER}/../../x")["case"]


def test_secrets_are_masked_inside_the_bug_report_too(tmp_path):
    text = b"\xff\n" * 2**17 + b"curl -H Authorization: Bearer tok3n-of-ours\nSLURM_JWT=jwt-0f-ours"
    declared = {"drain_command": ["curl", "-H", "Authorization: Bearer tok3n-of-ours"]}
    outcome = fetch(tmp_path, {"report.gz": packed(text)}, drain_environment={"SLURM_JWT": "jwt-0f-ours"}, **declared)
    found = gzip.decompress(members(outcome)["report.gz"])
    assert (found.count(b"\xff\n"), b"of-ours" in found, b"0f-ours" in found) == (2**17, False, False)


def test_the_archive_is_bounded_and_a_cut_file_keeps_its_start(tmp_path, monkeypatch):
    monkeypatch.setattr(evidence, "MOST_UNPACKED_MIB", 1)
    monkeypatch.setattr(evidence, "MOST_MIB", 1)
    files = {"cut.gz": packed(b"start\n", -8), "bomb": packed(b"0\n" * 2**22), "big": packed(os.urandom(2**21))}
    outcome = fetch(tmp_path, files)
    found = members(outcome)
    assert (gzip.decompress(found["cut.gz"]), 0 < len(found["bomb"]) <= 2**20, len(found)) == (b"start\n", True, 2)
    assert "'cut.gz', 'bomb', 'big'" in outcome["findings"][0]["message"]


def test_evidence_that_cannot_be_had_costs_only_a_warning(tmp_path):
    outcome = fetch(tmp_path, {}, reply={"failed": True, "msg": "The host has no evidence."})
    assert ("archive" in outcome["case"], outcome["findings"][0]["status"]) == (False, "warning")
    assert list(tmp_path.iterdir()) == []


def test_a_host_sends_only_its_evidence_and_the_end_of_a_long_log(tmp_path, monkeypatch):
    monkeypatch.setenv("GPUFLEET_ROOT", str(tmp_path))
    monkeypatch.setattr(sending, "MOST_MIB", 1)
    (folder := tmp_path / FOLDER[1:]).mkdir(parents=True)
    (folder / "long.log").write_bytes(b"0" * 2**21 + b"end")
    (folder / "large.gz").write_bytes(b"0" * 2**21)
    (folder / "link").symlink_to("long.log")
    sent = sending.send_evidence(Machine(), FOLDER)
    assert (list(sent["files"]), sorted(sent["left_out"])) == (["long.log"], ["large.gz", "link", "long.log"])
    assert gzip.decompress(base64.b64decode(sent["files"]["long.log"])) == b"0" * (2**20 - 3) + b"end"
    with pytest.raises(Refused):
        sending.send_evidence(Machine(), "/var/log")
