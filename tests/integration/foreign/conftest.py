import pytest
from support.fleet import open_fleet

fleet = pytest.fixture(open_fleet, name="fleet")
