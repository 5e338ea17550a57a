"""The harness's tools as an MCP server, for the Claude Agent SDK and for `harness mcp`."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from itertools import count
from typing import Any

from mcp import types
from mcp.server import Server

from harness.agents.session import RESULT_LIMIT, Tool, ToolAnswer
from harness.version import __version__

NAME = "harness"
PROGRESS_SECONDS = 2


def server(
    tools: Iterable[Tool],
    call: Callable[[str, object], Awaitable[ToolAnswer]],
    instructions: str | None = None,
    activity: Callable[[], str] = str,
) -> Server[Any]:
    """Return the low-level server, which validates nothing: a wrong argument gets the same answer on every route.

    During a long call, a client that asks for progress is told the seconds so far and the `activity`.
    """
    whole = {"anthropic/maxResultSizeChars": 2 * RESULT_LIMIT}  # or Claude Code puts a long result in a file
    listed = [types.Tool(name=t.name, description=t.description, input_schema=t.schema, _meta=whole) for t in tools]

    async def list_tools(context: object, parameters: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=listed)

    async def report(context: Any) -> None:
        for seconds in count(PROGRESS_SECONDS, PROGRESS_SECONDS):
            await asyncio.sleep(PROGRESS_SECONDS)
            await context.session.report_progress(seconds, message=activity() or None)

    async def call_tool(context: Any, parameters: types.CallToolRequestParams) -> types.CallToolResult:
        reporting = asyncio.ensure_future(report(context))
        try:
            result = await call(parameters.name, parameters.arguments or {})
        finally:
            reporting.cancel()
        return types.CallToolResult(content=[types.TextContent(text=result.text)], is_error=result.is_error)

    return Server(
        NAME, version=__version__, instructions=instructions, on_list_tools=list_tools, on_call_tool=call_tool
    )
