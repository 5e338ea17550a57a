"""The GitHub Copilot SDK's loop, with the harness's tools and none of its own."""

from __future__ import annotations

import asyncio
import os
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.agents.backends.bridge import CUT_OFF, Bridge
from harness.agents.backends.failures import Failure
from harness.agents.backends.providers import service_of
from harness.agents.session import NOT_DONE, Session, ToolAnswer, as_result
from harness.declaration.agent import Agent
from harness.errors import HarnessError

if TYPE_CHECKING:
    from copilot import CopilotClient, CopilotSession, ProviderConfig, ToolInvocation, ToolResult

_TOKENS = ("COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN")


def credentials(agent: Agent) -> str | None:
    service = service_of(agent)
    if service.address:
        return service.lacking
    login = Path(os.environ.get("COPILOT_HOME") or "~/.copilot").expanduser() / "config.json"
    return None if any(map(os.environ.get, _TOKENS)) or login.exists() else _TOKENS[0]


def drive(session: Session) -> None:
    if session.agent.max_tokens:  # the SDK has two settings for it, and the runtime heeds neither
        raise HarnessError("the copilot back end cannot limit a reply", help="leave out `agent.max_tokens`")
    Bridge(session).run(lambda bridge, opening: _Conversation(bridge).run(opening))


def _provider(agent: Agent) -> ProviderConfig | None:
    """Whose model it is. None is Copilot's own."""
    service = service_of(agent)
    if service.address is None:
        return None
    # By convention only OpenAI's protocol has the version in its address.
    like_openai = service.provider or agent.api or service.address.rstrip("/").endswith("/v1")
    provider: ProviderConfig = {"type": "anthropic", "base_url": service.address}
    if like_openai and service.provider != "anthropic":
        provider |= {"type": "azure" if service.provider == "azure" else "openai", "wire_api": service.api}
    if service.key:
        provider["api_key"] = service.key
    return provider


@asynccontextmanager
async def _runtime(scratch: Path, login: bool) -> AsyncIterator[CopilotClient]:
    from copilot import CopilotClient

    async with AsyncExitStack() as stack:
        try:
            # The first use downloads the runtime. A login is in the user's own Copilot folder, which "empty" ignores.
            client = CopilotClient(
                mode="copilot-cli" if login else "empty",
                base_directory=None if login else str(scratch),
                working_directory=str(scratch),
                use_logged_in_user=login,
            )
            stack.push_async_callback(client.force_stop)  # a polite stop would let a turn that is under way go on
            await client.start()
        except Exception as error:
            raise HarnessError(
                f"the Copilot runtime could not be started: {error}",
                help="set COPILOT_CLI_PATH to the `copilot-runtime` of npm's @github/copilot-sdk-PLATFORM",
            ) from None
        yield client


def _failure(status: int | None, message: str | None) -> Failure:
    return Failure(f"{status or 'no reply'}: {message}", status, reached=bool(status))


class _Conversation:
    """Calls are run as the model's message lists them; the runtime's handlers only wait for the answers.

    That keeps them in order, and an answer that is held back keeps the runtime from asking the model again.
    """

    def __init__(self, bridge: Bridge) -> None:
        self.bridge, self.session = bridge, bridge.session
        self.events: asyncio.Queue[Any] = asyncio.Queue()
        self.answers: defaultdict[str, asyncio.Queue[ToolAnswer]] = defaultdict(asyncio.Queue)

    async def run(self, prompt: str) -> None:
        provider = _provider(self.session.agent)
        system = self.session.system
        if provider and provider["type"] == "openai":
            system, prompt = self.bridge.first_messages(prompt)
        async with _runtime(self.session.scratch, login=provider is None) as client:
            chat = await self._open(client, provider, system)
            while not self.session.over:
                await chat.send(prompt)
                await self._follow(client.ping)
                prompt = NOT_DONE

    async def _open(self, client: CopilotClient, provider: ProviderConfig | None, system: str) -> CopilotSession:
        from copilot import Tool, ToolSet

        session = self.session
        return await client.create_session(
            model=session.agent.model,
            provider=provider,
            system_message={"mode": "replace", "content": system},
            tools=[
                Tool(t.name, t.description, self._answer, t.schema, overrides_built_in_tool=True, skip_permission=True)
                for t in session.tools.values()
            ],
            large_output={"enabled": False},
            infinite_sessions={"enabled": False},
            on_event=self.events.put_nowait,
            # Nothing reaches past the workspace: no built-in tool, and none of the user's hooks, skills or notes.
            available_tools=ToolSet().add_custom("*"),
            enable_config_discovery=False,
            enable_file_hooks=False,
            enable_skills=False,
            skip_custom_instructions=True,
        )

    async def _answer(self, call: ToolInvocation) -> ToolResult:
        from copilot import ToolResult

        result = await self.answers[call.tool_call_id].get()
        return ToolResult(result.text, "failure" if result.is_error else "success")

    async def _follow(self, ping: Callable[[], Awaitable[object]]) -> None:
        """Keep the books and run the tools until the model stops talking, or must be stopped."""
        session, text, finish, calls = self.session, "", None, False
        while True:
            event = await self._next(ping)
            data = event.data
            match event.type.value:
                case "assistant.turn_start":
                    text, finish, calls = "", None, False
                case "model.call_failure":
                    failure = _failure(data.status_code, data.error_message)
                    if failure.is_final:
                        raise failure  # before the runtime retries, or has the model sum up the history
                    self.bridge.failed(failure)
                case "assistant.usage":
                    cached = data.cache_read_tokens or 0, data.cache_write_tokens or 0
                    session.spend(max(0, (data.input_tokens or 0) - sum(cached)), data.output_tokens or 0, *cached)
                    finish = data.finish_reason
                    self.bridge.answered()
                    if finish == "model_context_window_exceeded":
                        raise Failure("the context window is full")
                    if data.content_filter_triggered or finish == "refusal":
                        self.bridge.refused()
                case "assistant.message":
                    text, finish = text + data.content, finish or "stop"
                    if data.tool_requests:
                        session.say(text)
                        text, calls = "", True
                        if not await self._run_calls(data.tool_requests, cut_off=finish == "length"):
                            return
                case "assistant.turn_end" if finish and not calls:
                    session.say(text) if session.ending else session.reply(text)
                    if session.over:
                        return
                case "session.error" if calls or not finish:  # it also calls an empty reply an error
                    await self.bridge.wait_out(_failure(data.status_code, data.message))
                case "session.idle":
                    return

    async def _next(self, ping: Callable[[], Awaitable[object]]) -> Any:
        """Return the next event. A runtime that has died sends none, but then a ping raises."""
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(2):
                    return await self.events.get()
            await ping()

    async def _run_calls(self, calls: list[Any], cut_off: bool) -> bool:
        """Run the calls of one reply, and return whether the run goes on."""
        if cut_off:
            self.session.reply("", CUT_OFF)
            results = [as_result(call.name, CUT_OFF, True) for call in calls]
        else:
            results = [await self.bridge.call(call.name, call.arguments or {}) for call in calls]
        if self.session.over:
            return False
        for call, result in zip(calls, results, strict=True):
            if call.name in self.session.tools:  # the runtime answers any other itself
                self.answers[call.tool_call_id].put_nowait(result)
        return True
