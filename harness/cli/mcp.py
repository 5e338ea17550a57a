"""Serve the judge, over standard input and output, to an agent that works in your checkout."""

import argparse
import asyncio
import math
import os
import sys
from concurrent.futures import ThreadPoolExecutor

from harness.agents.mcp.checkout import Checkout
from harness.agents.session import Result, Session
from harness.agents.tools import toolbox
from harness.cli.common import add_file, stdout_aside
from harness.declaration.agent import Agent
from harness.declaration.experiment import Limits
from harness.engine.interrupts import SIGNALS
from harness.errors import require_extra
from harness.loader import load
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
        with stdout_aside():
            checkout = worker.submit(lambda: Checkout(load(args.file))).result()
        asyncio.run(_serve(checkout, worker))
    return 0


def _session(checkout: Checkout) -> Session:
    """For the way it answers calls. It never ends, since limits are kept by each run."""
    root, plugins = checkout.project.root, checkout.project.registry.tools
    names = checkout.project.experiments.keys()
    offered = [tool for tool in plugins.values() if tool.experiments is None or names & tool.experiments]
    tools = toolbox(offered, checkout.list_experiments, checkout.describe_experiment, checkout.submit, checkout.give_up)
    return Session(Agent(), Limits(steps=sys.maxsize), "", "", tools, root, root, math.inf, redact=Redactor({}).secrets)


async def _serve(checkout: Checkout, worker: ThreadPoolExecutor) -> None:
    from mcp.server.stdio import stdio_server

    from harness.agents.mcp.server import server

    session, turn, loop = _session(checkout), asyncio.Lock(), asyncio.get_running_loop()

    async def call(name: str, arguments: object) -> Result:
        async with turn:
            try:
                return await loop.run_in_executor(worker, session.call, name, arguments)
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
    service = server(session.tools.values(), call, INSTRUCTIONS)
    try:
        async with stdio_server() as (incoming, outgoing):
            await service.run(incoming, outgoing, service.create_initialization_options())
    finally:
        close()
