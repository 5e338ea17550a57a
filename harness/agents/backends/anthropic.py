"""The `anthropic` back end: which of the SDK's clients is used, and with which credentials."""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from harness.agents.backends import loop
from harness.agents.backends.anthropic_messages import Messages
from harness.agents.backends.bridge import Bridge
from harness.agents.backends.providers import CLOUDS, custom_headers, service_of
from harness.agents.session import Session
from harness.declaration.agent import Agent
from harness.errors import HarnessError

_VARIABLES = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_PROFILE", "ANTHROPIC_FEDERATION_RULE_ID")
_CLOUD_PACKAGES = {"bedrock": "botocore", "vertex": "google.auth"}


def credentials(agent: Agent) -> str | None:
    service = service_of(agent)
    if service.provider == "anthropic" and not agent.key_env and _sdk_has_credentials():
        return None
    return service.lacking


def drive(session: Session) -> None:
    Bridge(session).run(_converse)


async def _converse(bridge: Bridge, opening: str) -> None:
    async with _client(bridge.session.agent) as client:
        await loop.converse(bridge, Messages(client, bridge.session), opening)


def _client(agent: Agent) -> Any:
    """The client's own retries are off, because they neither last minutes nor cover a stream that breaks."""
    import anthropic

    service = service_of(agent)
    options: dict[str, Any] = {"base_url": agent.base_url, "max_retries": 0}
    if agent.key_env:
        options["api_key"] = service.key
    try:
        if service.provider in CLOUDS:
            _require_package(service.provider)
            return getattr(anthropic, f"AsyncAnthropic{service.provider.title()}")(**options)
        withheld = custom_headers("ANTHROPIC_CUSTOM_HEADERS") if service.is_unknown else []
        headers: dict[str, Any] = dict.fromkeys(withheld, anthropic.omit)
        if agent.key_env:
            headers["Authorization"] = f"Bearer {service.key}"
        elif service.is_unknown or not _sdk_has_credentials():
            # The empty key stops the client from looking for one in the environment, or for the login on disk.
            options["api_key"], headers["Authorization"] = "", anthropic.omit
        return anthropic.AsyncAnthropic(**options, default_headers=headers)
    except (anthropic.AnthropicError, ValueError) as error:
        raise HarnessError(f"the client for {service.provider or agent.base_url} cannot be set up: {error}") from None


def _sdk_has_credentials() -> bool:
    """Looks where the SDK would, without the second that it takes to import."""
    folder = Path(os.environ.get("ANTHROPIC_CONFIG_DIR") or os.path.expanduser("~/.config/anthropic"))
    login = any(os.path.isfile(folder / name) for name in ("active_config", "configs/default.json"))
    return any(map(os.environ.get, _VARIABLES)) or login


def _require_package(cloud: str) -> None:
    module = _CLOUD_PACKAGES.get(cloud)
    if module and not (find_spec(module.partition(".")[0]) and find_spec(module)):
        raise HarnessError(f"the provider `{cloud}` needs {module}", help=f"pip install 'anthropic[{cloud}]'")
