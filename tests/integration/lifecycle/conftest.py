import pytest
from support.lifecycle.controller import standing_in
from support.lifecycle.site import Site
from support.lifecycle.stage import Stage


@pytest.fixture
def stage(request, tmp_path):
    with standing_in():
        made = Stage(tmp_path, getattr(request, "param", Site()))
        yield made
        made.world.close()
