"""Projects in a temporary folder, the `harness` command, and a scripted model service."""

import pytest
from lab import Lab, small_classifier
from model_server import ModelServer


@pytest.fixture
def empty(tmp_path):
    return Lab(tmp_path / "project")


@pytest.fixture
def project(empty):
    small_classifier(empty)
    return empty


@pytest.fixture
def model():
    with ModelServer() as server:
        yield server
    assert not server.refused, "the real API would have refused a request"
