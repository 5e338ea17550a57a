"""Run an evaluation once, in a copy, and draft experiments.yaml from what it does."""

import argparse
import os
import re
import shlex
import sys
from pathlib import Path

from harness.checks.lineage.faults import findings_of_unreported
from harness.cli import common
from harness.commands.init.data_files import find_data
from harness.commands.init.draft import Draft, write_draft
from harness.commands.init.first_run import FirstRun, first_run, guess_command
from harness.commands.init.metrics import find_metrics
from harness.engine.judge import Judgement, Verdict
from harness.errors import HarnessError
from harness.records.receipt import Receipt
from harness.records.store import Store, new_id
from harness.text import first, fit, one_line, plain, some
from harness.workspace.locks import ignored_by_git
from harness.workspace.secrets import secret_in, secrets


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("evaluation", nargs="*", metavar="COMMAND", help="after `--`; without it, a script such as evaluate.py is run")
    add("--seconds", type=float, default=600, help="how long the command may take (default 600)")
    add("--env", action="append", default=[], metavar="NAME", help="hand over this secret variable; may be repeated")
    add("--claude-code", action="store_true", help="also set up the MCP server and the hooks for Claude Code")


def main(args: argparse.Namespace) -> int:
    declaration = Path.cwd() / "experiments.yaml"
    exists = declaration.exists() or declaration.is_symlink()
    if exists and not args.claude_code:
        raise HarnessError("experiments.yaml already exists, and is left as it is", help="move it away to draft anew")
    if not args.seconds > 0:
        raise HarnessError("--seconds must be more than 0")
    unset = [name for name in args.env if not os.environ.get(name)]
    if unset:
        what = unset[0] if re.fullmatch(r"[A-Z_][A-Z0-9_]*", unset[0]) else "that"  # it may be the secret itself
        raise HarnessError(f"--env takes the name of a variable that is set, and {what} is not", help="export it first")
    if args.claude_code:
        from harness.cli.claude_code import install

        changed = [str(path.relative_to(declaration.parent)) for path in install(declaration.parent)]
        print(f"wrote {', '.join(changed)}" if changed else "Claude Code is already set up here")
    if exists:
        print("experiments.yaml already exists, and is left as it is")
        return 0
    words = args.evaluation
    one_file = len(words) == 1 and words[0].endswith(".ipynb") and os.path.isfile(words[0])  # it may have spaces
    command = words[0] if len(words) == 1 and not one_file else shlex.join(words) or guess_command(declaration.parent)
    name = secret_in(command)
    if name:
        raise HarnessError(
            "the command holds a secret, which would be written to experiments.yaml, so it was not run",
            help=f"export it as {name}, take it out of the command or write '${name}' there, and add: --env {name}",
        )
    common.warn(f"running in a copy: {one_line(command, 200)}")
    withheld = [name for name, value in secrets().items() if value and name not in args.env]
    if withheld:
        common.warn(f"note: it does not get {', '.join(withheld)}; --env NAME hands one over")
    store = Store(declaration.parent)
    kept = store.kept(new_id())
    try:
        return _draft(declaration, command, args, kept)
    finally:
        if kept.exists():
            ignored_by_git(store.home)
            common.tell_kept([kept])


def _draft(declaration: Path, command: str, args: argparse.Namespace, kept: Path) -> int:
    with first_run(declaration, command, args.seconds, args.env, kept) as run:
        if not run.outcome.ok:
            return _failed(run)
        metrics = find_metrics(run)
        if not metrics.drafted:
            return _no_metric(run)
        name = re.sub(r"[^a-z0-9]+", "-", declaration.parent.name.lower()).strip("-")[:40] or "evaluation"
        data = find_data(run, metrics)
        metrics = metrics.with_calls(data.asked) if run.record.tape else metrics
        forecast = write_draft(declaration, Draft(name, run, metrics, data, not args.evaluation))
    common.show(f"wrote experiments.yaml:\n\n{forecast.text}\n{fit(_what_run_finds(forecast.receipt), sys.stdout)}")
    return 0


def _what_run_finds(receipt: Receipt) -> str:
    lines = [str(finding) for finding in receipt.findings]
    lines += [
        f"inconclusive[{c}]: {receipt.reasons.get(c, '')}" for c, s in receipt.checks.items() if s == "inconclusive"
    ]
    lines += [f"differs: {each.message}" for each in receipt.comparison.differences] if receipt.comparison else []
    if receipt.status == "differs":
        lines.append("  help: a notebook that sets no seed gives other values on each run; set one, or a `tolerance`")
    rest = "The checks that run the command again, such as the label probe, are left to `harness run`."
    if not lines:
        return f"No check objects to this run. {rest}"
    return "\n".join(["On a run like this one, `harness run` will find:", *first(lines, 20), *[rest] * receipt.checked])


def _no_metric(run: FirstRun) -> int:
    """A script may only draw its scores. They are no results, but the person should hear of them and their faults."""
    scores = list({score.identity: score for score in run.trace.scores if score.name and not score.statistic}.values())
    if not scores:
        models = dict.fromkeys(score.model for score in run.trace.scores if score.statistic)
        help = f"print the results of {some(models, 3)}" if models else "print a line such as `accuracy=0.95 n=114`"
        return _explain(run, "the command reported no metric", help)
    code = _explain(run, "the command reported no metric", "print the score")
    lines = [f"  {score.site.quoted(f'{score.name} = {score.value:.4g} (n={score.n})')}" for score in scores]
    verdict = Verdict(objections=tuple(findings_of_unreported(scores)))
    lines = [*first(lines, 12), *first(list(map(str, Judgement({"lineage": verdict}).findings())), 12)]
    common.warn("\n".join(["It computed these scores, and did not print them:", *lines]))
    return code


def _failed(run: FirstRun) -> int:
    outcome = run.outcome
    if outcome.stopped:
        return _explain(run, f"the command {outcome.stopped}", "--seconds allows it more time")
    help = "make it run from this folder, then try again"
    if run.sandboxed:
        help += ". It ran without secret variables, and could not see the home folder or write outside its copy"
    return _explain(run, f"the command exited with code {outcome.code}", help)


def _explain(run: FirstRun, message: str, help: str) -> int:
    ending = [f"  | {one_line(line, 200)}" for line in plain(run.outcome.text[-8000:]).strip().splitlines()[-12:]]
    common.warn("\n".join([f"error: {message}, so nothing was written", *ending, f"  help: {help}"]))
    return 1
