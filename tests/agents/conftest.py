"""The fixture that drives a back end in the test's own process."""

import pytest
from agent_session import Driver


@pytest.fixture
def driver(model, tmp_path, monkeypatch):
    return Driver(model, tmp_path, monkeypatch)
