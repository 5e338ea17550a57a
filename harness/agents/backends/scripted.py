"""Plays a file of tool calls through the real tools and the real judge. No model is called."""

from pathlib import Path
from typing import Any

from harness.agents.session import Session
from harness.declaration.agent import Agent
from harness.declaration.located_yaml import YamlFile
from harness.errors import HarnessError


def credentials(agent: Agent) -> str | None:
    return None if agent.script else "`agent.script`"


def drive(session: Session) -> None:
    for tool, arguments in read(session.run.runner.layout.workdir / Path(session.agent.script or "").expanduser()):
        if session.over:
            return
        if tool == "say":
            session.reply(str(arguments))
        else:
            session.call(tool, arguments or {})
    if not session.over:
        session.end("failed", "the script ended, and no attempt had passed")


def read(path: Path) -> list[tuple[str, object]]:
    """Read a script, which is a YAML or JSON list. Each entry is `TOOL: {arguments}`, or `say: TEXT`."""
    document = YamlFile(path, typed=lambda place: False)
    entries: list[Any] = document.value if isinstance(document.value, list) else [None]
    for index, entry in enumerate(entries):
        if not isinstance(entry, dict) or len(entry) != 1:
            raise HarnessError(
                f"{path.name}:{document.line([index])}: a script is a list of tool calls",
                help="write each as `- submit: {command: python evaluate.py, summary: Ran it.}`",
            )
    return [next(iter(entry.items())) for entry in entries]
