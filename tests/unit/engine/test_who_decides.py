"""Only the pure model decides who may act on a node or return it, and only the life cycle's files carry that out.

These go by the names in the source. They find a new way round the gates, and the histories find a wrong use of one.
"""

import ast
import functools

import pytest
from support.modules import PROJECT

MODEL, LIFE_CYCLE = "_engine/model/", "_engine/lifecycle/"


@functools.cache
def sources():
    found = {}
    for path in (PROJECT / "plugins").rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text())))
        names = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
        names |= {node.attr for node in nodes if isinstance(node, ast.Attribute)}
        names |= {node.name for node in nodes if isinstance(node, ast.alias)}
        names |= {ast.unparse(node) for node in nodes if isinstance(node, ast.Attribute)}
        names |= {f"{ast.unparse(node.func).rpartition('.')[2]}()" for node in nodes if isinstance(node, ast.Call)}
        found[str(path.relative_to(PROJECT / "plugins")).removeprefix("module_utils/")] = names
    return found


def users_of(name):
    found = {path for path, names in sources().items() if name in names}
    assert found, f"Nothing uses {name}."
    return found


@pytest.mark.parametrize(
    ("name", "places"),
    [
        ("obstacle_to_act", (f"{LIFE_CYCLE}gate.py",)),
        ("rule_on", (MODEL, LIFE_CYCLE)),
        # Nothing else can remove the file of holds, or write it. A snapshot only says what it keeps of it.
        ("store.HOLD", ("_host/store.py", f"{LIFE_CYCLE}hold_file.py", "_engine/snapshot/stored_files.py")),
        # The one way to a scheduler's resume, from the inside out.
        ("scheduler.resume", ("_drain/at_scheduler.py",)),
        ("Conversation", ("_drain/",)),
        ("take_stage", (LIFE_CYCLE,)),
    ],
)
def test_it_is_used_only_by_its_owners(name, places):
    assert {path for path in users_of(name) if not path.startswith(places)} == set()


def test_whatever_has_a_node_resumed_asks_the_gate_for_the_return():
    only_looks = f"{LIFE_CYCLE}passing.py"  # It takes its stages in check mode.
    assert users_of("Resume()") | (users_of("take_stage") - {only_looks}) <= users_of("may_return")


def test_whatever_can_end_a_hold_goes_by_the_models_verdict():
    """Outside the engine, that is a package whose own pure model asks for it."""
    asking = {path.partition("/")[0] for path in users_of("after_verdict") if "/model" in path} - {"_engine"}
    outside = {path.partition("/")[0] for path in users_of("save_holds") if not path.startswith(LIFE_CYCLE)}
    assert outside <= asking
