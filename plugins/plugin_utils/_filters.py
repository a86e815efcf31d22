"""Lets the core's functions serve as filters. Private to this collection."""

from __future__ import annotations

import functools
from collections.abc import Callable

from ansible.errors import AnsibleFilterError

from ..module_utils._host.model.errors import Refused


def as_filter(function: Callable[..., object]) -> Callable[..., object]:
    @functools.wraps(function)
    def apply(*arguments: object, **named: object) -> object:
        try:
            return function(*arguments, **named)
        except Refused as error:
            raise AnsibleFilterError(str(error)) from None

    return apply
