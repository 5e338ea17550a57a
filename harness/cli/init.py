"""Run an evaluation once, in a copy, and draft experiments.yaml from what it does."""

import argparse
import re
import shlex
import sys
from pathlib import Path

from harness.commands.init.draft import Draft
from harness.commands.init.metrics import find_metrics
from harness.commands.init.tables import find_tables
from harness.commands.init.trial import Trial, guess_command, run_once
from harness.errors import HarnessError
from harness.text import one_line, plain


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("evaluation", nargs="*", metavar="COMMAND", help="after `--`; without it, a script such as evaluate.py is run")
    add("--seconds", type=float, default=600, help="how long the command may take (default 600)")
    add("--claude-code", action="store_true", help="also set up the MCP server and the hooks for Claude Code")


def main(args: argparse.Namespace) -> int:
    declaration = Path.cwd() / "experiments.yaml"
    exists = declaration.exists() or declaration.is_symlink()
    if exists and not args.claude_code:
        raise HarnessError("experiments.yaml already exists, and is left as it is", help="move it away to draft anew")
    if not args.seconds > 0:
        raise HarnessError("--seconds must be more than 0")
    if args.claude_code:
        from harness.cli.claude_code import install

        changed = [str(path.relative_to(declaration.parent)) for path in install(declaration.parent)]
        print(f"wrote {', '.join(changed)}" if changed else "Claude Code is already set up here")
    if exists:
        print("experiments.yaml already exists, and is left as it is")
        return 0
    words = args.evaluation
    command = words[0] if len(words) == 1 else shlex.join(words) or guess_command(declaration.parent)
    print(f"running in a copy: {one_line(command, 200)}", file=sys.stderr)
    with run_once(declaration, command, args.seconds) as trial:
        if not trial.outcome.ok:
            return _failed(trial)
        metrics = find_metrics(trial)
        if not metrics.found:
            return _explain(trial, "the command reported no metric", "print a line such as `accuracy=0.95 n=114`")
        name = re.sub(r"[^a-z0-9]+", "-", declaration.parent.name.lower()).strip("-")[:40] or "evaluation"
        text = Draft(name, trial, metrics, find_tables(trial, metrics), command_guessed=not words).text()
    with declaration.open("x", encoding="utf-8") as file:
        file.write(text)
    print(f"wrote experiments.yaml:\n\n{plain(text)}", end="")
    return 0


def _failed(trial: Trial) -> int:
    outcome = trial.outcome
    if outcome.stopped:
        return _explain(trial, f"the command {outcome.stopped}", "--seconds allows it more time")
    help = "make it run from this folder, then try again"
    if trial.sandboxed:
        help += ". It ran without secret variables, and could not see the home folder or write outside its copy"
    return _explain(trial, f"the command exited with code {outcome.code}", help)


def _explain(trial: Trial, message: str, help: str) -> int:
    ending = [f"  | {one_line(line, 200)}" for line in plain(trial.outcome.text[-8000:]).strip().splitlines()[-12:]]
    print(f"error: {message}, so nothing was written", *ending, f"  help: {help}", sep="\n", file=sys.stderr)
    return 1
