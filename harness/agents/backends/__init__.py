"""Which back end drives an experiment. Each is imported only when it is used."""

from importlib import import_module
from typing import Protocol, cast

from harness.agents.backends.providers import default_model
from harness.agents.session import Session
from harness.declaration.agent import Agent
from harness.errors import HarnessError, require_extra
from harness.workspace.secrets import secrets

# The package that a back end needs. It comes with the extra of the back end's name.
_SDKS = {"openai": "openai", "claude-sdk": "claude_agent_sdk", "copilot": "copilot"}


class Driver(Protocol):
    def credentials(self, agent: Agent) -> str | None:
        """Return the variable that must be set before the back end can reach a model, if any."""

    def drive(self, session: Session) -> None: ...


def backend(agent: Agent) -> Driver:
    return cast(Driver, import_module(f"harness.agents.backends.{agent.backend.replace('-', '_')}"))


def choose(agent: Agent) -> Agent:
    """Return the agent that will really run: with no way to reach a model, that is the script."""
    lacking = backend(agent).credentials(agent)
    if lacking and agent.script:
        return agent.model_copy(update={"backend": "scripted", "model": ""})
    if agent.backend in _SDKS:  # first, since a key is of no use without it
        require_extra(agent.backend, _SDKS[agent.backend])
    if lacking:
        raise HarnessError(
            f"the {agent.backend} back end cannot run without {lacking}",
            help=f"set {lacking}, or use --no-agent to run the declared command alone",
        )
    if agent.key_env and agent.backend != "scripted" and agent.key_env not in secrets():
        raise HarnessError(
            f"{agent.key_env} does not look like a secret, so the agent's commands could read it",
            help="keep the key in a variable whose name ends in _API_KEY",
        )
    model = "" if agent.backend == "scripted" else agent.model or default_model(agent)
    return agent.model_copy(update={"model": model})
