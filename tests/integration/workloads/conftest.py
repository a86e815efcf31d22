import tempfile
from pathlib import Path

import pytest
from support.fleet import FleetFixture


@pytest.fixture
def fleet():
    """In a folder that others may enter, unlike pytest's own: a PyTorch environment never runs as root."""
    with tempfile.TemporaryDirectory(prefix="fleet-") as folder:
        Path(folder).chmod(0o755)
        hosts = FleetFixture(Path(folder))
        yield hosts
        hosts.down()
