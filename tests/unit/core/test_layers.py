"""Imports point one way, and the core runs on a bare Python."""

import ast
import graphlib
import importlib.util
import sys

from support.modules import PROJECT

PLUGINS = PROJECT / "plugins"
CORE = PLUGINS / "module_utils"
PURE = {"model", "plan", "rules", "_saved"}
# Each may import from those on the lines above it, and from those on its own line as long as that makes no cycle.
LAYERS = (
    {"_host"},
    {"_packages"},
    {"_saved"},
    {"_variables", "_secrets"},
    {"_resources"},
    {"_health", "_benchmark", "_drain"},
    {"_engine"},
    {"_accept", "_monitor"},
    {"_operations"},
    {"_ansible", "_module", "_lambda_api", "_lambda_records"},
)
LEVELS = {name: level for level, names in enumerate(LAYERS) for name in names}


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


def imports_between_layers():
    """As (importer, imported, the whole name), with those inside functions."""
    for path in CORE.rglob("*.py"):
        importer = path.relative_to(CORE).with_suffix("").parts[0]
        for name in imports(path):
            parts = name.split(".")
            # The table of variables takes each row's parser from wherever it is.
            is_parser = importer == "_variables" and is_pure(parts)
            if parts[:2] == ["plugins", "module_utils"] and parts[2] != importer and not is_parser:
                yield importer, parts[2], name


def test_every_part_of_the_core_has_its_layer():
    assert {path.relative_to(CORE).with_suffix("").parts[0] for path in CORE.rglob("*.py")} == set(LEVELS)


def test_imports_point_up_the_layers():
    found = list(imports_between_layers())
    assert found
    assert [(importer, name) for importer, imported, name in found if LEVELS[imported] > LEVELS[importer]] == []


def test_the_parts_of_the_core_form_no_cycle():
    order = graphlib.TopologicalSorter()
    for importer, imported, _name in imports_between_layers():
        order.add(importer, imported)
    assert set(order.static_order()) == set(LEVELS)  # It raises at a cycle.


def test_the_core_imports_nothing_from_the_controller():
    ours = {name for path in CORE.rglob("*.py") for name in imports(path) if name.startswith("plugins.")}
    assert {name.split(".")[1] for name in ours} == {"module_utils"}


def test_the_core_needs_only_the_standard_library():
    found = outside_the_standard_library([*CORE.glob("_*/**/*.py"), CORE / "_operations.py"])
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
