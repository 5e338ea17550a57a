"""The `openai` back end, for OpenAI and for every server that speaks one of its two APIs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from harness.agents.backends import loop
from harness.agents.backends.bridge import Bridge
from harness.agents.backends.failures import Failure
from harness.agents.backends.providers import custom_headers, service_of
from harness.agents.session import Session
from harness.declaration.agent import Agent

if TYPE_CHECKING:
    from openai import AsyncOpenAI


def credentials(agent: Agent) -> str | None:
    return service_of(agent).lacking


def drive(session: Session) -> None:
    Bridge(session).run(_converse)


async def _converse(bridge: Bridge, opening: str) -> None:
    from harness.agents.backends.openai_apis import ChatCompletions, Responses

    session, steps = bridge.session, bridge.session.steps
    responses_first = service_of(session.agent).api == "responses"
    usual, other = (Responses, ChatCompletions) if responses_first else (ChatCompletions, Responses)
    system, opening = bridge.first_messages(opening)
    async with _client(session.agent) as client:
        try:
            await loop.converse(bridge, usual(client, session, system), opening)
        except Failure as failure:
            # A gateway may lack the Responses API, or serve a model that says it needs it.
            wrong_api = failure.status in (404, 405) if responses_first else "/responses" in failure.message
            if session.agent.api or session.steps > steps or not wrong_api:
                raise
            await loop.converse(bridge, other(client, session, system), opening)


def _client(agent: Agent) -> AsyncOpenAI:
    from openai import AsyncOpenAI, Timeout, omit

    service = service_of(agent)
    address = agent.base_url if service.provider == "openai" else service.address  # None heeds OPENAI_BASE_URL
    if service.provider == "azure" and address and not urlsplit(address).path.strip("/"):
        address = address.rstrip("/") + "/openai/v1"
    key = service.key or "none"  # a local model needs no key, but the client does
    headers: dict[str, Any] = {}
    if service.provider != "openai":  # the client fills these from the user's OPENAI_ variables
        theirs = ["OpenAI-Organization", "OpenAI-Project", *custom_headers("OPENAI_CUSTOM_HEADERS")]
        headers = dict.fromkeys(theirs, omit) | {"Authorization": f"Bearer {key}"}
    return AsyncOpenAI(
        base_url=address,
        api_key=key,
        default_headers=headers,
        max_retries=0,
        timeout=Timeout(600 if service.provider else None, connect=10),  # a local model may be very slow
    )
