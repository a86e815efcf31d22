"""mypy sees all of the protocol and of a change's record. Only their codecs deal in Any."""

import inspect
from dataclasses import dataclass, is_dataclass
from typing import Any, TypedDict, get_args, get_type_hints, is_typeddict

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._engine import protocol
from ansible_collections.gpufleet.nvidia.plugins.module_utils._engine.model import record


def holds_any(hint, seen=()):
    """Also through an alias, and in the fields of the types that it names."""
    if hint is Any:
        return True
    if hint in seen:
        return False
    if isinstance(hint, list):  # The parameters of a Callable.
        parts = hint
    elif is_dataclass(hint) or is_typeddict(hint):
        parts = get_type_hints(hint).values()
    else:
        parts = get_args(hint)
    return any(holds_any(part, (*seen, hint)) for part in parts)


def hints_in(module):
    """Of its aliases, its classes' fields, and its functions, methods and properties."""
    for name, value in vars(module).items():
        if get_args(value) or value is Any:
            yield name, value
        if getattr(value, "__module__", None) != module.__name__ or get_args(value):
            continue
        members = vars(value).values() if inspect.isclass(value) else ()
        functions = (getattr(each, "fget", None) or getattr(each, "__func__", each) for each in members)
        for each in (value, *filter(inspect.isfunction, functions)):
            if (inspect.isclass(each) or inspect.isfunction(each)) and not each.__name__.startswith("__"):
                yield from ((f"{each.__qualname__}.{key}", hint) for key, hint in get_type_hints(each).items())


@pytest.mark.parametrize("module", [protocol, record], ids=["protocol", "record"])
def test_it_has_no_any(module):
    hints = dict(hints_in(module))
    assert len(hints) > 50
    assert [name for name, hint in hints.items() if holds_any(hint)] == []


def test_an_any_is_found_however_deep_it_lies():
    alias = dict[str, Any]

    class Inner(TypedDict):
        loose: list[alias] | None

    @dataclass
    class Outer:
        inner: Inner

    assert holds_any(Outer)
