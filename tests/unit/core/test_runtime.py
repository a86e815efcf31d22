"""What the controller packs as the core."""

from ansible_collections.gpufleet.nvidia.plugins.plugin_utils import _runtime


def test_what_an_editor_or_macos_leaves_beside_the_sources_does_not_travel(tmp_path, monkeypatch):
    core = tmp_path / "module_utils"
    core.mkdir()
    (core / "_real.py").touch()
    (core / "._real.py").write_bytes(b"\0\5\26\7")
    (core / ".#_real.py").symlink_to("nowhere")
    monkeypatch.setattr(_runtime, "__file__", str(tmp_path / "plugin_utils/_runtime.py"))
    assert [*_runtime._read_sources()] == ["__main__.py", "gpufleet_core/__init__.py", "gpufleet_core/_real.py"]
