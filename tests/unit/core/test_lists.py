"""Two lists of names lie below the code that they name, so that imports point one way."""

from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.gpu.table import GPU_CHECKS
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.model.names import CHECKS
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.rules.rdma import RDMA_CHECKS
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.settings import model
from ansible_collections.gpufleet.nvidia.plugins.module_utils._saved.state import SETTINGS


def test_every_health_check_can_be_named_in_a_variable():
    assert {*(check.name for check in GPU_CHECKS), *RDMA_CHECKS} <= set(CHECKS)


def test_every_setting_is_saved():
    assert tuple(model._PARSERS) == SETTINGS
