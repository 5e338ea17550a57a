"""How the agent is declared."""

from collections.abc import Mapping
from typing import Any, Literal, Self, get_args

from pydantic import Field, model_validator

from harness.declaration.fields import Declared, Text

Backend = Literal["anthropic", "openai", "claude-sdk", "copilot", "scripted"]
OpenAIProvider = Literal["openai", "azure", "openrouter", "gemini"]
AnthropicProvider = Literal["anthropic", "bedrock", "vertex", "foundry"]
Api = Literal["responses", "completions"]


class Agent(Declared):
    backend: Backend = Field(default="anthropic", description="Without it, the one that speaks to `provider`.")
    model: Text | None = None
    base_url: Text | None = Field(
        default=None, description="Another address for the model service, such as a local model."
    )
    provider: Literal[AnthropicProvider, OpenAIProvider] | None = Field(
        default=None, description="Who serves the model, and so whose key is sent."
    )
    key_env: str | None = Field(
        default=None,
        pattern=r"^[A-Z_][A-Z0-9_]*$",
        description="The name of the variable that holds the key, in place of the provider's usual one.",
    )
    api: Api | None = Field(
        default=None, description="Which of OpenAI's APIs to use: `responses` at OpenAI, `completions` elsewhere."
    )
    max_tokens: int | None = Field(default=None, gt=0, description="The most tokens in one reply, thinking included.")
    script: Text | None = Field(default=None, description="A file of tool calls, played when there is no model.")

    @property
    def names_service(self) -> bool:
        """Whether the declaration says where to go, or with which key, in place of the environment."""
        return bool(self.base_url or self.provider or self.key_env)

    def overridden(self, keys: Mapping[str, str]) -> Self:
        """Apply `--backend` and `--model`. The declared model and key are not taken along to another provider."""
        if keys.get("backend", self.backend) == self.backend:
            return self.model_copy(update=keys)
        provider = self.provider
        if self.key_env and not (provider or self.base_url):
            provider = "openai" if self.backend == "openai" else "anthropic"
        return self.model_copy(update={"model": None, "provider": provider, **keys})

    @model_validator(mode="before")
    @classmethod
    def _backend_follows_provider(cls, keys: Any) -> Any:
        if isinstance(keys, dict) and keys.get("provider") in get_args(OpenAIProvider):
            return {"backend": "openai"} | keys
        return keys
