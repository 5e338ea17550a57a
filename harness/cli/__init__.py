"""The command line. A command is a module here with `arguments(parser)` and `main(args)`, imported once chosen.

It uses argparse and plain text, which keep the start quick.
"""

import argparse
import atexit
import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from harness.cli.common import discard, warn
from harness.errors import HarnessError, explain
from harness.text import nearest, plain
from harness.version import __version__
from harness.workspace.process import SIGNALS

COMMANDS = {
    "init": "write experiments.yaml for an existing script",
    "run": "run experiments under the checks, and compare them with their stored receipts",
    "show": "a run's steps, findings and patch",
    "compare": "the latest run against the stored receipt, or any two receipts",
    "accept": "store the latest run",
    "apply": "put a run's patch into your files",
    "verify": "do the files still match the stored receipts?",
    "drill": "plant faults, and see whether the checks notice",
    "report": "write one HTML page about every run",
    "table": "the stored receipts as a paper's table, in Markdown, LaTeX or CSV",
    "paper": "does a stored receipt back each number in the paper?",
    "checks": "the registered checks and their options",
    "simulate": "the arithmetic of steps and retries",
    "mcp": "serve the judge to an agent that works in your checkout",
    "hook": "the Stop hook for Claude Code",
    "schema": "a JSON Schema of experiments.yaml, for editors",
    "clean": "remove old runs and stage caches",
}
_EXIT_CODES = "exit codes: 0 passed, 3 differs, 1 no attempt passed, 2 could not judge, 130 interrupted"


def main(argv: Sequence[str] | None = None) -> int:
    atexit.register(gc.freeze)  # collecting garbage on the way out would be a tenth of a small run
    gc.set_threshold(200_000)  # and collecting it at all during the imports, another tenth
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:  # closed, as by `2>&-`
            discard(number)
            setattr(sys, name, os.fdopen(number, "w" if number else "r"))
    try:
        return _dispatch(list(sys.argv[1:] if argv is None else argv))
    except OSError:  # not even the error could be printed
        return 2
    finally:
        for stream in (sys.stdout, sys.stderr):
            try:
                stream.flush()
            except OSError:  # Python would fail on it again as it exits, and change the exit code
                discard(stream.fileno())


def _dispatch(words: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="harness",
        description="Run declared experiments, and say of each number how far it was checked.",
        epilog=_EXIT_CODES,
    )
    parser.add_argument("--version", action="version", version=f"harness {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    if words and words[0][:1] != "-" and words[0] not in COMMANDS:
        parser.error(f"there is no command `{plain(words[0])}`; {nearest(words[0], COMMANDS)}")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace", line_buffering=True)
    for number in SIGNALS:  # a CI system cancels a job with SIGTERM, and a closed terminal sends SIGHUP
        if (number, signal.getsignal(number)) != (signal.SIGHUP, signal.SIG_IGN):  # nohup
            signal.signal(number, signal.default_int_handler)
    try:
        for name, summary in COMMANDS.items():
            command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
            if words[:1] == [name]:
                module = import_module(f"harness.cli.{name}")
                module.arguments(command)
        args = parser.parse_args(words or ["--help"])
        return int(module.main(args))
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:  # as under `| head`
        return 141
    except (HarnessError, OSError) as error:
        warn(f"error: {explain(error)}")
    except Exception:  # Python's own exit code, 1, would mean that an experiment failed
        import traceback

        print(plain(traceback.format_exc()), "error: this is a bug in harness", sep="", file=sys.stderr)
    return 2
