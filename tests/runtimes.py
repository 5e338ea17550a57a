"""The agent SDKs' real runtimes. A test whose runtime is missing is skipped, with the reason."""

import importlib.util
import os
from pathlib import Path

import pytest

COPILOT = os.environ.get("COPILOT_CLI_PATH", "")


def _package(name, extra):
    if (spec := importlib.util.find_spec(name)) is None:
        pytest.skip(f"the `{extra}` extra is not installed")
    return Path(spec.origin).parent


def claude_cli():
    """The CLI that the SDK bundles. Without it the SDK would start whichever `claude` is on PATH."""
    bundled = _package("claude_agent_sdk", "claude-sdk") / "_bundled" / "claude"
    if not bundled.is_file():
        pytest.skip("this build of claude-agent-sdk bundles no CLI")
    return bundled


def runtime(backend):
    """The variables with which a back end finds its runtime."""
    if backend == "openai":
        _package("openai", "openai")
    if backend == "claude-sdk":
        claude_cli()
    if backend != "copilot":
        return {}
    _package("copilot", "copilot")
    if not os.path.isfile(COPILOT):
        pytest.skip("COPILOT_CLI_PATH does not name the Copilot runtime (see docs/agents.md)")
    return {"COPILOT_CLI_PATH": os.path.abspath(COPILOT)}
