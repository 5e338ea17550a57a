"""How the agent is declared."""

from typing import Literal

from pydantic import Field

from harness.declaration.fields import Declared, Text

Backend = Literal["anthropic", "claude-sdk", "copilot", "scripted"]


class Agent(Declared):
    backend: Backend = "anthropic"
    model: Text | None = None
    base_url: Text | None = Field(
        default=None, description="Another address for the model service, such as a local model."
    )
    provider: Literal["anthropic", "openai", "azure"] | None = Field(
        default=None, description="For copilot: whose key to use."
    )
    script: Text | None = Field(default=None, description="A file of tool calls, played when there is no model.")
