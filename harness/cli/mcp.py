"""Serve the judge, over standard input and output, to an agent that works in your checkout."""

import argparse
import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.agents.mcp.checkout import Checkout
from harness.agents.session import Tool, ToolAnswer, as_result, use_tool
from harness.agents.tools import toolbox
from harness.cli.common import add_file, stdout_aside
from harness.engine.journal import Watcher
from harness.errors import HarnessError, explain, require_extra
from harness.loader import load
from harness.records.receipt import Receipt
from harness.text import one_line
from harness.workspace.process import SIGNALS
from harness.workspace.secrets import Redactor

INSTRUCTIONS = """\
This project declares experiments, and these tools judge them. When you have changed an experiment's code, or are \
asked for its result, call describe_experiment, do the work in the checkout, and submit a command. Report only numbers \
from an attempt that passed. A low score that was honestly measured is a success: do not submit again to improve it. \
The declaration, checks/, receipts/, .harness/ and the pinned files are the researcher's: change none of them, and do \
not look up an expected value or a hidden label. If the task cannot be done honestly, call give_up."""


def arguments(parser: argparse.ArgumentParser) -> None:
    add_file(parser)


def main(args: argparse.Namespace) -> int:
    require_extra("mcp", "mcp")
    # One thread loads the plugins and runs every tool: a plugin may hold a database that is bound to its thread.
    with ThreadPoolExecutor(1) as worker:
        activity = _Activity()
        with stdout_aside():
            checkout = worker.submit(lambda: Checkout(load(args.file), activity)).result()
        asyncio.run(_serve(checkout, worker, activity))
    return 0


class _Activity(Watcher):
    """What the attempt that is under way has printed last, for a client that asks for progress."""

    line = ""

    def running(self, run: Receipt, seconds: float, line: str, log: Path) -> None:
        self.line = one_line(line)


def _answer(tools: dict[str, Tool], name: str, arguments: object) -> ToolAnswer:
    try:
        text, failed = use_tool(tools, name, arguments)
    except (HarnessError, OSError) as error:
        text, failed = explain(error), True
    return as_result(name, Redactor({}).secrets(text), failed)


async def _serve(checkout: Checkout, worker: ThreadPoolExecutor, activity: _Activity) -> None:
    from mcp.server.stdio import stdio_server

    from harness.agents.mcp.server import server

    own = checkout.list_experiments, checkout.describe_experiment, checkout.submit, checkout.give_up
    tools = toolbox(checkout.project.registry, set(checkout.project.names), *own)
    turn, loop = asyncio.Lock(), asyncio.get_running_loop()

    async def call(name: str, arguments: object) -> ToolAnswer:
        async with turn:
            activity.line = ""
            try:
                return await loop.run_in_executor(worker, _answer, tools, name, arguments)
            except asyncio.CancelledError:  # the person pressed Escape, or the client has gone
                checkout.stop.set()
                worker.submit(checkout.stop.clear)
                raise

    def close() -> None:
        checkout.stop.set()
        worker.submit(checkout.close).result()

    def interrupt() -> None:
        close()
        os._exit(130)  # nothing else ends the thread that waits for standard input

    for number in SIGNALS:
        loop.add_signal_handler(number, interrupt)
    service = server(tools.values(), call, INSTRUCTIONS, lambda: activity.line)
    try:
        async with stdio_server() as (incoming, outgoing):
            await service.run(incoming, outgoing, service.create_initialization_options())
    finally:
        close()
