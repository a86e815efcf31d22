"""Makes a snapshot's JSON into the values that the planners take, and checks it against their annotations."""

from __future__ import annotations

import ast
import builtins
import contextlib
import functools
import sys
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from typing import Any, Literal, Union, get_args, get_origin

Decoder = Callable[[Any], Any]


class Mismatch(ValueError):
    """The value is not of its type."""


@functools.cache
def decoder_of_result(function: Callable[..., object]) -> Decoder:
    return decoder_of(_resolved(function.__annotations__["return"], function.__module__))


@functools.cache
def decoder_of(kind: Any) -> Decoder:
    origin, parts = get_origin(kind), get_args(kind)
    if kind is Any or kind is object:
        return lambda value: value
    if is_dataclass(kind):
        return _for_dataclass(kind)
    if origin is Literal:
        return lambda value: value if value in parts else _refuse(value, "one of its choices")
    if origin is Union:
        return functools.partial(_first_that_fits, [decoder_of(part) for part in parts])
    if origin is None:
        kinds = (int, float) if kind is float else kind
        return lambda value: value if isinstance(value, kinds) else _refuse(value, kind.__name__)
    decoders = [decoder_of(part) for part in parts if part is not ...]
    if issubclass(origin, Mapping):
        return lambda value: {key: decoders[1](each) for key, each in _of(dict, value).items()}
    if origin is tuple and ... not in parts:
        return functools.partial(_for_each, decoders)
    make = origin if origin in (list, set, frozenset) else tuple
    return lambda value: make(map(decoders[0], _of(list, value)))


def _for_dataclass(kind: Any) -> Decoder:
    """A key that is not known is passed over, since a format may gain keys."""
    decoders = {each.name: decoder_of(_resolved(str(each.type), kind.__module__)) for each in fields(kind)}

    def decode(value: object) -> object:
        given = {name: decoders[name](each) for name, each in _of(dict, value).items() if name in decoders}
        try:
            return kind(**given)
        except TypeError:
            raise Mismatch(f"a {kind.__name__} lacks a key") from None

    return decode


def _first_that_fits(decoders: list[Decoder], value: object) -> object:
    for decode in decoders:
        with contextlib.suppress(Mismatch):
            return decode(value)
    return decoders[0](value)


def _for_each(decoders: list[Decoder], value: object) -> tuple[object, ...]:
    if len(values := _of(list, value)) != len(decoders):
        _refuse(value, f"list of {len(decoders)}")
    return tuple(decode(each) for decode, each in zip(decoders, values))


def _of(kind: type, value: object) -> Any:
    return value if isinstance(value, kind) else _refuse(value, kind.__name__)


def _refuse(value: object, expected: str) -> Any:
    raise Mismatch(f"a value of the type {type(value).__name__} stands where {expected} is expected")


def _resolved(annotation: str, module: str) -> Any:
    """As `get_type_hints` would, which cannot read `A | B` on Python 3.9."""
    names: dict[str, Any] = {**vars(builtins), **vars(sys.modules[module])}

    def resolve(node: ast.expr) -> Any:
        if isinstance(node, ast.Constant):
            return type(None) if node.value is None else node.value
        if isinstance(node, ast.Tuple):
            return tuple(map(resolve, node.elts))
        if isinstance(node, ast.BinOp):
            return Union[resolve(node.left), resolve(node.right)]
        if isinstance(node, ast.Subscript):
            return resolve(node.value)[resolve(node.slice)]
        return names[ast.unparse(node)]

    return resolve(ast.parse(annotation, mode="eval").body)
