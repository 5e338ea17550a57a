"""Projects in a temporary folder, the `harness` command, and a scripted model service."""

import signal

import pytest
from lab import Lab, small_classifier
from model_server import ModelServer
from model_service import Service

from harness.workspace.sandbox import obstacle

# A shell makes its background jobs ignore Ctrl-C, and the commands that the tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def unlimited_width(monkeypatch):
    """pytest-xdist sets COLUMNS in its workers, and the harness breaks its lines there."""
    monkeypatch.delenv("COLUMNS", raising=False)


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


@pytest.fixture
def service():
    with Service() as service:
        yield service


@pytest.fixture
def confined(empty):
    if why := obstacle(empty.env["PATH"]):
        pytest.skip(why)


@pytest.fixture(params=["required", "off"], ids=["sandbox", "plain"])
def either_mode(request, empty):
    """Runs a test in the sandbox, and in plain copies."""
    if request.param == "required":
        request.getfixturevalue("confined")
    empty.experiment["sandbox"] = request.param
    if "project" in request.fixturenames:
        request.getfixturevalue("project").declare()
    return request.param
