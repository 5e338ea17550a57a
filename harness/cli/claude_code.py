"""Add the MCP server and the Stop hook to a project's Claude Code settings."""

import json
from pathlib import Path
from typing import Any, TypeVar

from harness.errors import HarnessError
from harness.text import read_text

SERVER = "harness"
HOOK = "harness hook"
# The same command on two events. The first notes how the code stood, so that the person's own edits are not blamed.
EVENTS = ("UserPromptSubmit", "Stop")

Part = TypeVar("Part", dict[str, Any], list[Any])


def install(folder: Path) -> list[Path]:
    """Add the settings, and return the files that changed. If one file is damaged, neither is written."""
    servers, settings = _Settings(folder, ".mcp.json"), _Settings(folder, ".claude/settings.json")
    servers.part("mcpServers", empty={}).setdefault(SERVER, {"command": "harness", "args": ["mcp"]})
    enabled = settings.part("enabledMcpjsonServers", empty=[])
    if SERVER not in enabled:
        enabled.append(SERVER)
    for event in EVENTS:
        groups = settings.part("hooks", event, empty=[])
        if HOOK not in json.dumps(groups):  # also finds one that the user has given a path or a file
            groups.append({"hooks": [{"type": "command", "command": HOOK, "timeout": 30}]})
    return [file.path for file in (servers, settings) if file.save()]


class _Settings:
    def __init__(self, folder: Path, name: str) -> None:
        self.name, self.path = name, folder / name
        try:
            text = read_text(self.path, name).strip()
            self.content = json.loads(text or "{}", object_pairs_hook=_no_duplicates)
        except FileNotFoundError:
            self.content = {}
        except (OSError, ValueError) as error:
            raise self._damaged(str(error)) from None
        if not isinstance(self.content, dict):
            raise self._damaged("it is not a JSON object")
        self.original = json.dumps(self.content)

    def part(self, *keys: str, empty: Part) -> Part:
        """Return the object or list at `keys`, which is added if it is not there."""
        parent = self.part(*keys[:-1], empty={}) if keys[1:] else self.content
        found = parent.setdefault(keys[-1], empty)
        if not isinstance(found, type(empty)):
            raise self._damaged(f"`{'.'.join(keys)}` is not {'a list' if isinstance(empty, list) else 'an object'}")
        return found

    def save(self) -> bool:
        if json.dumps(self.content) == self.original:
            return False
        self.path.parent.mkdir(exist_ok=True)
        self.path.write_text(json.dumps(self.content, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
        return True

    def _damaged(self, problem: str) -> HarnessError:
        return HarnessError(f"{self.name} cannot be added to: {problem}", help="repair it; it was left as it is")


def _no_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Writing the file back would drop one of the two."""
    keys = [key for key, _ in pairs]
    twice = next((key for key in keys if keys.count(key) > 1), None)
    if twice:
        raise ValueError(f"the key `{twice}` appears twice")
    return dict(pairs)
