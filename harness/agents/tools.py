"""The agent's tools. Each failure is a message that the model can act on."""

import inspect
import json
import os
import re
from collections.abc import Callable, Set
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.agents.session import Tool
from harness.errors import HarnessError, ToolError
from harness.plugins.marks import ToolPlugin
from harness.plugins.registry import Registry
from harness.text import count, nearest
from harness.workspace.copy import Copy
from harness.workspace.layout import Layout, inside
from harness.workspace.process import Outcome
from harness.workspace.secrets import Redactor

READ_LIMIT = 16 << 20
COMMAND_LIMIT = 100_000  # Linux takes no argument much longer


@dataclass
class FileTools:
    """The tools that work on the agent's copy. Their docstrings are what the model reads."""

    copy: Copy
    run: Callable[[str], Outcome]

    def bash(self, command: str) -> str:
        """Run a shell command in the workspace, with no input. Only files there and in $TMPDIR last between calls."""
        require_command(command)
        outcome = self.run(command)
        if not outcome.ok:
            how = outcome.stopped or f"exited with code {outcome.code}"
            raise ToolError(f"the command {how}.\n{outcome.text or 'It printed nothing.'}")
        return outcome.text if outcome.text.strip() else "The command succeeded, and printed nothing."

    def read_file(self, path: str) -> str:
        """Read a text file of the workspace. The middle of a long one is left out."""
        return self._read(path) or f"{path} is empty."

    def write_file(self, path: str, content: str) -> str:
        """Create or replace a text file of the workspace."""
        self._write(path, content)
        return f"Wrote {count(len(content.splitlines()), 'line')} to {path}."

    def edit_file(self, path: str, old: str, new: str) -> str:
        """Replace the one place where `old` stands in a text file with `new`."""
        text = self._read(path)
        if "\r\n" in text and "\r" not in old + new and text.count("\n") == text.count("\r\n"):
            old, new = old.replace("\n", "\r\n"), new.replace("\n", "\r\n")
        if not old:
            raise ToolError("`old` is empty; give the text to replace, or use write_file")
        times = text.count(old)
        if times > 1:
            raise ToolError(f"`old` stands {times} times in {path}; add the lines around it until it is unique")
        if not times:
            from difflib import get_close_matches

            close = get_close_matches(old.strip().partition("\n")[0][:200], text.splitlines()[:5000], n=1)
            hint = f"The closest line is: {close[0][:300]}" if close else "Read the file, and copy the text exactly."
            raise ToolError(f"`old` is not in {path}. {hint}")
        self._write(path, text.replace(old, new))
        return f"Edited {path} at line {text[: text.index(old)].count(chr(10)) + 1}."

    def _resolve(self, path: str) -> Path:
        try:
            real = os.path.realpath(self.copy.folder / path)
        except ValueError:
            raise ToolError("that is not a valid path") from None
        if not inside(real, self.copy.root):
            raise ToolError(f"{path} is outside the workspace; give a path relative to it")
        return Path(real)

    def _read(self, path: str) -> str:
        file = self._resolve(path)
        try:
            if file.is_dir():
                raise ToolError(
                    f"{path} is a folder. It holds: {', '.join(sorted(os.listdir(file))[:200]) or 'nothing'}"
                )
            if not file.is_file():
                raise ToolError(f"there is no file {path}; {nearest(path, list(self.copy.tree.files)[:5000])}")
            if file.stat().st_size > READ_LIMIT:
                raise ToolError(f"{path} is too large for this tool; use bash, with `head` for instance")
            return file.read_bytes().decode()  # with any byte order mark, which an edit must write back
        except UnicodeDecodeError:
            raise ToolError(f"{path} is not UTF-8 text; look at it with bash") from None
        except OSError as error:
            raise ToolError(f"cannot read {path}: {error.strerror}") from None

    def _write(self, path: str, text: str) -> None:
        file = self._resolve(path)
        try:
            if file.exists() and not file.is_file():
                raise ToolError(f"{path} is a folder, or something else that is not a file")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(text.encode(errors="replace"))
        except OSError as error:
            raise ToolError(f"cannot write {path}: {error.strerror}") from None


def require_command(command: str) -> None:
    if not command.strip() or re.search("[\0\ud800-\udfff]", command) or len(command.encode()) > COMMAND_LIMIT:
        raise ToolError(f"give a shell command of up to {COMMAND_LIMIT:,} bytes. This was not counted as an attempt.")


def require_repeatable(command: str, patch: str, layout: Layout, scratch: Path | None = None) -> None:
    """Refuse a submission that could not go into a receipt, since it holds a secret or a path of this machine."""
    require_command(command)
    text = command + patch
    if Redactor({}, " ".join(layout.experiment.metrics)).secrets(text) != text:
        raise ToolError("the command or a changed file holds a secret; read it from the environment instead")
    folders = "|".join(re.escape(str(folder)) for folder in (layout.root, layout.workdir))
    project = re.compile(rf"(?<![\w.~-])(?:{folders})(?![\w.-])")
    is_rooted = project.search(command) and not project.search(layout.experiment.command or "")
    if is_rooted or (scratch and str(scratch) in text):
        raise ToolError(
            "the command or a changed file holds the project's absolute path, but it runs in a copy. "
            "Use paths relative to the folder that commands run in. This was not counted as an attempt."
        )


def toolbox(registry: Registry, experiments: Set[str], *own: Callable[..., str]) -> dict[str, Tool]:
    """Return the harness's own tools, and the project's for any of these experiments."""
    plugins = [t for t in registry.tools.values() if t.experiments is None or experiments & {*t.experiments}]
    tools: dict[str, Tool] = {}
    for function in own:
        spec = ToolPlugin(function.__name__, function)
        tools[spec.name] = Tool(spec.name, spec.description, spec.options, function)
    for plugin in plugins:
        if plugin.name in tools:
            raise HarnessError(f"{plugin.origin}: `{plugin.name}` is one of the harness's own tools", help="rename it")
        tools[plugin.name] = Tool(plugin.name, plugin.description or plugin.name, plugin.options, _guarded(plugin))
    return tools


def _guarded(plugin: ToolPlugin) -> Callable[..., str]:
    def call(**arguments: Any) -> str:
        try:
            result = plugin.function(**arguments)
            if inspect.iscoroutine(result):
                import asyncio

                result = asyncio.run(result)
        except ToolError:
            raise
        except (Exception, SystemExit) as error:
            raise ToolError(f"{type(error).__name__}: {error}") from None
        if isinstance(result, str | None):
            return result or ""
        return json.dumps(
            result, ensure_ascii=False, default=lambda value: getattr(value, "__dict__", None) or str(value)
        )

    return call
