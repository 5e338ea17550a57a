"""`{name}` in commands and paths, replaced by a setting of `matrix` or by a seed. Other braces stay."""

import math
import re
import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import product
from typing import Any

from harness.declaration.experiment import Experiment
from harness.errors import CheckFailed

# Where a name is replaced. `*` is every item of a list or map.
_COMMANDS = ("command", "prepare.*.run")
_TABLES = ("data.file", "data.splits.*", "predictions")
_PATHS = (
    *(f"{table}.{part}" for table in _TABLES for part in ("file", "parts.*")),
    *("workdir", "tape", "results", "samples.file", "keep.*", "pin.*", "edit.*", "exclude.*", "cache.*"),
    *("prepare.*.needs.*", "prepare.*.makes.*", "agent.script", "task"),
)


def with_settings(experiment: Experiment, settings: Mapping[str, object]) -> Experiment:
    fields = experiment.model_dump(exclude_unset=True)
    for place in _COMMANDS:
        fields = _changed(fields, place.split("."), lambda text: put_in_command(text, settings))
    for place in _PATHS:
        fields = _changed(fields, place.split("."), lambda text: _put_in_path(text, settings))
    sealed = fields.get("sealed")
    if isinstance(sealed, dict):
        fields["sealed"] = {_put_in_path(old, settings): _put_in_path(new, settings) for old, new in sealed.items()}
    return Experiment.model_validate(fields)


def cells(experiment: Experiment) -> Iterator[dict[str, str]]:
    """Yield each combination of the matrix's values. Without a matrix, there is one with no settings."""
    return (dict(zip(experiment.matrix, values, strict=True)) for values in product(*experiment.matrix.values()))


def typed(text: str) -> str | int | float:
    """Return a setting as a receipt has it: a number, if that is spelled as it was declared."""
    for kind in (int, float):
        with suppress(ValueError):
            number = kind(text)
            if str(number) == text and math.isfinite(number):
                return number
    return text


def for_seed(experiment: Experiment, seed: int | None) -> Experiment:
    return experiment if seed is None else with_settings(experiment, {"seed": seed})


def uses(experiment: Experiment, name: str) -> bool:
    """Return whether `{name}` stands in a command or a path. A task's words change nothing that is run."""
    without_task = experiment.model_copy(update={"task": None}) if experiment.command else experiment
    return with_settings(without_task, {name: "other"}) != with_settings(without_task, {})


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


def dropped_seed(experiment: Experiment, command: str) -> CheckFailed | None:
    """The seed is not the submitter's to choose."""
    takes_seed = [put_in_command(text, {"seed": 0}) != text for text in (command, experiment.command or "{seed}")]
    in_stage = experiment.command is None and any("{seed}" in stage.run for stage in experiment.prepare)
    if experiment.seeds and takes_seed == [False, True] and not (in_stage or experiment.is_finished_job):
        return CheckFailed(
            "the command has no `{seed}`, so every seed would run the same",
            help="write `{seed}` where the seed goes; the harness runs the command once for each",
        )
    return None


def dropped_setting(declared: str, settings: Mapping[str, str], command: str) -> CheckFailed | None:
    """Nor are a cell's settings. Each must be passed as in the declared command: `--lr 0.1` or `--lr=0.1`."""

    def bare(text: str) -> str:
        return re.sub(r"[\s=]+", " ", re.sub(r"""['"\\]""", "", text))

    for name, value in settings.items():
        for flag in re.findall(rf"((?:(?<!\S)-[\w.-]+ +|[\w.-]+=)?)['\"]?(?<!\$)\{{{name}\}}", declared):
            wanted = re.compile(rf"(?<![\d.]){re.escape(bare(flag + value))}(?!\.?\d)")
            if wanted.search(bare(put_in_command(declared, settings))) and not wanted.search(bare(command)):
                return CheckFailed(
                    f"this run is for {name}={value}, and the command does not pass that",
                    help=f"write `{flag}{{{name}}}`, as the project's own command does",
                )
    return None
