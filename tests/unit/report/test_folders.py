import os

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.errors import Refused
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._report.export import export
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._report.files import write_reports
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._report.outcomes import outcome_of


@pytest.mark.skipif(bool(os.geteuid()), reason="only root can give a folder to another user")
def test_root_writes_no_report_or_export_through_another_users_link(tmp_path):
    vault, parent = tmp_path / "vault", tmp_path / "parent"
    for folder in (vault, parent):
        folder.mkdir()
    (parent / "reports").symlink_to(vault)

    def report():
        write_reports(parent / "reports/new", {"a": outcome_of(None)}, title="audit", check_mode=False, unmet={})

    os.chown(parent, 4321, 4321)
    with pytest.raises(OSError, match="is a link that another user controls"):
        report()
    with pytest.raises(Refused, match="is a link that another user controls"):
        export(parent / "reports", {"a": {"gpu_ecc_enabled": True}}, {"a": "T4"}, check_mode=False)
    assert list(vault.iterdir()) == []

    os.chown(parent, 0, 0)
    report()
    assert len(list((vault / "new").iterdir())) == 3
