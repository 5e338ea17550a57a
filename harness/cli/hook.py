"""The Claude Code hook: it refuses "done" while changed code is unchecked, and tells the person what has moved."""

import argparse
import json
import os
import sys
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import Any

from harness.cli.common import add_file, show_json, stdout_aside
from harness.errors import HarnessError
from harness.text import plain, some
from harness.workspace.locks import ignored_by_git

# What Claude Code makes of an exit code. So an error must not exit with 2, as it does for every other command.
GO_ON, COMPLAIN, REFUSE = 0, 1, 2


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Claude Code calls it, with an event as JSON on standard input: see `harness init --claude-code`."
    add_file(parser)


def main(args: argparse.Namespace) -> int:
    try:
        event = None if sys.stdin.isatty() else json.loads(sys.stdin.buffer.read())
        if not isinstance(event, dict):
            raise HarnessError("expected a Claude Code event, as a JSON object on standard input")
        return _answer(event, args.file)
    except Exception as error:
        print(plain(f"harness hook checked nothing: {error}"), file=sys.stderr)
        return COMPLAIN


def _answer(event: dict[str, Any], file: str) -> int:
    # The agent may have changed to another folder.
    start = Path(os.environ.get("CLAUDE_PROJECT_DIR") or event.get("cwd") or ".").resolve()
    declaration = next((folder / file for folder in (start, *start.parents) if (folder / file).exists()), None)
    if declaration is None:
        return GO_ON

    from harness.commands.stop_hook import news, unchecked
    from harness.loader import load
    from harness.records.store import Store
    from harness.workspace.git import root_in_worktree
    from harness.workspace.inputs import sources

    with stdout_aside():
        project = load(declaration)
    session = sha256(f"{event.get('session_id')} {project.path.name}".encode()).hexdigest()[:16]
    noted = project.root / ".harness" / "hook" / f"{session}.json"
    before = _read(noted)
    # CLAUDE_PROJECT_DIR stays at the main checkout when the agent moves to a git worktree.
    elsewhere = root_in_worktree(project.root, Path(event.get("cwd") or project.root))
    worked_on = replace(project, path=elsewhere / project.path.name) if elsewhere else project
    if event.get("hook_event_name") == "UserPromptSubmit":
        if before is None:  # a turn that was interrupted never came to a stop, so its note still stands
            noted.parent.mkdir(parents=True, exist_ok=True)
            ignored_by_git(noted.parent)
            noted.write_text(json.dumps({name: sources(worked_on.layout(name)) for name in project.experiments}))
        return GO_ON

    if _submit_is_running(event):  # its end wakes the agent, and the stop after that is judged by the same note
        return GO_ON

    store, where = Store(project.root), f" Give it `worktree: {elsewhere}`." if elsewhere else ""
    files = {name: unchecked(worked_on, store, name, (before or {}).get(name)) for name in project.experiments}
    changed = {name: own for name, own in files.items() if own}
    what = plain("; ".join(f"`{name}` ({some(files)})" for name, files in changed.items()))
    if changed and not event.get("stop_hook_active"):
        print(
            f"Not done yet. You changed the code of the experiment {what}, and no passing run covers that code. "
            f"Call the harness's `submit` tool with the command that produces the metrics.{where} "
            "If that cannot pass, or the work is unfinished, call its `give_up` tool with the reason, "
            "and tell the user.",
            file=sys.stderr,
        )
        return REFUSE
    # It has been told once. A second refusal could trap it, so the person is told instead.
    lines = [f"no passing run covers the changed code of {what}"] if changed and before is not None else []
    lines += _not_yet_told(list(news(project, store)), noted.with_suffix(".told"))
    if lines:  # Claude Code shows this to the person, and never to the agent, which must not learn a stored value
        show_json({"systemMessage": plain("\n".join(f"harness: {line}" for line in lines))})
    noted.unlink(missing_ok=True)
    return GO_ON


def _not_yet_told(lines: list[str], told: Path) -> list[str]:
    """A session hears of each thing once. The file has only digests, since the agent may read it."""
    digests = {sha256(line.encode(errors="replace")).hexdigest(): line for line in lines}
    earlier = told.read_text().split() if told.exists() else []
    if lines or earlier:
        told.parent.mkdir(parents=True, exist_ok=True)
        ignored_by_git(told.parent)
        told.write_text("\n".join(digests))
    return [line for digest, line in digests.items() if digest not in earlier]


def _submit_is_running(event: dict[str, Any]) -> bool:
    """Claude Code moves a long call to the background, and the agent then stops to wait for it."""
    tasks = event.get("background_tasks") or []
    return any("harness" in (task.get("server") or "") and task.get("tool") == "submit" for task in tasks)


def _read(noted: Path) -> dict[str, dict[str, str]] | None:
    with suppress(FileNotFoundError, ValueError):
        return dict(json.loads(noted.read_bytes()))
    return None
