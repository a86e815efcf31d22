"""Mitogen takes a module for a Python module only by its absolute imports, and runs any other as a plain script."""

import ast

import pytest
from support.pythons import PROJECT

PACKAGE = "ansible_collections.gpufleet.nvidia.plugins.module_utils."
MODULES = [path for path in sorted(PROJECT.glob("plugins/modules/*.py")) if "def main(" in path.read_text()]


@pytest.mark.parametrize("path", MODULES, ids=lambda path: path.stem)
def test_a_module_imports_the_core_by_its_full_name(path):
    imports = [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.ImportFrom)]
    assert [node.module for node in imports if node.level] == []
    assert any(node.module.startswith(PACKAGE) for node in imports)
