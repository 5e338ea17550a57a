"""`{name}` in commands and paths, replaced by a setting of `matrix` or by a seed. Other braces stay."""

import re
import shlex
from collections.abc import Callable, Mapping
from typing import Any

from harness.declaration.experiment import Experiment

# Where a name is replaced. `*` is every item of a list or map.
_COMMANDS = ("command", "prepare.*.run")
_TABLES = ("data.file", "data.splits.*", "predictions")
_PATHS = (
    *(f"{table}.{part}" for table in _TABLES for part in ("file", "parts.*")),
    *("workdir", "results", "samples.file", "keep.*", "pin.*", "edit.*", "exclude.*", "cache.*"),
    *("prepare.*.needs.*", "prepare.*.makes.*", "agent.script", "task"),
)


def with_settings(experiment: Experiment, settings: Mapping[str, object]) -> Experiment:
    fields = experiment.model_dump(exclude_unset=True)
    for place in _COMMANDS:
        fields = _changed(fields, place.split("."), lambda text: put_in_command(text, settings))
    for place in _PATHS:
        fields = _changed(fields, place.split("."), lambda text: _put_in_path(text, settings))
    return Experiment.model_validate(fields)


def for_seed(experiment: Experiment, seed: int | None) -> Experiment:
    return experiment if seed is None else with_settings(experiment, {"seed": seed})


def uses(experiment: Experiment, name: str) -> bool:
    return with_settings(experiment, {name: "\N{SECTION SIGN}"}) != with_settings(experiment, {})


def put_in_command(command: str, settings: Mapping[str, object]) -> str:
    """Each value is text to the shell, also where its name stands within quotes. `${name}` is the shell's own."""
    names, quote = "|".join(map(re.escape, settings)), ""

    def replacement(match: re.Match[str]) -> str:
        nonlocal quote
        if match["name"]:
            word = shlex.quote(str(settings[match["name"]]))
            return f"{quote}{word}{quote}" if word.startswith("'") else word
        mark = match[0][-1] if quote == "'" else match[0]  # within single quotes, a backslash escapes nothing
        if mark in ("'", '"') and quote in ("", mark):
            quote = "" if quote else mark
        return match[0]

    return re.sub(rf"""(?<!\$)\{{(?P<name>{names})\}}|\\["'\\]|["']""", replacement, command) if settings else command


def _put_in_path(path: str, settings: Mapping[str, object]) -> str:
    return re.sub(r"\{([^{}]*)\}", lambda match: str(settings.get(match[1], match[0])), path)


def _changed(value: Any, place: list[str], change: Callable[[str], str]) -> Any:
    if not place:
        return change(value) if isinstance(value, str) else value
    if isinstance(value, list):
        return [_changed(item, place[1:], change) for item in value]
    if isinstance(value, dict):
        return {k: _changed(item, place[1:], change) if place[0] in (k, "*") else item for k, item in value.items()}
    return value
