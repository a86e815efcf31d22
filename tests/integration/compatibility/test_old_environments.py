"""An operator's PyTorch may have an older Python than the host must have."""

import inspect
import json
import shutil
import subprocess

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._accept.system import rank
from support.data import skip_or_fail
from support.pythons import PROJECT, find_python

pytestmark = pytest.mark.slow


def test_a_burn_runs_on_python_3_8(tmp_path):
    python = find_python("3.8") or skip_or_fail("Python 3.8 is not installed, nor micromamba to fetch it")
    shutil.copy(PROJECT / "tests/support/stand_in_torch.py", tmp_path / "torch.py")
    request = json.dumps({"work": "burn", "dtype": "bfloat16", "seconds": 1, "deadline": 60})
    command = [python, "-Bu", "-c", inspect.getsource(rank), request]
    done = subprocess.run(command, cwd=tmp_path, env={"CUDA_VISIBLE_DEVICES": "GPU-0"}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    answer = json.loads(done.stdout.partition(rank.MARK)[2])
    assert (len(answer["samples"]), answer["wrong"]) == (1, 0)
