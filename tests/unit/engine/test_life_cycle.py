"""The pure model of a node's life cycle: every state of it, and that each of its rules is needed."""

import ast
import copy
import sys
import types
from pathlib import Path
from unittest import mock

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._engine.model import claims, gates
from support.walk import VERBS, Walk

# Those that decide. The rest of the two files only names things.
DECIDING = {claims: ("rule_on", "rule", "after_verdict", "is_unattended"), gates: ("obstacle_to_act", "may_return")}


def model(**replaced):
    return types.SimpleNamespace(**{**vars(claims), **vars(gates), **replaced})


def is_noticed(mutant):
    try:
        Walk(mutant).circumstances()
        Walk(mutant).states()
    except AssertionError:
        return True
    return False


def test_no_state_breaks_a_promise_or_is_a_dead_end():
    walk = Walk(model())
    states, cases = walk.states(), walk.circumstances()
    print(f"{states} states, {walk.transitions} transitions, {cases} cases of the gate")
    assert states > 300


@pytest.mark.slow
@pytest.mark.parametrize("verb", VERBS)
def test_any_other_ruling_in_the_table_is_noticed(verb):
    unnoticed = []
    for kind, ruling in claims.TABLE[verb].items():
        for other in set(claims.Ruling) - {ruling}:
            with mock.patch.dict(claims.TABLE[verb], {kind: other}):
                unnoticed += [] if is_noticed(model()) else [(kind.name, other.name)]
    assert unnoticed == []


def weakened(function):
    """The function without one of its conditions, in every way: an operand of and/or, an obstacle, or an `if`."""
    for index, node in enumerate(ast.walk(function)):
        parts = [node.test] if isinstance(node, ast.If) else getattr(node, "values", ())
        for position, part in enumerate(parts):
            changed = copy.deepcopy(function)
            twin = list(ast.walk(changed))[index]
            nothing = ast.Constant(isinstance(getattr(twin, "op", None), ast.And))
            if isinstance(twin, ast.If):
                twin.test = nothing
            else:
                twin.values[position] = nothing
            yield f"{function.name}, line {part.lineno}: {ast.unparse(part)}", ast.fix_missing_locations(changed)


def functions():
    for module, names in DECIDING.items():
        for node in ast.parse(Path(module.__file__).read_text()).body:
            if getattr(node, "name", None) in names:
                yield pytest.param(module, node, id=node.name)


@pytest.mark.slow
@pytest.mark.parametrize(("module", "function"), list(functions()))
def test_a_condition_that_is_taken_out_is_noticed(module, function):
    unnoticed, tried = [], 0
    for title, mutant in weakened(function):
        tried += 1
        with mock.patch.dict(vars(module)), mock.patch.dict(vars(gates)):
            exec(compile(ast.Module([mutant], []), module.__file__, "exec"), vars(module))
            gates.rule = claims.rule
            unnoticed += [] if is_noticed(model()) else [title]
    print(f"{tried} conditions of {function.name}", file=sys.stderr)
    assert (tried > 0, unnoticed) == (True, [])
