"""Carries Ansible's own cache of packed modules, which lasts for one run, from each run to the next."""

import os
import shutil
from pathlib import Path

from ansible import constants
from ansible.plugins.callback import CallbackBase

OURS = "ansible_collections.gpufleet.nvidia.*"
KEPT, OF_THIS_RUN = Path(os.environ["PACKED_MODULES"]), Path(constants.DEFAULT_LOCAL_TMP, "ansiballz_cache")


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "packed_modules"
    CALLBACK_NEEDS_ENABLED = False

    def v2_playbook_on_start(self, playbook):
        OF_THIS_RUN.mkdir(exist_ok=True)
        for file in KEPT.glob(OURS):
            shutil.copy(file, OF_THIS_RUN)

    def v2_playbook_on_stats(self, stats):
        for file in OF_THIS_RUN.glob(OURS):
            if file.suffix != ".lock" and not (KEPT / file.name).exists():
                os.replace(shutil.copy(file, KEPT / f"draft-{os.getpid()}"), KEPT / file.name)
