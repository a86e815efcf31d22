"""Lets runs of Ansible, one after another, share their packed modules.

Ansible packs each module anew for every run, which takes longer than running it. If it ever keeps them elsewhere,
this has no effect and the tests are only slower.
"""

import os
from pathlib import Path

from ansible import constants
from ansible.plugins.callback import CallbackBase
from ansible.release import __version__


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "keep_payloads"
    CALLBACK_NEEDS_ENABLED = False

    def v2_playbook_on_start(self, playbook):
        kept = Path(os.environ["GPUFLEET_TEST_CACHE"], __version__)
        kept.mkdir(exist_ok=True)
        cache = Path(constants.DEFAULT_LOCAL_TMP, "ansiballz_cache")
        if not cache.exists():
            cache.symlink_to(kept)
