#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _accept
short_description: Take one step of an acceptance
description: Private to this collection.
author: gpufleet.nvidia contributors (!UNKNOWN)
"""

EXAMPLES = r"""
# Use the playbooks and roles.
"""
