"""Imports point one way, and the core runs on a bare Python."""

import ast
import importlib.util
import sys

from support.modules import PROJECT

PLUGINS = PROJECT / "plugins"
CORE = PLUGINS / "module_utils"
PURE = {"model", "plan", "rules", "_saved"}


def imports(path):
    package = ".".join(path.relative_to(PROJECT).parent.parts)
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)


def is_pure(parts):
    return bool(PURE & set(parts))


def outside_the_standard_library(paths):
    found = {(path.name, name) for path in paths for name in imports(path)}
    assert found
    return {(file, name) for file, name in found if name.split(".")[0] not in sys.stdlib_module_names}


def test_the_core_needs_only_the_standard_library():
    found = outside_the_standard_library(CORE.glob("_*/**/*.py"))
    assert {(file, name) for file, name in found if not name.startswith("plugins.module_utils.")} == set()
    assert {(file, name) for file, name in found if "._ansible." in name} == set()


def test_models_and_planners_import_no_input_or_output():
    pure = [path for path in CORE.rglob("*.py") if is_pure(path.relative_to(CORE).with_suffix("").parts)]
    assert {(file, name) for file, name in outside_the_standard_library(pure) if not is_pure(name.split("."))} == set()
    assert {name.split(".")[0] for path in pure for name in imports(path)} & {"os", "pathlib", "subprocess"} == set()


def test_the_simulator_and_the_product_do_not_know_each_other():
    simulator = [name for path in (PROJECT / "tests/gpusim").rglob("*.py") for name in imports(path)]
    assert [name for name in simulator if name.startswith(("plugins", "ansible_collections"))] == []
    assert [path for path in PLUGINS.rglob("*.py") if "gpusim" in path.read_text()] == []
