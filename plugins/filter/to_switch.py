# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
name: to_switch
short_description: Read a variable as on or off, as this collection's modules do
description:
  - Unlike P(ansible.builtin.bool#filter), it takes V(enabled) and V(disabled), and fails on a typing mistake.
author: gpufleet.nvidia contributors (!UNKNOWN)
positional: name, unset
options:
  _input:
    description: V(true), V(yes), V(on), V(enabled), V(1), or one of their opposites, in any case.
    type: raw
    required: true
  name:
    description: The variable's name, for the error message.
    type: str
    required: true
  unset:
    description: What null or an empty text means.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Use the GPUs
  ansible.builtin.include_tasks: gpus.yml
  when: use_gpus | default(none) | gpufleet.nvidia.to_switch('use_gpus')
"""

RETURN = r"""
_value:
  description: Whether it is on.
  type: bool
"""

from collections.abc import Callable

from ..module_utils._host.model.values import switch
from ..plugin_utils._filters import as_filter


@as_filter
def to_switch(value: object, name: str, unset: bool = False) -> bool:
    on = switch(value, name)
    return unset if on is None else on


class FilterModule:
    def filters(self) -> dict[str, Callable[..., object]]:
        return {"to_switch": to_switch}
