import pytest


@pytest.fixture(autouse=True)
def _terminal(monkeypatch):
    """Lines are wrapped to the terminal, which must not be the one that runs the tests."""
    monkeypatch.setenv("COLUMNS", "120")
