"""Who serves the model, at which address, and which key may be sent there."""

import os
from dataclasses import dataclass
from typing import NamedTuple, get_args
from urllib.parse import urlsplit

from harness.declaration.agent import Agent, AnthropicProvider, Api, OpenAIProvider
from harness.errors import HarnessError


class _Provider(NamedTuple):
    key_variable: str | None  # None where the cloud's own client finds the credentials
    domains: tuple[str, ...] = ()
    address: str | None = None


_PROVIDERS = {
    "anthropic": _Provider("ANTHROPIC_API_KEY", ("api.anthropic.com",), "https://api.anthropic.com"),
    "bedrock": _Provider(None),
    "vertex": _Provider(None),
    "foundry": _Provider("ANTHROPIC_FOUNDRY_API_KEY"),
    "openai": _Provider("OPENAI_API_KEY", ("api.openai.com",), "https://api.openai.com/v1"),
    "azure": _Provider("AZURE_OPENAI_API_KEY", ("openai.azure.com", "cognitiveservices.azure.com")),
    "openrouter": _Provider("OPENROUTER_API_KEY", ("openrouter.ai",), "https://openrouter.ai/api/v1"),
    "gemini": _Provider(
        "GEMINI_API_KEY",
        ("generativelanguage.googleapis.com",),
        "https://generativelanguage.googleapis.com/v1beta/openai",
    ),
}
_REACHED_BY = {
    "anthropic": get_args(AnthropicProvider),
    "claude-sdk": get_args(AnthropicProvider),
    "openai": get_args(OpenAIProvider),
    "copilot": ("anthropic", *get_args(OpenAIProvider)),
}
CLOUDS = ("bedrock", "vertex", "foundry")
# The variables with which the Claude Agent SDK's CLI is sent to a cloud.
CLOUD_SWITCHES = {
    cloud: f"CLAUDE_CODE_USE_{cloud.upper()}"
    for cloud in (*CLOUDS, "mantle", "anthropic_aws", "anthropic_google_cloud")
}
_WITH_OWN_MODEL_NAMES = ("bedrock", "mantle", "azure", "openrouter", "gemini")


@dataclass(frozen=True)
class Service:
    """A model service. Without a provider it is a local model or a gateway, or else Copilot's own."""

    provider: str | None
    address: str | None
    key_variable: str | None
    needs_key: bool
    api: Api  # matters only where OpenAI's protocol is spoken

    @property
    def key(self) -> str | None:
        return os.environ.get(self.key_variable or "") or None

    @property
    def is_unknown(self) -> bool:
        """Whether it is a local model or a gateway, which gets no provider's credentials."""
        return self.provider is None and self.address is not None

    @property
    def lacking(self) -> str | None:
        """The variable that must be set before this service can be used, if any."""
        return self.key_variable if self.needs_key and not self.key else None


def service_of(agent: Agent) -> Service:
    """The provider is the declared one, or else the owner of `base_url`. Any other address gets nobody's key."""
    reachable = _REACHED_BY[agent.backend]
    if agent.provider and agent.provider not in reachable:
        backends = " or ".join(name for name, providers in _REACHED_BY.items() if agent.provider in providers)
        raise HarnessError(
            f"the {agent.backend} back end cannot reach the provider `{agent.provider}`",
            help=f"set `agent.backend` to {backends}, or leave out `agent.provider`",
        )
    if agent.provider == "azure" and not agent.base_url:
        raise HarnessError("the azure provider needs `agent.base_url`", help="it is https://NAME.openai.azure.com")
    if agent.key_env and not (agent.provider or agent.base_url) and agent.backend == "copilot":
        raise HarnessError("`agent.key_env` does not say whose key it is", help="add `provider` or `base_url`")
    if agent.key_env and agent.provider in ("bedrock", "vertex"):
        raise HarnessError(f"{agent.provider} takes its cloud's own credentials", help="leave out `agent.key_env`")

    owner = _owner(agent.base_url) if agent.base_url else reachable[0] if agent.backend != "copilot" else None
    name = agent.provider or (owner if owner in reachable else None)
    provider = _PROVIDERS[name] if name else _Provider(None)
    through_a_gateway = bool(agent.base_url) and owner != name and provider.address is not None
    return Service(
        provider=name,
        address=agent.base_url or provider.address,
        key_variable=agent.key_env or provider.key_variable,
        needs_key=bool(agent.key_env) or bool(name and not through_a_gateway),
        api=agent.api or ("responses" if name == "openai" else "completions"),
    )


def default_model(agent: Agent) -> str:
    """The model that is asked for when none is declared."""
    provider = service_of(agent).provider
    if agent.backend == "claude-sdk" and not agent.names_service:
        provider = next((cloud for cloud, switch in CLOUD_SWITCHES.items() if os.environ.get(switch)), provider)
    if provider in _WITH_OWN_MODEL_NAMES:
        raise HarnessError(
            f"the provider `{provider}` has no default model",
            help="set `agent.model` to the name that the model has there",
        )
    if "openai" in (provider, agent.backend):
        return "gpt-6.1-terra"
    return "claude-sonnet-5" if agent.backend == "copilot" else "claude-sonnet-5-6"


def custom_headers(variable: str) -> list[str]:
    """Return the headers that an SDK would add from a variable such as OPENAI_CUSTOM_HEADERS. They may hold a key."""
    return [line.partition(":")[0].strip() for line in os.environ.get(variable, "").split("\n") if ":" in line]


def _owner(address: str) -> str | None:
    try:
        parts = urlsplit(address)
        host = parts.hostname
    except ValueError:
        host = None
    if not host or parts.scheme not in ("http", "https"):
        raise HarnessError("`agent.base_url` is not a web address", help="write it as http://localhost:8000/v1")
    for name, provider in _PROVIDERS.items():
        if parts.scheme == "https" and any(f".{host}".endswith(f".{domain}") for domain in provider.domains):
            return name
    return None
